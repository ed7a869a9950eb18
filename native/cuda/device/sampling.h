// The step of `multinomial` that no other op covers. lib/ops/multinomial.ts has the rest.
#pragma once

#include "reduce.h"

namespace tf {

// A block checks a row and adds it up. `needed` of its probabilities must be above zero.
template <int Block>
TF_DEVICE void probabilityTotals(Faults* faults, const double* input, double* totals, i64 rows, i64 length,
                                 i64 needed) {
  for (i64 row = blockIdx.x; row < rows; row += gridDim.x) {
    double total = 0;
    i64 positive = 0;
    for (i64 at = threadIdx.x; at < length; at += Block) {
      const double value = input[row * length + at];
      total += value < 0 ? notANumber() : value;
      positive += value > 0;
    }
    total = acrossThreads<Sum, Block, Block>(total);
    positive = acrossThreads<Sum, Block, Block>(positive);
    if (threadIdx.x != 0) continue;
    if (!(total < infinity())) {
      fail(faults, Fault::badProbability, row, 0);
    } else if (positive < needed) {
      fail(faults, Fault::fewProbabilities, positive, needed);
    }
    totals[row] = total;
  }
}

}  // namespace tf
