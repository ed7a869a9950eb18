// Writes or combines values at indexed positions, with no atomics. The indices have been sorted, so the values for one
// position are neighbours, and one thread takes them in their order. That gives the CPU's bits.
#pragma once

#include "combine.h"

namespace tf {

// A dimension of the indices, and its strides. Each line of indices along the scattered dimension is contiguous.
struct ScatterAxis {
  i64 size, line, source, output;
};

// `order` is laid out like `indices`, and has each line's positions in sorted order.
template <Combination How, int Dim, class Index, class T, int Rank>
TF_DEVICE void scatterInOrder(Faults* faults, Fault fault, const Index* indices, const i64* order, const T* source,
                              T* output, i64 count, i64 limit, const ScatterAxis (&axes)[Rank]) {
  for (i64 at = firstThread(); at < count; at += allThreads()) {
    i64 rest = at, slot = 0, line = 0, from = 0, to = 0;
#pragma unroll
    for (int dim = Rank - 1; dim >= 0; dim--) {
      const ScatterAxis axis = axes[dim];
      const i64 step = dim == 0 ? rest : rest % axis.size;
      rest /= axis.size;
      if (dim == Dim) {
        slot = step;
      } else {
        line += step * axis.line, from += step * axis.source, to += step * axis.output;
      }
    }
    const i64 index = indices[line + order[line + slot]];
    if (u64(index) >= u64(limit)) {
      fail(faults, fault, index, limit);
      continue;
    }
    const auto isAlike = [&](i64 other) {
      return u64(other) < u64(axes[Dim].size) && indices[line + order[line + other]] == index;
    };
    const auto valueAt = [&](i64 other) { return source[from + order[line + other] * axes[Dim].source]; };
    T& target = output[to + index * axes[Dim].output];
    if constexpr (How != Combination::replace) {
      if (isAlike(slot - 1)) continue;
      T total = target;
      do {
        total = Combiner<How>::combine(total, valueAt(slot));
      } while (isAlike(++slot));
      target = total;
    } else if (!isAlike(slot + 1)) {
      target = valueAt(slot);
    }
  }
}

}  // namespace tf
