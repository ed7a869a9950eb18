// Finds the outputs that Winograd's form may have got wrong. Its transforms mix all that lies under a square, so each
// output's rounding error follows the square's largest value, and not its own. One huge pixel or weight then drowns the
// outputs that it has no part in, and an infinite one makes NaN of them.
#pragma once

#include "winograd_transforms.h"

namespace tf::TF_ISA::winograd {

// The outputs of a square, with an output channel in each lane. At the result's edge, only some rows and columns count.
struct Square {
  float* data;
  i64 lineStride, pixelStride;
  int rows, columns;

  float* at(int y, int x) const { return data + y * lineStride + x * pixelStride; }
};

// As integers, these order as the magnitudes do, with NaN above infinity.
TF_INLINE I32 magnitudeAt(const float* from) { return loadVector<I32>(from) & 0x7fffffff; }

constexpr i32 timesTwo = 1 << 23, infinite = 0xff * timesTwo;

// An output this far below its square's scale has few right bits left.
constexpr i32 drowned = 17 * timesTwo;
// One this far below has lost some. That is how a sum that cancels looks too, but seldom several sums of a square.
constexpr i32 faint = 10 * timesTwo;

// Returns a bit for each row that needs to be redone. `sums` are the square's, at each point.
TF_INLINE int doubtfulRows(Square square, const float* sums, i64 pointStride) {
  const auto eachOutput = [&](auto visit) TF_LAMBDA {
#pragma GCC unroll 4
    for (int y = 0; y < side; y++) {
#pragma GCC unroll 4
      for (int x = 0; x < side; x++) {
        if (y < square.rows && x < square.columns) visit(y, magnitudeAt(square.at(y, x)));
      }
    }
  };
  const auto higher = [](I32 a, I32 b) TF_LAMBDA { return a > b ? a : b; };
  const auto sumAt = [&](int y, int x) TF_LAMBDA { return magnitudeAt(sums + (y * span + x) * pointStride); };

  // A huge pixel may cancel in all the outputs, but shows at one of these points, which are some four times as large.
  const I32 atEdges = higher(higher(sumAt(0, 1), sumAt(5, 1)), higher(sumAt(1, 0), sumAt(1, 5)));
  I32 scale = higher(sumAt(1, 1), atEdges) - 2 * timesTwo, least = splat<I32>(infinite);
  eachOutput([&](int, I32 size) TF_LAMBDA { scale = higher(scale, size), least = size < least ? size : least; });
  const I32 overflowed = scale >= infinite;
  if (!anyLane(overflowed | (least < scale - faint))) return 0;
  if (anyLane(overflowed)) return (1 << square.rows) - 1;

  I32 counts = {};
  eachOutput([&](int, I32 size) TF_LAMBDA { counts -= size < scale - faint; });
  int count = 0;
  for (int lane = 0; lane < lanes; lane++) count += counts[lane];
  const i64 several = smaller(4, 1 + ceilDiv(square.rows * square.columns, side));
  const I32 limit = scale - (count >= several ? faint : drowned);
  if (!anyLane(least < limit)) return 0;
  int rows = 0;
  eachOutput([&](int y, I32 size) TF_LAMBDA { rows |= anyLane(size < limit) << y; });
  return rows;
}

}  // namespace tf::TF_ISA::winograd
