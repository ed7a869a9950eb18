// Pools rows of several tables in one launch. A bag's totals stay in registers while its rows stream past.
#include "kernels.h"

namespace tf::TF_ISA {
namespace {

constexpr int vectorsAtOnce = 4;

// Rows are scattered over a table that is far larger than the caches, so they are asked for this many indices early.
constexpr i64 prefetchDistance = 16;

// One table's operands. Without offsets, each row of the indices is a bag.
struct Table {
  const Operand *indices, *weight, *offsets, *sampleWeights;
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

// Pools `Vectors` vectors of features, of which each has `count` live lanes. Only a single vector may be strided.
template <DType D, int Vectors>
TF_INLINE void poolFeatures(const Call& call, const Table& table, const Bag& bag, BagMode mode, i64 feature, int count,
                            Stored<D>* out) {
  using V = Computed<D>;
  const Operand &indices = *table.indices, &weight = *table.weight;
  const i64 rows = weight.shape[0], rowStride = weight.strides[0], featureStride = weight.strides[1];
  const i64 step = lastStride(indices), prefetchEnd = indices.shape[indices.rank - 1] - prefetchDistance;
  const bool nextBagIsRow =
      indices.rank == 2 && bag.indexStart + indices.strides[0] < indices.shape[0] * indices.strides[0];
  const auto* first = reinterpret_cast<const Stored<D>*>(weight.data) + feature * featureStride;
  const auto prefetch = [&](i64 position) TF_LAMBDA {
    const i64 row = indexAt(indices, position);
    if (u64(row) >= u64(rows)) return;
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
      factor =
          loadSplat<D>(reinterpret_cast<const Stored<D>*>(samples->data) + bag.sampleStart + at * lastStride(*samples));
    }
    const Stored<D>* from = first + row * rowStride;
#pragma GCC unroll 4
    for (int i = 0; i < Vectors; i++) {
      const V next = Vectors > 1 || featureStride == 1
                         ? load<D>(from + i * lanes, count)
                         : loadLanes<D>(from, count, [&](int lane) TF_LAMBDA { return lane * featureStride; });
      if (mode != BagMode::max) {
        totals[i] += next * factor;
      } else {
        totals[i] = pooled == 0 ? next : (next > totals[i] ? next : totals[i]);
      }
    }
    pooled++;
  }
  const bool divides = mode == BagMode::mean && pooled > 1;
#pragma GCC unroll 4
  for (int i = 0; i < Vectors; i++) {
    store<D>(out + feature + i * lanes, divides ? totals[i] / splat<V>(pooled) : totals[i], count);
  }
}

template <DType D>
void poolBag(const Call& call, const Table& table, i64 index, BagMode mode, i64 begin, i64 end, Stored<D>* out) {
  // Several vectors of doubles would not fit in the registers.
  constexpr int vectors = D == DType::float64 ? 1 : vectorsAtOnce;
  const Bag bag = bagOf(call, table, index);
  if constexpr (vectors > 1) {
    for (; table.weight->strides[1] == 1 && begin + vectors * lanes <= end; begin += vectors * lanes) {
      poolFeatures<D, vectors>(call, table, bag, mode, begin, lanes, out);
    }
  }
  forVectors(begin, end, [&](i64 feature, int count) TF_LAMBDA {
    poolFeatures<D, 1>(call, table, bag, mode, feature, count, out);
  });
}

}  // namespace

// Each list has an item for each table, but the offsets and the sample weights may be empty. The output is
// [tables, bags, features]. One more offset than bags is the end of the last bag.
void kernel::embeddingBags(const Call& call, const EmbeddingBagsArguments& args) {
  const BagMode mode = args.mode;
  const int tables = args.weights.count;
  const bool hasOffsets = args.offsets.count > 0, weighted = args.sampleWeights.count > 0;
  TF_REQUIRE(args.indices.count == tables && args.paddings.count == tables);
  TF_REQUIRE((!hasOffsets || args.offsets.count == tables) && (!weighted || args.sampleWeights.count == tables));
  const Operand& output = args.output;
  TF_REQUIRE(output.rank == 3 && output.shape[0] == tables && isContiguous(output));
  const i64 bags = output.shape[1], features = output.shape[2];
  const auto tableAt = [&](i64 at) {
    return Table{&args.indices[at], &args.weights[at], hasOffsets ? &args.offsets[at] : nullptr,
                 weighted ? &args.sampleWeights[at] : nullptr, args.paddings[at]};
  };

  i64 lookups = 0;
  for (int at = 0; at < tables; at++) {
    const auto [indices, weight, offsets, samples, padding] = tableAt(at);
    TF_REQUIRE(isIndex(*indices) && indices->rank == (offsets ? 1 : 2) && (offsets || indices->shape[0] == bags));
    TF_REQUIRE(weight->rank == 2 && weight->shape[1] == features && weight->dtype == output.dtype);
    TF_REQUIRE(!offsets || (isIndex(*offsets) && offsets->rank == 1 && u64(offsets->shape[0] - bags) <= 1));
    TF_REQUIRE(!samples || (sameShape(*samples, *indices) && samples->dtype == output.dtype));
    lookups += countOf(*indices, indices->rank);
  }
  withDType(output.dtype, [&](auto tag) {
    constexpr DType D = decltype(tag)::dtype;
    if constexpr (isFloat<Computed<D>>) {
      const i64 work = 1 + lookups / larger(tables * bags, 1);
      parallelGrid(call, tables * bags, features, work, [&](i64 firstRow, i64 endRow, i64 begin, i64 end) {
        for (i64 row = firstRow; row < endRow; row++) {
          poolBag<D>(call, tableAt(row / bags), row % bags, mode, begin, end,
                     reinterpret_cast<Stored<D>*>(output.data) + row * features);
        }
      });
    } else {
      TF_REQUIRE(!"a floating-point table");
    }
  });
}

}  // namespace tf::TF_ISA
