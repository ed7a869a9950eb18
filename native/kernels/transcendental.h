// Vector exp, log, erf and tanh in float32, each within a few units in the last place. The coefficients are minimax
// fits of the relative error on the range that each function reduces to.
#pragma once

#include "vector.h"

namespace tf::TF_ISA {

constexpr float infinity = __builtin_inff();
constexpr float notANumber = __builtin_nanf("");

// Coefficients from the constant term up.
TF_INLINE F32 polynomial(F32, float last) { return splat<F32>(last); }
template <class... Rest>
TF_INLINE F32 polynomial(F32 x, float first, Rest... rest) {
  return multiplyAdd(polynomial(x, rest...), x, splat<F32>(first));
}

TF_INLINE F32 magnitudeOf(F32 x) { return (F32)((U32)x & 0x7fffffff); }
TF_INLINE F32 withSignOf(F32 magnitude, F32 x) { return (F32)((U32)magnitude | ((U32)x & 0x80000000)); }
TF_INLINE F32 powerOfTwo(I32 exponent) { return (F32)((U32)(exponent + 127) << 23); }

// In these two a NaN in x comes through.
TF_INLINE F32 atMost(F32 x, F32 limit) { return limit < x ? limit : x; }
TF_INLINE F32 atLeast(F32 x, F32 limit) { return limit > x ? limit : x; }

struct SplitExp {
  F32 mantissa;
  I32 exponent;
};

TF_INLINE SplitExp splitExp(F32 x) {
  // Adding this pushes the fraction out of the float, and leaves the nearest integer in its low bits.
  const F32 rounder = splat<F32>(0x1.8p23f);
  const F32 shifted = multiplyAdd(x, splat<F32>(1.44269504f), rounder);
  const F32 whole = shifted - rounder;
  const F32 coarse = multiplyAdd(whole, splat<F32>(-0x1.62e4p-1f), x);
  const F32 rest = multiplyAdd(whole, splat<F32>(-1.42860682e-6f), coarse);
  return {
      polynomial(rest, 1.0f, 1.0f, 4.999999344e-1f, 1.666652048e-1f, 4.166838987e-2f, 8.368735650e-3f, 1.381455988e-3f),
      (I32)shifted - (I32)rounder};
}

TF_INLINE F32 exp(F32 x) {
  const auto [mantissa, exponent] = splitExp(atMost(atLeast(x, splat<F32>(-200.0f)), splat<F32>(89.0f)));
  // Two factors reach the subnormals and infinity. Far below them one factor is zero, which is quicker than underflow.
  const I32 half = exponent >> 1;
  return mantissa * (x < -104.0f ? F32{} : powerOfTwo(half)) * (x < -104.0f ? F32{} : powerOfTwo(exponent - half));
}

// For softmax weights: x is at most 0, and results that are too small to count are flushed to zero.
TF_INLINE F32 expOfNonPositive(F32 x) {
  const auto [mantissa, exponent] = splitExp(x);
  return x < -87.0f ? F32{} : mantissa * powerOfTwo(exponent);
}

TF_INLINE F32 log(F32 x) {
  const I32 subnormal = x < 0x1p-126f;
  const I32 bits = (I32)(subnormal ? x * 0x1p24f : x);
  // Splits x into a power of two and a factor between sqrt(1/2) and sqrt(2).
  const I32 power = (bits - 0x3f3504f3) >> 23;
  const F32 above = (F32)((U32)bits - ((U32)power << 23)) - 1.0f;
  const F32 exponent = __builtin_convertvector(power - (subnormal & 24), F32);
  const F32 ratio = above / (above + 2.0f);
  const F32 square = ratio * ratio;
  const F32 series = square * polynomial(square, 2.0f / 3, 2.0f / 5, 2.0f / 7, 2.0f / 9);
  const F32 ofFactor = multiplyAdd(ratio, series - above, above);
  const F32 fine = multiplyAdd(exponent, splat<F32>(1.42860682e-6f), ofFactor);
  const F32 result = multiplyAdd(exponent, splat<F32>(0x1.62e4p-1f), fine);
  const F32 special = x == 0 ? splat<F32>(-infinity) : (x < 0 ? splat<F32>(notANumber) : x);
  return ((x > 0) & (x < infinity)) ? result : special;
}

// An odd function that saturates: exactly 1 from `limit` on, and never more.
TF_INLINE F32 saturate(F32 x, float limit, F32 approximation) {
  const F32 one = splat<F32>(1.0f);
  return withSignOf(magnitudeOf(x) >= limit ? one : atMost(approximation, one), x);
}

TF_INLINE F32 erf(F32 x) {
  const F32 square = x * x;
  const F32 top = polynomial(square, 1.128379146f, 1.904072728e-1f, 5.274883479e-2f, 3.765653052e-3f, 2.848837971e-4f,
                             2.050084375e-6f);
  const F32 bottom =
      polynomial(square, 1.0f, 5.020767927e-1f, 1.141094496e-1f, 1.496928844e-2f, 1.162544762e-3f, 3.809174122e-5f);
  return saturate(x, 3.92f, magnitudeOf(x) * top / bottom);
}

TF_INLINE F32 tanh(F32 x) {
  const F32 square = x * x;
  const F32 top = polynomial(square, 1.0f, 1.337971788e-1f, 3.494034498e-3f, 2.058348060e-5f, 1.331907143e-8f);
  const F32 bottom = polynomial(square, 1.0f, 4.671303312e-1f, 2.587107293e-2f, 3.283092755e-4f, 7.762019161e-7f);
  return saturate(x, 9.02f, magnitudeOf(x) * top / bottom);
}

}  // namespace tf::TF_ISA
