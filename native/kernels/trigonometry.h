// Vector sin, cos, tan and atan2 in float32, each within a few units in the last place.
#pragma once

#include "transcendental.h"

namespace tf::TF_ISA {

TF_INLINE F32 flipSigns(F32 x, U32 topBits) { return (F32)((U32)x ^ (topBits & 0x80000000)); }

// An angle's magnitude as whole quarter turns, and the sine and cosine of the rest, which is at most an eighth.
struct SplitAngle {
  U32 quarters;
  F32 sine, cosine;
};

// Up to here, a count of quarter turns times the first part of pi/2 is exact in float64.
constexpr float largestSplitAngle = 0x1p22f;

// The rest is found in float64, because next to a multiple of pi/2 nearly all of an angle's bits cancel.
TF_INLINE SplitAngle splitAngle(F32 x) {
  const F64 wide = __builtin_convertvector(magnitudeOf(x), F64);
  const F64 shifted = wide * 0.6366197723675814 + 0x1.8p52;
  const F64 whole = shifted - 0x1.8p52;
  const F32 rest = __builtin_convertvector(wide - whole * 0x1.921fb544p0 - whole * 0x1.0b4611a626331p-34, F32);
  const F32 square = rest * rest;
  return {__builtin_convertvector((I64)shifted, U32),
          multiplyAdd(rest * square, polynomial(square, -1.0f / 6, 1.0f / 120, -1.0f / 5040, 1.0f / 362880), rest),
          polynomial(square, 1.0f, -0.5f, 1.0f / 24, -1.0f / 720, 1.0f / 40320, -1.0f / 3628800)};
}

TF_INLINE F32 sineAfter(U32 quarters, const SplitAngle& angle) {
  return flipSigns((quarters & 1) != 0 ? angle.cosine : angle.sine, quarters << 30);
}

__attribute__((noinline, cold)) inline F32 redoLargeAngles(F32 x, F32 results, float (*function)(float)) {
  for (int lane = 0; lane < lanes; lane++) {
    if (__builtin_fabsf(x[lane]) > largestSplitAngle) results[lane] = function(x[lane]);
  }
  return results;
}

// The C library takes the rare angles that are too large, and only those: no lane's result depends on its neighbours.
TF_INLINE F32 exceptLargeAngles(F32 x, F32 results, float (*function)(float)) {
  const auto large = __builtin_convertvector(magnitudeOf(x) > largestSplitAngle, Vector<i8>);
  u64 words[2] = {};
  __builtin_memcpy(words, &large, sizeof large);
  return (words[0] | words[1]) == 0 ? results : redoLargeAngles(x, results, function);
}

TF_INLINE F32 sin(F32 x) {
  const SplitAngle angle = splitAngle(x);
  const F32 results = flipSigns(sineAfter(angle.quarters, angle), (U32)x);
  return exceptLargeAngles(x, results, [](float large) { return __builtin_sinf(large); });
}

TF_INLINE F32 cos(F32 x) {
  const SplitAngle angle = splitAngle(x);
  return exceptLargeAngles(x, sineAfter(angle.quarters + 1, angle), [](float large) { return __builtin_cosf(large); });
}

TF_INLINE F32 tan(F32 x) {
  const SplitAngle angle = splitAngle(x);
  const F32 results = flipSigns(sineAfter(angle.quarters, angle) / sineAfter(angle.quarters + 1, angle), (U32)x);
  return exceptLargeAngles(x, results, [](float large) { return __builtin_tanf(large); });
}

// Works in the first eighth of a turn, and mirrors the result into the eighth that the point is in.
TF_INLINE F32 atan2(F32 y, F32 x) {
  constexpr float pi = 3.14159265f, restOfPi = -8.74227766e-8f;
  const F32 height = magnitudeOf(y), width = magnitudeOf(x);
  const I32 steep = height > width;
  // Two zeros, or two infinities, have no quotient.
  const F32 ofEqual = height == 0 ? F32{} : splat<F32>(1.0f);
  const F32 slope = height == width ? ofEqual : (steep ? width : height) / (steep ? height : width);
  const F32 square = slope * slope;
  const F32 series = polynomial(square, -3.333329909e-1f, 1.999854827e-1f, -1.426424147e-1f, 1.095218444e-1f,
                                -8.403445863e-2f, 5.795750891e-2f, -3.117775433e-2f, 1.091455318e-2f, -1.793609258e-3f);
  const F32 eighth = multiplyAdd(slope * square, series, slope);
  const F32 quarter = steep ? restOfPi / 2 - eighth + pi / 2 : eighth;
  return withSignOf((I32)x < 0 ? restOfPi - quarter + pi : quarter, y);
}

}  // namespace tf::TF_ISA
