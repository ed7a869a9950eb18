// Pools rows of several tables in one launch. A bag's totals stay in registers while its rows stream past.
#include "kernels.h"
#include "weights.h"

namespace tf::TF_ISA {
namespace {

constexpr int vectorsAtOnce = 4;

// Rows are scattered over a table that is far larger than the caches, so they are asked for this many indices early.
constexpr i64 prefetchDistance = 16;

// One table's operands. Without offsets, each row of the indices is a bag.
struct Table {
  const Operand *indices, *weight, *offsets, *sampleWeights, *scales;
  double padding;
};

// A run of a table's indices, with where its row starts among the indices and among the sample weights.
struct Bag {
  i64 begin, end, indexStart, sampleStart;
};

TF_INLINE i64 lastStride(const Operand& operand) { return operand.strides[operand.rank - 1]; }

// A bag with bad offsets is reported, and is empty.
Bag bagOf(const Call& call, const Table& table, i64 bag) {
  const Operand& indices = *table.indices;
  if (!table.offsets) {
    return {0, indices.shape[1], bag * indices.strides[0],
            table.sampleWeights ? bag * table.sampleWeights->strides[0] : 0};
  }
  const Operand& offsets = *table.offsets;
  const i64 length = indices.shape[0], begin = indexAt(offsets, bag * offsets.strides[0]);
  const i64 end = bag + 1 < offsets.shape[0] ? indexAt(offsets, (bag + 1) * offsets.strides[0]) : length;
  const bool badBegin = begin < 0 || begin > (bag == 0 ? 0 : length);
  if (!badBegin && begin <= end && end <= length) return {begin, end, 0, 0};
  call.fail(call, Fault::bagOffsets, badBegin ? begin : end, length);
  return {};
}

// What a table of dtype `D` is pooled in.
template <DType D>
constexpr DType pooledIn = D == DType::float64 ? D : DType::float32;

template <DType D>
TF_INLINE Computed<pooledIn<D>> loadFeatures(const Stored<D>* from, int count, i64 stride) {
  if constexpr (D != DType::float64) {
    if (stride == 1 && count == lanes) return loadWeights<D>(from);
  }
  const auto indexOf = [&](int lane) TF_LAMBDA { return lane * stride; };
  return __builtin_convertvector(stride == 1 ? load<D>(from, count) : loadLanes<D>(from, count, indexOf),
                                 Computed<pooledIn<D>>);
}

// Pools `Vectors` vectors of features, of which each has `count` live lanes. Only a single vector may be strided.
// The result and the sample weights have the dtype `Out`.
template <DType D, DType Out, int Vectors>
TF_INLINE void poolFeatures(const Call& call, const Table& table, const Bag& bag, BagMode mode, i64 feature, int count,
                            Stored<Out>* out) {
  using V = Computed<Out>;
  const Operand &indices = *table.indices, &weight = *table.weight;
  const i64 rows = weight.shape[0], rowStride = weight.strides[0], featureStride = weight.strides[1];
  const i64 step = lastStride(indices), prefetchEnd = indices.shape[indices.rank - 1] - prefetchDistance;
  const bool nextBagIsRow =
      indices.rank == 2 && bag.indexStart + indices.strides[0] < indices.shape[0] * indices.strides[0];
  const auto* first = reinterpret_cast<const Stored<D>*>(weight.data) + feature * featureStride;
  const auto scaleOf = [&](i64 row) TF_LAMBDA {
    return reinterpret_cast<const float*>(table.scales->data) + row * table.scales->strides[0];
  };
  const auto prefetch = [&](i64 position) TF_LAMBDA {
    const i64 row = indexAt(indices, position);
    if (u64(row) >= u64(rows)) return;
    if constexpr (D == DType::int8) __builtin_prefetch(scaleOf(row));
    for (u64 byte = 0; byte < Vectors * lanes * sizeof *first; byte += 64) {
      __builtin_prefetch(reinterpret_cast<const char*>(first + row * rowStride) + byte);
    }
  };

  V totals[Vectors] = {};
  i64 pooled = 0;
  for (i64 at = bag.begin; at < bag.end; at++) {
    const i64 position = bag.indexStart + at * step, row = indexAt(indices, position);
    if (at < prefetchEnd) {
      prefetch(position + prefetchDistance * step);
    } else if (nextBagIsRow) {
      prefetch(position + indices.strides[0] - larger(prefetchEnd, 0) * step);
    }
    if (u64(row) >= u64(rows)) {
      call.fail(call, Fault::embeddingBag, row, rows);
      continue;
    }
    if (double(row) == table.padding) continue;
    V factor = splat<V>(1);
    if (const Operand* samples = table.sampleWeights) {
      factor = loadSplat<Out>(reinterpret_cast<const Stored<Out>*>(samples->data) + bag.sampleStart +
                              at * lastStride(*samples));
    }
    if constexpr (D == DType::int8) factor *= *scaleOf(row);
    const Stored<D>* from = first + row * rowStride;
#pragma GCC unroll 4
    for (int i = 0; i < Vectors; i++) {
      const V next = loadFeatures<D>(from + i * lanes, count, Vectors > 1 ? 1 : featureStride) * factor;
      if (mode != BagMode::max) {
        totals[i] += next;
      } else {
        totals[i] = pooled == 0 ? next : (next > totals[i] ? next : totals[i]);
      }
    }
    pooled++;
  }
  const bool divides = mode == BagMode::mean && pooled > 1;
#pragma GCC unroll 4
  for (int i = 0; i < Vectors; i++) {
    store<Out>(out + feature + i * lanes, divides ? totals[i] / splat<V>(pooled) : totals[i], count);
  }
}

template <DType D, DType Out>
void poolBag(const Call& call, const Table& table, i64 index, BagMode mode, i64 begin, i64 end, Stored<Out>* out) {
  // Several vectors of doubles would not fit in the registers.
  constexpr int vectors = D == DType::float64 ? 1 : vectorsAtOnce;
  const Bag bag = bagOf(call, table, index);
  if constexpr (vectors > 1) {
    for (; table.weight->strides[1] == 1 && begin + vectors * lanes <= end; begin += vectors * lanes) {
      poolFeatures<D, Out, vectors>(call, table, bag, mode, begin, lanes, out);
    }
  }
  forVectors(begin, end, [&](i64 feature, int count) TF_LAMBDA {
    poolFeatures<D, Out, 1>(call, table, bag, mode, feature, count, out);
  });
}

}  // namespace

// Each list has an item for each table, but the offsets and the sample weights may be empty, and only int8 tables have
// scales. The output is [tables, bags, features], in the tables' dtype or in float32. One more offset than bags is the
// end of the last bag.
void kernel::embeddingBags(const Call& call, const EmbeddingBagsArguments& args) {
  const BagMode mode = args.mode;
  const int tables = args.weights.count;
  const bool hasOffsets = args.offsets.count > 0, weighted = args.sampleWeights.count > 0;
  TF_REQUIRE(args.indices.count == tables && args.paddings.count == tables);
  TF_REQUIRE((!hasOffsets || args.offsets.count == tables) && (!weighted || args.sampleWeights.count == tables));
  const Operand& output = args.output;
  const DType stored = tables > 0 ? args.weights[0].dtype : output.dtype;
  const bool scaled = stored == DType::int8, widens = output.dtype == DType::float32 && widensToFloat(stored);
  TF_REQUIRE(args.scales.count == (scaled ? tables : 0) && (widens || (output.dtype == stored && !scaled)));
  TF_REQUIRE(output.rank == 3 && output.shape[0] == tables && isContiguous(output));
  const i64 bags = output.shape[1], features = output.shape[2];
  const auto tableAt = [&](i64 at) {
    return Table{&args.indices[at],
                 &args.weights[at],
                 hasOffsets ? &args.offsets[at] : nullptr,
                 weighted ? &args.sampleWeights[at] : nullptr,
                 scaled ? &args.scales[at] : nullptr,
                 args.paddings[at]};
  };

  i64 lookups = 0;
  for (int at = 0; at < tables; at++) {
    const auto [indices, weight, offsets, samples, scales, padding] = tableAt(at);
    TF_REQUIRE(isIndex(*indices) && indices->rank == (offsets ? 1 : 2) && (offsets || indices->shape[0] == bags));
    TF_REQUIRE(weight->rank == 2 && weight->shape[1] == features && weight->dtype == stored);
    TF_REQUIRE(!scales ||
               (scales->dtype == DType::float32 && scales->rank == 1 && scales->shape[0] == weight->shape[0]));
    TF_REQUIRE(!offsets || (isIndex(*offsets) && offsets->rank == 1 && u64(offsets->shape[0] - bags) <= 1));
    TF_REQUIRE(!samples || (sameShape(*samples, *indices) && samples->dtype == output.dtype));
    lookups += countOf(*indices, indices->rank);
  }
  const auto pool = [&](auto from, auto to) {
    constexpr DType D = decltype(from)::dtype, Out = decltype(to)::dtype;
    const i64 work = 1 + lookups / larger(tables * bags, 1);
    parallelGrid(call, tables * bags, features, work, [&](i64 firstRow, i64 endRow, i64 begin, i64 end) {
      for (i64 row = firstRow; row < endRow; row++) {
        poolBag<D, Out>(call, tableAt(row / bags), row % bags, mode, begin, end,
                        reinterpret_cast<Stored<Out>*>(output.data) + row * features);
      }
    });
  };
  withDType(stored, [&](auto tag) {
    constexpr DType D = decltype(tag)::dtype;
    if constexpr (D == DType::int8) {
      pool(tag, DTypeTag<DType::float32>{});
    } else if constexpr (isFloat<Computed<D>>) {
      widens ? pool(tag, DTypeTag<pooledIn<D>>{}) : pool(tag, tag);
    } else {
      TF_REQUIRE(!"a table of floats or of int8");
    }
  });
}

}  // namespace tf::TF_ISA
