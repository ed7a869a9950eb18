// What the attention kernels share. lib/lower/cuda/attention.ts describes the launch.
#pragma once

#include "reduce.h"

namespace tf {

// [batch, heads, positions, features], or for a mask [batch, heads, queries, keys].
template <class T>
struct Heads {
  T* data;
  i64 batchStride, headStride, rowStride, columnStride;

  TF_DEVICE T& at(i64 row, i64 column) const { return data[row * rowStride + column * columnStride]; }
  TF_DEVICE void moveTo(i64 batch, i64 head, i64 row = 0) {
    data += batch * batchStride + head * headStride + row * rowStride;
  }
};

// `WrittenOut`: it was spelled out with a softmax, which gives NaN and not zeros to a query that sees no key.
template <Masking Mask, bool Causal, bool WrittenOut>
struct Attention {
  Heads<const float> query, key, value;
  Heads<float> output;
  i64 heads, keyHeads, valueHeads, queries, keys, features, valueFeatures;
  // How many keys past its own position a query sees, if it is causal.
  i64 lead;
  float scale, fill;
  Heads<const Stored<Mask == Masking::add ? DType::float32 : DType::boolean>> mask;

  // From here on, the operands are one head's matrices. `index` counts the heads of all batches.
  TF_DEVICE void moveToHead(u32 index) {
    const u32 batch = index / u32(heads), head = index % u32(heads);
    query.moveTo(batch, head);
    key.moveTo(batch, head / (u32(heads) / u32(keyHeads)));
    value.moveTo(batch, head / (u32(heads) / u32(valueHeads)));
    output.moveTo(batch, head);
    if constexpr (Mask != Masking::none) mask.moveTo(batch, head);
  }

  // From here on, they are one sequence's part of that head.
  TF_DEVICE void narrowTo(i64 start, i64 length) {
    query.moveTo(0, 0, start);
    key.moveTo(0, 0, start);
    value.moveTo(0, 0, start);
    output.moveTo(0, 0, start);
    queries = keys = length;
    scale = 1 / ::sqrtf(float(features));
  }

  TF_DEVICE i64 keysSeenBy(i64 row) const { return Causal ? smaller(keys, row + 1 + lead) : keys; }

  TF_DEVICE float scoreOf(float product, i64 row, i64 column) const {
    if (column >= keysSeenBy(row)) return -infinity();
    const float score = product * scale;
    if constexpr (Mask == Masking::none) {
      return score;
    } else if constexpr (Mask == Masking::add) {
      return score + mask.at(row, column);
    } else if constexpr (Mask == Masking::hideWhereFalse) {
      return mask.at(row, column) ? score : score - infinity();
    } else {
      return (mask.at(row, column) != 0) == (Mask == Masking::fillWhereTrue) ? fill : score;
    }
  }

  static TF_DEVICE float inverseOf(float total) { return !WrittenOut && total == 0 ? 0.0f : 1.0f / total; }
};

// Weights are relative to the highest score so far. Until a key is seen, there is none.
TF_DEVICE float weightOf(float score, float peak) {
  return ::exp2f((score - (peak == -infinity() ? 0.0f : peak)) * 1.44269504f);
}

// A kernel's block takes `Kernel::queries` queries of one head. The last of a causal head have the most work, so they
// start first.
template <class Kernel, class Problem>
TF_DEVICE void attend(Problem problem) {
  const u32 blocks = u32(ceilDiv(problem.queries, Kernel::queries));
  problem.moveToHead(blockIdx.x / blocks);
  Kernel::attend(problem, i64(blocks - 1 - blockIdx.x % blocks) * Kernel::queries);
}

// Within each of several sequences that lie end to end. Only the device knows their lengths, so a head has a block for
// each `Kernel::queries` tokens and one more for each sequence, and each block looks up which sequence it is in.
template <class Kernel, class Problem>
TF_DEVICE void attendPacked(Problem problem, const i32* ends, i64 sequences) {
  // Whatever the ends hold, no sequence passes the last token.
  const auto startOf = [&](i64 sequence) -> i64 {
    if (sequence == 0) return 0;
    return sequence >= sequences ? problem.queries : smaller(larger(0, ends[sequence - 1]), problem.queries);
  };
  const auto firstBlockOf = [&](i64 sequence) { return startOf(sequence) / Kernel::queries + sequence; };
  const i64 block = blockIdx.x / u32(problem.heads);
  i64 sequence = 0;
  for (i64 after = sequences; after - sequence > 1;) {
    const i64 middle = (sequence + after) / 2;
    if (firstBlockOf(middle) <= block) {
      sequence = middle;
    } else {
      after = middle;
    }
  }
  const i64 start = startOf(sequence), length = startOf(sequence + 1) - start;
  const i64 first = (block - firstBlockOf(sequence)) * Kernel::queries;
  if (first >= length) return;
  problem.moveToHead(blockIdx.x % u32(problem.heads));
  problem.narrowTo(start, length);
  Kernel::attend(problem, first);
}

}  // namespace tf
