// Pools rows of several tables in one launch. Neighbouring threads take neighbouring features of a bag.
#pragma once

#include "base.h"

namespace tf {

// Tables of one launch may differ in the width of their indices.
struct Indices {
  const void* data;
  bool wide;
  i64 count;

  TF_DEVICE i64 operator[](i64 at) const {
    return wide ? static_cast<const i64*>(data)[at] : static_cast<const i32*>(data)[at];
  }
};

// Without offsets, the bags are equally long. One more offset than bags is the end of the last bag. `W` is the table's
// dtype, and `D` the result's.
template <DType W, DType D>
struct BagTable {
  Indices indices, offsets;
  const Stored<W>* weight;
  const Stored<D>* sampleWeights;
  const float* scales;
  i64 rows, rowStride, featureStride;
  double padding;
};

// Blocks take the tables in turn. `output` is [tables, bags, features].
template <BagMode Mode, bool HasOffsets, bool Weighted, DType W, DType D>
TF_DEVICE void poolBags(Faults* faults, const BagTable<W, D>& table, u32 tables, Stored<D>* output, i64 bags,
                        i64 features) {
  const i64 count = bags * features, length = table.indices.count;
  for (i64 at = i64(blockIdx.x / tables) * blockDim.x + threadIdx.x; at < count; at += allThreads() / tables) {
    const i64 bag = at / features, feature = at % features;
    i64 begin = bag * (length / bags), end = begin + length / bags;
    if constexpr (HasOffsets) {
      begin = table.offsets[bag];
      end = bag + 1 < table.offsets.count ? table.offsets[bag + 1] : length;
      const bool badBegin = begin < 0 || begin > (bag == 0 ? 0 : length);
      if (badBegin || begin > end || end > length) {
        fail(faults, Fault::bagOffsets, badBegin ? begin : end, length);
        end = begin;
      }
    }
    Computed<D> total = 0;
    i64 pooled = 0;
    for (i64 position = begin; position < end; position++) {
      const i64 row = table.indices[position];
      if (u64(row) >= u64(table.rows)) {
        fail(faults, Fault::embeddingBag, row, table.rows);
      } else if (double(row) != table.padding) {
        Computed<D> next = widen<W>(table.weight[row * table.rowStride + feature * table.featureStride]);
        Computed<D> factor = 1;
        if constexpr (Weighted) factor = widen<D>(table.sampleWeights[position]);
        if constexpr (W == DType::int8) factor *= table.scales[row];
        next *= factor;
        total = Mode != BagMode::max ? total + next : pooled == 0 || next > total ? next : total;
        pooled++;
      }
    }
    output[blockIdx.x % tables * count + at] = narrow<D>(Mode == BagMode::mean && pooled > 1 ? total / pooled : total);
  }
}

}  // namespace tf
