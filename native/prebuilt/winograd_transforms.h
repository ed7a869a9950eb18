// The transforms of Winograd's F(4x4, 3x3), with a channel or an output in each lane. Along each axis, the product of
// two polynomials is taken at six points: 0, ±near, ±far and infinity.
#pragma once

#include "common.h"

namespace tf::TF_ISA::winograd {

constexpr int side = 4, span = 6, points = span * span;

// These lose fewer bits than the usual 1 and 2 do.
constexpr float near = 0.625f, far = 1.5f;

TF_INLINE F32 plusTimes(F32 sum, float factor, F32 x) { return multiplyAdd(splat<F32>(factor), x, sum); }

// Each of the three along one axis gives its results to write(index, value).

template <class Write>
TF_INLINE void evaluateTaps(const F32 (&taps)[3], Write write) {
  const auto atBoth = [&](int index, float point) TF_LAMBDA {
    const F32 even = plusTimes(taps[0], point * point, taps[2]);
    write(index, plusTimes(even, point, taps[1])), write(index + 1, plusTimes(even, -point, taps[1]));
  };
  write(0, taps[0]), atBoth(1, near), atBoth(3, far), write(5, taps[2]);
}

// A point's factors are those of the polynomial that is zero at the others.
template <class Write>
TF_INLINE void spreadPixels(const F32 (&pixels)[span], Write write) {
  const auto atEnd = [&](int first) TF_LAMBDA {
    const F32 upper = plusTimes(pixels[first + 4], -(near * near + far * far), pixels[first + 2]);
    return plusTimes(upper, near * near * far * far, pixels[first]);
  };
  const auto atBoth = [&](int index, float point, float other) TF_LAMBDA {
    const F32 even = plusTimes(pixels[4], -other * other, pixels[2]);
    const F32 odd = plusTimes(pixels[3], -other * other, pixels[1]);
    write(index, plusTimes(even, point, odd)), write(index + 1, plusTimes(even, -point, odd));
  };
  write(0, atEnd(0)), atBoth(1, near, far), atBoth(3, far, near), write(5, atEnd(1));
}

// It also divides by that polynomial's value at its own point, which is cheapest here.
template <class Write>
TF_INLINE void gatherSums(const F32 (&sums)[span], Write write) {
  constexpr double gap = far * far - near * near;
  constexpr double ofNear = -1 / (2 * near * near * gap), ofFar = 1 / (2 * far * far * gap);
  const F32 evenNear = sums[1] + sums[2], oddNear = sums[1] - sums[2];
  const F32 evenFar = sums[3] + sums[4], oddFar = sums[3] - sums[4];
  write(0, plusTimes(plusTimes(sums[0] * (1 / (near * near * far * far)), ofNear, evenNear), ofFar, evenFar));
  write(1, plusTimes(oddNear * float(ofNear * near), ofFar * far, oddFar));
  write(2, plusTimes(evenNear * float(ofNear * near * near), ofFar * far * far, evenFar));
  write(3, plusTimes(plusTimes(sums[5], ofNear * near * near * near, oddNear), ofFar * far * far * far, oddFar));
}

// Takes a square of read(y, x) through `along` on both axes, to write(y, x, value).
template <int From, int To, class Along, class Read, class Write>
TF_INLINE void onBothAxes(Along along, Read read, Write write) {
  F32 halfway[To][From];
#pragma GCC unroll 6
  for (int x = 0; x < From; x++) {
    F32 column[From];
#pragma GCC unroll 6
    for (int y = 0; y < From; y++) column[y] = read(y, x);
    along(column, [&](int y, F32 value) TF_LAMBDA { halfway[y][x] = value; });
  }
#pragma GCC unroll 6
  for (int y = 0; y < To; y++) along(halfway[y], [&](int x, F32 value) TF_LAMBDA { write(y, x, value); });
}

TF_INLINE auto pointsAt(float* to, i64 pointStride) {
  return [=](int y, int x, F32 value) TF_LAMBDA { storeVector(to + (y * span + x) * pointStride, value); };
}

TF_INLINE void transformWeight(const float* from, i64 tapStride, float* to, i64 pointStride) {
  onBothAxes<3, span>([](auto& taps, auto write) TF_LAMBDA { evaluateTaps(taps, write); },
                      [=](int y, int x) TF_LAMBDA { return loadVector<F32>(from + (3 * y + x) * tapStride); },
                      pointsAt(to, pointStride));
}

template <class Read>
TF_INLINE void transformInput(Read read, float* to, i64 pointStride) {
  onBothAxes<span, span>([](auto& pixels, auto write) TF_LAMBDA { spreadPixels(pixels, write); }, read,
                         pointsAt(to, pointStride));
}

TF_INLINE void transformOutput(const float* from, i64 pointStride, float* to, i64 lineStride, i64 pixelStride) {
  onBothAxes<span, side>([](auto& sums, auto write) TF_LAMBDA { gatherSums(sums, write); },
                         [=](int y, int x) TF_LAMBDA { return loadVector<F32>(from + (y * span + x) * pointStride); },
                         [=](int y, int x, F32 value)
                             TF_LAMBDA { storeVector(to + y * lineStride + x * pixelStride, value); });
}

}  // namespace tf::TF_ISA::winograd
