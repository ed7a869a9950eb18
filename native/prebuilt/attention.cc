// Scaled dot-product attention in float32, with an online softmax over blocks of keys.
//
// Everything is computed transposed, with one query in each lane. Keys and values are then the tile's left operand and
// are read in place, and the softmax needs no step across lanes. few_queries.h takes over where most lanes would idle.
//
// Every operand is [batch, heads, positions, features]. A causal query sees `lead` keys past its own position. Where
// attention was written out by hand, a mask may put `fill` in place of scores, and a bias may be added afterwards.
#include "attention.h"

#include "few_queries.h"
#include "kernels.h"

namespace tf::TF_ISA {
namespace {

constexpr i64 width = panelWidth<float>;

static_assert((2 * maxAttentionFeatures + 2 * keysPerBlock) * width * sizeof(float) <= scratchBytes);

template <class T>
Matrix<T> transposed(Matrix<T> matrix) {
  return {matrix.data, matrix.columnStride, matrix.rowStride};
}

// The keys and values that one head of queries reads.
struct KeysAndValues {
  Matrix<const float> keys, values;
};

KeysAndValues keysAndValuesOf(const AttentionArguments& args, i64 batch, i64 head) {
  const auto sharedHead = [&](const Operand& operand) {
    return headOf<const float>(operand, batch, head / (args.query.shape[1] / operand.shape[1]), 0);
  };
  return {sharedHead(args.key), sharedHead(args.value)};
}

i64 queryBlockFloats(const AttentionArguments& args) {
  return (args.query.shape[3] + args.value.shape[3] + 2 * keysPerBlock) * width;
}

// A head's rows are often slices of a wide projection, and then crowd into a few of the cache's sets. Where enough
// blocks of queries will read them, they are copied together, behind those blocks' part of the scratch memory.
KeysAndValues gathered(const AttentionArguments& args, KeysAndValues head, i64 readers, char* scratch) {
  const i64 length = args.key.shape[2], features = args.key.shape[3];
  const i64 valueFeatures = args.value.shape[3], used = queryBlockFloats(args);
  if (readers < 3 || (used + length * (features + valueFeatures)) * i64(sizeof(float)) > scratchBytes) return head;
  const auto gather = [&](Matrix<const float> from, i64 columns, float* to) -> Matrix<const float> {
    if (from.rowStride <= columns) return from;
    copyMatrix<float>(from, {to, columns, 1}, length, columns);
    return {to, columns, 1};
  };
  float* const room = reinterpret_cast<float*>(scratch) + used;
  return {gather(head.keys, features, room), gather(head.values, valueFeatures, room + length * features)};
}

Matrix<const float> rowsFrom(Matrix<const float> matrix, i64 row) {
  return {&matrix.at(row, 0), matrix.rowStride, matrix.columnStride};
}

// Up to one panel's width of the queries of one head.
template <int Vectors>
class QueryBlock {
 public:
  QueryBlock(const AttentionArguments& args, i64 batch, i64 head, i64 first, i64 count, char* scratch)
      : args_(args),
        written_(args.written),
        batch_(batch),
        head_(head),
        first_(first),
        count_(count),
        scores_(reinterpret_cast<float*>(scratch)),
        queries_(scores_ + keysPerBlock * width),
        mixed_(queries_ + args.query.shape[3] * width),
        maskPanel_(mixed_ + args.value.shape[3] * width) {
    for (int v = 0; v < Vectors; v++) peak_[v] = splat<F32>(-infinity), total_[v] = F32{};
  }

  void run(const KeysAndValues& read) {
    const Operand &query = args_.query, &key = args_.key, &value = args_.value;
    const i64 features = query.shape[3], valueFeatures = value.shape[3];
    const i64 seen = args_.causal ? smaller(key.shape[2], first_ + count_ + args_.lead) : key.shape[2];
    packPanel(transposed(headOf<const float>(query, batch_, head_, first_)), features, count_, queries_, width);
    if (seen <= 0) __builtin_memset(mixed_, 0, valueFeatures * width * sizeof(float));

    for (i64 from = 0; from < seen; from += keysPerBlock) {
      const i64 keys = smaller(keysPerBlock, seen - from);
      multiply(rowsFrom(read.keys, from), keys, queries_, features, scores_, false);
      F32 correction[Vectors];
      toWeights(from, keys, correction);
      if (from > 0) scaleMixed(correction, valueFeatures);
      multiply(transposed(rowsFrom(read.values, from)), valueFeatures, scores_, keys, mixed_, from > 0);
    }

    // A query that may see no key gets zeros, as in PyTorch, but a softmax that was written out gives it NaN.
    F32 inverse[Vectors];
    for (int v = 0; v < Vectors; v++) {
      inverse[v] = 1.0f / total_[v];
      if (written_ == Written::no) inverse[v] = total_[v] == 0 ? F32{} : inverse[v];
    }
    scaleMixed(inverse, valueFeatures);
    const Operand& output = args_.output;
    unpackPanel<float>(mixed_, width, valueFeatures, count_, transposed(headOf<float>(output, batch_, head_, first_)));
  }

