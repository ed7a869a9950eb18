// Non-maximum suppression, by one block. Each box that is kept strikes out all the later ones that it overlaps.
#pragma once

#include "base.h"

namespace tf {

template <class T>
TF_DEVICE T overlapOf(const T* a, const T* b) {
  const auto shared = [&](int axis) {
    return larger(T(0), smaller(a[axis + 2], b[axis + 2]) - larger(a[axis], b[axis]));
  };
  const T area = shared(0) * shared(1);
  return area / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - area);
}

// `order` has the boxes' positions from the best on, and `struck` a flag for each of those.
template <class T>
TF_DEVICE void suppressBoxes(Faults*, const T* boxes, const i64* order, u8* struck, i64* output, i64 count, i64 most,
                             double threshold) {
  for (i64 rank = threadIdx.x; rank < count; rank += blockDim.x) struck[rank] = false;
  __syncthreads();
  i64 found = 0;
  for (i64 rank = 0; rank < count && found < most; rank++) {
    if (struck[rank]) continue;
    if (threadIdx.x == 0) output[found] = order[rank];
    found++;
    // A thread may still be passing over the flags before this box, but none looks further until the barrier.
    for (i64 later = rank + 1 + threadIdx.x; later < count; later += blockDim.x) {
      if (overlapOf(boxes + 4 * order[rank], boxes + 4 * order[later]) > threshold) struck[later] = true;
    }
    __syncthreads();
  }
  for (i64 at = found + threadIdx.x; at < most; at += blockDim.x) output[at] = -1;
}

}  // namespace tf
