// Weights of four bits for products in float32. A byte holds two levels from -8 to 7, each plus 8, the first in its low
// half. A weight is its level times the scale of its group, which has a multiple of `nibbleRun` levels.
#pragma once

#include "integer_panels.h"

namespace tf::TF_ISA {

constexpr i64 nibbleRun = 16;

// A panel of `depth` levels from `first` on. `bytes` and `scales` start at its first column, and at level 0.
inline void stageNibbles(Matrix<const char> bytes, Matrix<const float> scales, i64 groupDepth, i64 first, i64 depth,
                         i64 live, float* panel) {
  constexpr i64 width = panelWidth<float>;
  const i64 end = first + depth;
  for (i64 column = 0; column < live; column += lanes) {
    float* to = panel + column;
    F32 factors = {}, offsets = {};
    for (i64 level = first, group = first / groupDepth, groupEnd = first; level < end;) {
      I32 words[4];
      const Matrix<const char> corner = {&bytes.at(level / 2, column), bytes.rowStride, bytes.columnStride};
      loadPlainBlock<4>(corner, (end - level) / 2, live - column, words);
      for (int word = 0; word < 4 && level < end; word++, level += 8) {
        if (level == groupEnd) {
          const int last = int(smaller(lanes, live - column)) - 1;
#pragma GCC unroll 16
          for (int at = 0; at < lanes; at++) factors[at] = scales.at(group, column + smaller(at, last));
          offsets = factors * -8;
          groupEnd = ++group * groupDepth;
        }
#pragma GCC unroll 8
        for (int at = 0; at < 8; at++, to += width)
          storeVector(to, multiplyAdd(__builtin_convertvector(words[word] >> 4 * at & 15, F32), factors, offsets));
      }
    }
  }
}

}  // namespace tf::TF_ISA