 private:
  static void multiply(Matrix<const float> left, i64 rows, const float* panel, i64 depth, float* out, bool accumulate) {
    const Strip<float> strip = {left.data, left.rowStride, left.columnStride, panel, depth, out, width, accumulate};
    multiplyStrip<float, Vectors>(strip, rows, Vectors);
  }

  void scaleMixed(const F32* factors, i64 features) {
    for (float *row = mixed_, *end = row + features * width; row < end; row += width) {
      for (int v = 0; v < Vectors; v++) storeVector(row + v * lanes, loadVector<F32>(row + v * lanes) * factors[v]);
    }
  }

  // Scales the scores, replaces each with masked(score, key, vector), and raises `peak` to the highest.
  template <class Masked>
  TF_INLINE void maskScores(i64 from, i64 keys, F32 scale, F32* peak, Masked masked) {
    const i64 diagonal = args_.causal ? first_ + args_.lead - from : keys;
    float* const scores = scores_;
    for (i64 key = 0; key < keys; key++) {
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; v++) {
        float* at = scores + key * width + v * lanes;
        F32 score = masked(loadVector<F32>(at) * scale, key, v);
        if (key > diagonal) score = laneNumbers() + v * lanes < i32(key - diagonal) ? splat<F32>(-infinity) : score;
        storeVector(at, score);
        peak[v] = atLeast(peak[v], score);
      }
    }
  }

  TF_INLINE void applyMasks(i64 from, i64 keys, F32* peak) {
    const F32 scale = splat<F32>(args_.scale);
    if (!args_.mask) return maskScores(from, keys, scale, peak, [](F32 score, i64, int) { return score; });
    // A loop, so that `applyMask` is inlined once.
    for (int at = 0; at < (args_.bias ? 2 : 1); at++) {
      const bool isMask = at == 0;
      for (int v = 0; v < Vectors; v++) peak[v] = peak_[v];
      applyMask(isMask ? *args_.mask : *args_.bias, isMask && fills(written_), from, keys,
                isMask ? scale : splat<F32>(1), peak);
    }
  }

  TF_INLINE void applyMask(const Operand& mask, bool filling, i64 from, i64 keys, F32 scale, F32* peak) {
    float* const panel = maskPanel_;
    // A padding mask is the same for every query, and takes one value for each key.
    const bool shared = mask.strides[2] == 0;
    const i64 queries = shared ? 1 : count_, stride = shared ? 1 : width;
    if (mask.dtype == DType::boolean) {
      const bool shows = written_ != Written::fillWhereTrue;
      const Matrix<const u8> allowed = headOf<const u8>(mask, batch_, head_, first_);
      for (i64 key = 0; key < keys; key++) {
        for (i64 query = 0; query < stride; query++) {
          panel[key * stride + query] =
              query >= queries || bool(allowed.at(query, from + key)) == shows ? 0.0f : -infinity;
        }
      }
    } else {
      const Matrix<const float> bias = headOf<const float>(mask, batch_, head_, first_);
      packPanel<float>({&bias.at(0, from), bias.columnStride, bias.rowStride}, keys, queries, panel, stride);
    }
    const auto biasAt = [=](i64 key, int v) TF_LAMBDA {
      return shared ? splat<F32>(panel[key]) : loadVector<F32>(panel + key * width + v * lanes);
    };
    if (filling) {
      const F32 fill = splat<F32>(args_.fill);
      return maskScores(from, keys, scale, peak,
                        [=](F32 score, i64 key, int v) { return biasAt(key, v) == 0 ? score : fill; });
    }
    if (shared) return maskScores(from, keys, scale, peak, [=](F32 score, i64 key, int) { return score + panel[key]; });
    maskScores(from, keys, scale, peak, [=](F32 score, i64 key, int v) { return score + biasAt(key, v); });
  }

