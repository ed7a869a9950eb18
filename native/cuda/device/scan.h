// Running totals. They combine in an order that depends only on the sizes, so every run gives the same bits.
#pragma once

#include "combine.h"

namespace tf {

template <class T>
struct Scanned {
  T before, total;
};

// Totals over threads that are `stride` apart, within each `span` of threads. Both are powers of two, and the stride is
// at most a warp. Every thread of the block must call it.
template <int Block, class Reduction = Sum, class T>
TF_DEVICE Scanned<T> scanThreads(T value, int stride = 1, int span = Block) {
  __shared__ T ofThreads[Block];
  const int thread = threadIdx.x, segment = smaller(span, warpThreads), lane = thread & (segment - 1);
  for (int distance = stride; distance < segment; distance *= 2) {
    const T earlier = __shfl_up_sync(wholeWarp, value, distance);
    if (lane >= distance) value = Reduction::combine(earlier, value);
  }
  const T previous = __shfl_up_sync(wholeWarp, value, stride % warpThreads);
  ofThreads[thread] = value;
  __syncthreads();
  Scanned<T> sums = {Reduction::template identity<T>(), Reduction::template identity<T>()};
  for (int start = thread & -span, end = start + span; start < end; start += segment) {
    if (start == thread - lane) sums.before = lane >= stride ? Reduction::combine(sums.total, previous) : sums.total;
    sums.total = Reduction::combine(sums.total, ofThreads[start + segment - stride + (thread & (stride - 1))]);
  }
  // The next call uses the same array.
  __syncthreads();
  return sums;
}

// Over the middle dimension of a contiguous [outer, length, inner]. A team of `width` by `height` threads takes `width`
// columns. With few teams, the length is cut into parts: a first launch totals them, and the second starts each from
// the totals before it. `totals` has room for a warp of columns for each of `MostParts`.
template <Combination How, bool Writes, int Block, int ShortestPart, int MostParts, class T, class Wide>
TF_DEVICE void runningTotals(Faults*, const T* input, Wide* totals, T* output, i64 outer, i64 length, i64 inner) {
  using Reduction = Combiner<How>;
  const Wide identity = Reduction::template identity<Wide>();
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
    Wide carried = identity;
    if constexpr (Writes) {
      for (i64 earlier = down; earlier < part; earlier += height) {
        carried = Reduction::combine(carried, totals[(task - part + earlier) * warpThreads + across]);
      }
    } else {
      for (i64 at = begin + down; at < liveEnd; at += height)
        carried = Reduction::combine(carried, Wide(input[offset + at * inner]));
    }
    if (parts > 1) carried = scanThreads<Block, Reduction>(carried, width, span).total;
    if (!Writes && down == 0) totals[task * warpThreads + across] = carried;

    for (i64 start = begin; Writes && start < end; start += height * run) {
      const i64 first = start + down * run;
      Wide own[run], sum = identity;
#pragma unroll
      for (int step = 0; step < run; step++) {
        if (first + step < liveEnd) sum = Reduction::combine(sum, Wide(input[offset + (first + step) * inner]));
        own[step] = sum;
      }
      const Scanned<Wide> sums = scanThreads<Block, Reduction>(sum, width, span);
      const Wide before = Reduction::combine(carried, sums.before);
#pragma unroll
      for (int step = 0; step < run; step++) {
        if (first + step < liveEnd) output[offset + (first + step) * inner] = T(Reduction::combine(before, own[step]));
      }
      carried = Reduction::combine(carried, sums.total);
    }
  }
}

}  // namespace tf
