// Counts and finds the true elements of a mask. Each block counts one part, and so the next knows where its results
// start.
#pragma once

#include "scan.h"

namespace tf {

struct MaskPart {
  i64 begin, end;

  TF_DEVICE explicit MaskPart(i64 length)
      : begin(ceilDiv(length, gridDim.x) * blockIdx.x), end(smaller(begin + ceilDiv(length, gridDim.x), length)) {}
};

// Gives a count for each block, or adds to a single one.
template <int Block, bool Single>
TF_DEVICE void countTrue(Faults*, const u8* mask, i64* counts, i64 length) {
  const MaskPart part(length);
  i64 count = 0;
  for (i64 at = part.begin + threadIdx.x; at < part.end; at += Block) count += mask[at] != 0;
  count = scanThreads<Block>(count).total;
  if (threadIdx.x != 0) return;
  if constexpr (Single) {
    atomicAdd(reinterpret_cast<u64*>(counts), u64(count));
  } else {
    counts[blockIdx.x] = count;
  }
}

// On the grid that made the counts. The output has `room` rows of coordinates.
template <int Block, int Rank>
TF_DEVICE void findTrue(const u8* mask, const i64* counts, i64* output, i64 length, i64 room,
                        const i64 (&shape)[Rank]) {
  constexpr int run = 8;
  const MaskPart part(length);
  i64 found = 0;
  for (u32 block = threadIdx.x; block < blockIdx.x; block += Block) found += counts[block];
  found = scanThreads<Block>(found).total;
  for (i64 start = part.begin; start < part.end; start += Block * run) {
    const i64 first = start + threadIdx.x * run;
    u32 bits = 0;
#pragma unroll
    for (int step = 0; step < run; step++) bits |= u32(first + step < part.end && mask[first + step]) << step;
    const Scanned<i32> sums = scanThreads<Block>(__popc(bits));
    for (i64 row = found + sums.before; bits != 0 && row < room; bits &= bits - 1, row++) {
      i64 rest = first + __ffs(bits) - 1;
#pragma unroll
      for (int dim = Rank - 1; dim > 0; rest /= shape[dim--]) output[row * Rank + dim] = rest % shape[dim];
      output[row * Rank] = rest;
    }
    found += sums.total;
  }
}

}  // namespace tf