  // Turns scores into weights relative to the highest score so far. Earlier blocks' sums need `correction` for that.
  void toWeights(i64 from, i64 keys, F32* correction) {
    F32 peak[Vectors];
    for (int v = 0; v < Vectors; v++) peak[v] = peak_[v];
    applyMasks(from, keys, peak);
    for (int v = 0; v < Vectors; v++) {
      const F32 shift = peak[v] == -infinity ? F32{} : peak[v];
      F32 total = {};
      for (float *at = scores_ + v * lanes, *end = at + keys * width; at < end; at += width) {
        const F32 weight = expOfNonPositive(loadVector<F32>(at) - shift);
        storeVector(at, weight);
        total += weight;
      }
      correction[v] = expOfNonPositive(peak_[v] - shift);
      total_[v] = total_[v] * correction[v] + total;
      peak_[v] = peak[v];
    }
  }

  const AttentionArguments& args_;
  const Written written_;
  const i64 batch_, head_, first_, count_;
  float *const scores_, *const queries_, *const mixed_, *const maskPanel_;
  F32 peak_[Vectors], total_[Vectors];
};

template <int Vectors = tileVectors>
void runQueries(const AttentionArguments& args, const KeysAndValues& read, i64 batch, i64 head, i64 first, i64 count,
                char* scratch) {
  if constexpr (Vectors > 1) {
    if (count <= (Vectors - 1) * lanes) return runQueries<Vectors - 1>(args, read, batch, head, first, count, scratch);
  }
  QueryBlock<Vectors>(args, batch, head, first, count, scratch).run(read);
}

}  // namespace

void kernel::attention(const Call& call, const AttentionArguments& args) {
  const Operand &query = args.query, &key = args.key, &value = args.value, &output = args.output;
  const auto isHeads = [&](const Operand& operand) {
    return operand.rank == 4 && operand.shape[0] == query.shape[0] && operand.dtype == DType::float32;
  };
  const auto fitsScores = [&](const Operand* mask) {
    return !mask || (mask->rank == 4 && sameLeadingDims(*mask, query, 3) && mask->shape[3] == key.shape[2] &&
                     (mask->dtype == DType::float32 || mask->dtype == DType::boolean));
  };
  TF_REQUIRE(isHeads(query) && isHeads(key) && isHeads(value) && isHeads(output));
  TF_REQUIRE(fitsScores(args.mask) && fitsScores(args.bias) && (args.mask || !args.bias));
  TF_REQUIRE(sameLeadingDims(output, query, 3) && output.shape[3] == value.shape[3]);
  if (countOf(output, 4) == 0) return;
  const i64 heads = query.shape[1], queries = query.shape[2];
  TF_REQUIRE(key.shape[1] > 0 && heads % key.shape[1] == 0 && value.shape[1] > 0 && heads % value.shape[1] == 0);
  TF_REQUIRE(key.shape[2] == value.shape[2] && key.shape[3] == query.shape[3]);
  TF_REQUIRE(query.shape[3] <= maxAttentionFeatures && value.shape[3] <= maxAttentionFeatures);

  const bool few = hasFewQueries(args);
  const i64 perBlock = few ? 1 : width, perHead = ceilDiv(queries, perBlock), blocks = query.shape[0] * heads * perHead;
  // Few queries wait for their keys and values to come from memory.
  const i64 workPerKey = (few ? query.shape[3] * 4 : query.shape[3] / 8) + 8;
  const double work = double(countOf(query, 3)) * double(key.shape[2]) * double(workPerKey);
  const i64 wanted = taskCount(call, work);
  i64 perTask = wanted == 1 ? blocks : ceilDiv(blocks, wanted * 4);
  // Whole heads, where there are enough of them to share out evenly.
  if (query.shape[0] * heads >= 6 * call.threads) perTask = ceilDiv(perTask, perHead) * perHead;
  parallelFor(call, ceilDiv(blocks, perTask), [&](i64 task, char* scratch) {
    const i64 begin = task * perTask, end = smaller(blocks, begin + perTask);
    KeysAndValues read = {};
    for (i64 block = begin; block < end; block++) {
      const i64 first = block % perHead * perBlock, head = block / perHead;
      if (few) {
        SingleQuery(args, head / heads, head % heads, first, scratch).run();
      } else {
        if (block == begin || first == 0) {
          const i64 readers = smaller(end, (head + 1) * perHead) - block;
          read = gathered(args, keysAndValuesOf(args, head / heads, head % heads), readers, scratch);
        }
        runQueries(args, read, head / heads, head % heads, first, smaller(width, queries - first), scratch);
      }
    }
  });
}

}  // namespace tf::TF_ISA
