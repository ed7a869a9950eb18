// Reductions across threads. They use no atomics, so every run adds in the same order and gives the same bits.
#pragma once

#include "pointwise.h"

namespace tf {

template <class T>
TF_DEVICE T highestValue() {
  if constexpr (isFloat<T>) {
    return infinity();
  } else {
    return T(~0ull >> (65 - 8 * sizeof(T)));
  }
}

#define TF_REDUCTION(Name, combination, start) \
  struct Name {                                \
    template <class T>                         \
    static TF_DEVICE T identity() {            \
      return start;                            \
    }                                          \
    template <class T>                         \
    static TF_DEVICE T combine(T a, T b) {     \
      return op::combination(a, b);            \
    }                                          \
  };
TF_REDUCTION(Sum, add, T(0))
TF_REDUCTION(Prod, mul, T(1))
TF_REDUCTION(Max, maximum, -highestValue<T>() - !isFloat<T>)
TF_REDUCTION(Min, minimum, highestValue<T>())
#undef TF_REDUCTION

// Gives each thread the total of its group: `Group` threads that are `Stride` apart. Both are powers of two, and the
// stride is at most a warp. Every thread of the block must call it.
template <class Reduction, int Group, int Block, int Stride = 1, class T>
TF_DEVICE T acrossThreads(T value) {
  constexpr int span = Group * Stride, warps = span / warpThreads;
#pragma unroll
  for (int distance = (warps > 0 ? warpThreads : span) / 2; distance >= Stride; distance /= 2) {
    value = Reduction::combine(value, __shfl_xor_sync(wholeWarp, value, distance));
  }
  if constexpr (warps > 1) {
    __shared__ T ofWarps[Block / warpThreads * Stride];
    const int warp = threadIdx.x / warpThreads, lane = threadIdx.x % warpThreads;
    if (lane < Stride) ofWarps[warp * Stride + lane] = value;
    __syncthreads();
    const T* const own = ofWarps + warp / warps * warps * Stride + lane % Stride;
    if constexpr (Stride == 1) {
      value = acrossThreads<Reduction, warps, Block>(own[lane % warps]);
    } else {
      value = own[0];
#pragma unroll
      for (int other = 1; other < warps; other++) value = Reduction::combine(value, own[other * Stride]);
    }
    // The next call may use the same array.
    __syncthreads();
  }
  return value;
}

}  // namespace tf
