// What the parts of attention share: the launch, and how it is cut into sequences and blocks.
//
// Query, key, value and output are [batch, heads, positions, features]. With `queryEnds` the batch is 1, and its
// positions are sequences that lie end to end. Their keys do too, up to `keyEnds`, unless there is a `blockTable`: then
// the keys' batch is a pool of pages, each row of the table lists one sequence's, and `keyLengths` counts its keys.
//
// A query's position is its index, or with `lowerRight` counts back from its sequence's last key. It sees the keys from
// `before` positions before its own to `after` after it. Where attention was written out by hand, a mask may put `fill`
// in place of scores, and a bias may be added afterwards.
#pragma once

#include "kernels.h"

namespace tf::TF_ISA {

// A tile is the rows of scores whose sums fill the registers. A row is one query of one head.
#if defined(TF_AVX512) || defined(TF_NEON)
constexpr int scoreRows = 6, scoreVectors = 4;
#elif defined(TF_AVX2)
constexpr int scoreRows = 6, scoreVectors = 2;
#else
constexpr int scoreRows = 4, scoreVectors = 2;
#endif

// Of a block. This is also how far apart a tile's rows are.
constexpr i64 mostKeys = 256;

// For an epilogue that interprets its function.
constexpr i64 scoreScratchBytes = 160 << 10;

template <int Count>
struct Constant {
  static constexpr int value = Count;
};

// Calls body with the number of rows as a constant.
template <int Rows = scoreRows, class Body>
TF_INLINE void withRows(int rows, Body body) {
  if constexpr (Rows > 1) {
    if (rows < Rows) return withRows<Rows - 1>(rows, body);
  }
  body(Constant<Rows>{});
}

TF_INLINE i64 inVectors(i64 count) { return (count + lanes - 1) & -i64(lanes); }

// Blocks start at the multiples of this, which depends on the heads' width alone.
inline i64 keysPerBlock(const AttentionCoreArguments& args) {
  const i64 features = args.key.shape[3] + args.value.shape[3];
  return features <= 256 ? mostKeys : features <= 1024 ? 128 : 64;
}

inline i64 itemAt(const Operand& list, i64 at) { return indexAt(list, at * list.strides[0]); }

inline i64 countSequences(const AttentionCoreArguments& args) {
  return args.queryEnds ? args.queryEnds->shape[0] : args.query.shape[0];
}

struct Sequence {
  i64 number, batch;
  i64 firstQuery = 0, queries, firstKey = 0, keys;
  // The position of its first query.
  i64 lead;

  Sequence(const AttentionCoreArguments& args, i64 at)
      : number(at), batch(args.queryEnds ? 0 : at), queries(args.query.shape[2]), keys(args.key.shape[2]) {
    const auto takePart = [&](const Operand& ends, i64& first, i64& count) {
      first = at == 0 ? 0 : itemAt(ends, at - 1);
      count = itemAt(ends, at) - first;
    };
    if (args.queryEnds) takePart(*args.queryEnds, firstQuery, queries);
    if (args.keyEnds) takePart(*args.keyEnds, firstKey, keys);
    if (args.keyLengths) keys = itemAt(*args.keyLengths, at);
    lead = args.lowerRight ? keys - queries : 0;
  }

  // From the first key that one of these queries sees to the last. It may be empty, or the wrong way round.
  Range keysSeenBy(const AttentionCoreArguments& args, Range some) const {
    return {larger(0, some.begin + lead - args.before), smaller(keys, some.end + lead + args.after)};
  }

  i64 pageAt(const Operand& blockTable, i64 at) const {
    return indexAt(blockTable, number * blockTable.strides[0] + at * blockTable.strides[1]);
  }
};

// Hands out scratch memory in whole cache lines. With none, it only counts.
class Carver {
 public:
  explicit Carver(char* memory) : memory_(reinterpret_cast<u64>(memory)) {}

  template <class T>
  T* take(i64 count) {
    const u64 start = memory_ + used_;
    used_ += ceilDiv(count * i64(sizeof(T)), 64) * 64;
    return reinterpret_cast<T*>(start);
  }

  i64 used() const { return used_; }

 private:
  const u64 memory_;
  i64 used_ = 0;
};

}  // namespace tf::TF_ISA
