// Running sums. They add in an order that depends only on the sizes, so every run gives the same bits.
#pragma once

#include "pointwise.h"

namespace tf {

template <class T>
struct Scanned {
  T before, total;
};

// Sums over threads that are `stride` apart, within each `span` of threads. Both are powers of two, and the stride is
// at most a warp. Every thread of the block must call it.
template <int Block, class T>
TF_DEVICE Scanned<T> scanThreads(T value, int stride = 1, int span = Block) {
  __shared__ T ofThreads[Block];
  const int thread = threadIdx.x, segment = smaller(span, warpThreads), lane = thread & (segment - 1);
  for (int distance = stride; distance < segment; distance *= 2) {
    const T earlier = __shfl_up_sync(wholeWarp, value, distance);
    if (lane >= distance) value = op::add(earlier, value);
  }
  const T previous = __shfl_up_sync(wholeWarp, value, stride % warpThreads);
  ofThreads[thread] = value;
  __syncthreads();
  Scanned<T> sums = {};
  for (int start = thread & -span, end = start + span; start < end; start += segment) {
    if (start == thread - lane) sums.before = lane >= stride ? op::add(sums.total, previous) : sums.total;
    sums.total = op::add(sums.total, ofThreads[start + segment - stride + (thread & (stride - 1))]);
  }
  // The next call uses the same array.
  __syncthreads();
  return sums;
}

// Over the middle dimension of a contiguous [outer, length, inner]. A team of `width` by `height` threads takes `width`
// columns. With few teams, the length is cut into parts: a first launch totals them, and the second starts each from
// the totals before it. `totals` has room for a warp of columns for each of `MostParts`.
template <bool Writes, int Block, int ShortestPart, int MostParts, class T, class Sum>
TF_DEVICE void runningSum(Faults*, const T* input, Sum* totals, T* output, i64 outer, i64 length, i64 inner) {
  constexpr int run = 8;
  static_assert(ShortestPart >= Block * run, "a team that takes a part is a whole block");
  int width = 1, height = 1;
  while (width < smaller(inner, warpThreads)) width *= 2;
  while (width * height < Block && height * run < length) height *= 2;
  const int span = width * height, down = threadIdx.x % span / width, across = threadIdx.x % width;
  const i64 bands = ceilDiv(inner, width), groups = ceilDiv(outer * bands, Block / span);
  const i64 parts = larger(1, smaller(MostParts / groups, length / ShortestPart)), partLength = ceilDiv(length, parts);
  if (!Writes && parts == 1) return;

  for (i64 task = blockIdx.x; task < groups * parts; task += gridDim.x) {
    const i64 team = task / parts * (Block / span) + threadIdx.x / span, part = task % parts;
    const i64 column = team % bands * width + across, offset = team / bands * length * inner + column;
    const i64 begin = part * partLength, end = smaller(begin + partLength, length);
    const i64 liveEnd = team < outer * bands && column < inner ? end : 0;
    Sum carried = 0;
    if constexpr (Writes) {
      for (i64 earlier = down; earlier < part; earlier += height) {
        carried = op::add(carried, totals[(task - part + earlier) * warpThreads + across]);
      }
    } else {
      for (i64 at = begin + down; at < liveEnd; at += height)
        carried = op::add(carried, Sum(input[offset + at * inner]));
    }
    if (parts > 1) carried = scanThreads<Block>(carried, width, span).total;
    if (!Writes && down == 0) totals[task * warpThreads + across] = carried;

    for (i64 start = begin; Writes && start < end; start += height * run) {
      const i64 first = start + down * run;
      Sum own[run], sum = 0;
#pragma unroll
      for (int step = 0; step < run; step++) {
        if (first + step < liveEnd) sum = op::add(sum, Sum(input[offset + (first + step) * inner]));
        own[step] = sum;
      }
      const Scanned<Sum> sums = scanThreads<Block>(sum, width, span);
      const Sum before = op::add(carried, sums.before);
#pragma unroll
      for (int step = 0; step < run; step++) {
        if (first + step < liveEnd) output[offset + (first + step) * inner] = T(op::add(before, own[step]));
      }
      carried = op::add(carried, sums.total);
    }
  }
}

}  // namespace tf
