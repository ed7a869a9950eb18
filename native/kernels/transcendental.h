// Vector exponentials, logarithms, powers and their relatives in float32, each within a few units in the last place.
// Coefficients that are not fractions are minimax fits of the relative error on the range that a function reduces to.
#pragma once

#include "vector.h"

namespace tf::TF_ISA {

constexpr float infinity = __builtin_inff();
constexpr float notANumber = __builtin_nanf("");

// Adding this pushes the fraction out of a float, and leaves the nearest integer in its low bits.
constexpr float rounder = 0x1.8p23f;

// Coefficients from the constant term up.
TF_INLINE F32 polynomial(F32, float last) { return splat<F32>(last); }
template <class... Rest>
TF_INLINE F32 polynomial(F32 x, float first, Rest... rest) {
  return multiplyAdd(polynomial(x, rest...), x, splat<F32>(first));
}

TF_INLINE F64 polynomial(F64, double last) { return F64{} + last; }
template <class... Rest>
TF_INLINE F64 polynomial(F64 x, double first, Rest... rest) {
  return polynomial(x, rest...) * x + first;
}

TF_INLINE F32 magnitudeOf(F32 x) { return (F32)((U32)x & 0x7fffffff); }
TF_INLINE F32 withSignOf(F32 magnitude, F32 x) { return (F32)((U32)magnitude | ((U32)x & 0x80000000)); }
TF_INLINE F32 powerOfTwo(I32 exponent) { return (F32)((U32)(exponent + 127) << 23); }

// In these two a NaN in x comes through.
TF_INLINE F32 atMost(F32 x, F32 limit) { return limit < x ? limit : x; }
TF_INLINE F32 atLeast(F32 x, F32 limit) { return limit > x ? limit : x; }

// x as `exponent * ln(2) + rest`.
struct SplitPower {
  F32 rest;
  I32 exponent;
};

TF_INLINE SplitPower splitPower(F32 x) {
  const F32 shifted = multiplyAdd(x, splat<F32>(1.44269504f), splat<F32>(rounder));
  const F32 whole = shifted - rounder;
  const F32 coarse = multiplyAdd(whole, splat<F32>(-0x1.62e4p-1f), x);
  return {multiplyAdd(whole, splat<F32>(-1.42860682e-6f), coarse), (I32)shifted - (I32)splat<F32>(rounder)};
}

TF_INLINE F32 expOfRest(F32 rest) {
  return polynomial(rest, 1.0f, 1.0f, 4.999999344e-1f, 1.666652048e-1f, 4.166838987e-2f, 8.368735650e-3f,
                    1.381455988e-3f);
}

struct SplitExp {
  F32 mantissa;
  I32 exponent;
};

TF_INLINE SplitExp splitExp(F32 x) {
  const auto [rest, exponent] = splitPower(x);
  return {expOfRest(rest), exponent};
}

// Two factors reach the subnormals and infinity. Far below them one factor is zero, which is quicker than underflow.
TF_INLINE F32 timesPowerOfTwo(F32 mantissa, I32 exponent, I32 vanishes = I32{}) {
  const I32 half = exponent >> 1;
  return mantissa * (vanishes ? F32{} : powerOfTwo(half)) * (vanishes ? F32{} : powerOfTwo(exponent - half));
}

TF_INLINE F32 exp(F32 x) {
  const auto [mantissa, exponent] = splitExp(atMost(atLeast(x, splat<F32>(-200.0f)), splat<F32>(89.0f)));
  return timesPowerOfTwo(mantissa, exponent, x < -104.0f);
}

TF_INLINE F32 exp2(F32 x) {
  const F32 bounded = atMost(atLeast(x, splat<F32>(-200.0f)), splat<F32>(129.0f));
  const F32 shifted = bounded + rounder;
  const F32 mantissa = expOfRest((bounded - (shifted - rounder)) * 0.693147181f);
  return timesPowerOfTwo(mantissa, (I32)shifted - (I32)splat<F32>(rounder), x < -151.0f);
}

TF_INLINE F32 expm1(F32 x) {
  const auto [rest, exponent] = splitPower(atMost(atLeast(x, splat<F32>(-20.0f)), splat<F32>(89.0f)));
  const F32 series = polynomial(rest, 0.5f, 1.0f / 6, 1.0f / 24, 1.0f / 120, 1.0f / 720, 1.0f / 5040, 1.0f / 40320);
  const F32 ofRest = multiplyAdd(rest * rest, series, rest);
  // The whole power of two would overflow before the result does.
  const F32 half = powerOfTwo(exponent - 1);
  return x == 0 ? x : (exponent == 0 ? ofRest : 2.0f * multiplyAdd(half, ofRest, half - 0.5f));
}

// Half of exp(|x|), which is finite a little further than the whole.
TF_INLINE F32 halfExp(F32 x) {
  const auto [mantissa, exponent] = splitExp(atMost(magnitudeOf(x), splat<F32>(90.0f)));
  return timesPowerOfTwo(mantissa, exponent - 1);
}

TF_INLINE F32 cosh(F32 x) {
  const F32 half = halfExp(x);
  return half + 0.25f / half;
}

TF_INLINE F32 sinh(F32 x) {
  const F32 half = halfExp(x), size = magnitudeOf(x), square = x * x;
  // The two exponentials cancel near zero.
  const F32 series = polynomial(square, 1.0f / 6, 1.0f / 120, 1.0f / 5040, 1.0f / 362880, 1.0f / 39916800);
  return withSignOf(size < 1.0f ? multiplyAdd(size * square, series, size) : half - 0.25f / half, x);
}

// For softmax weights: x is at most 0, and results that are too small to count are flushed to zero.
TF_INLINE F32 expOfNonPositive(F32 x) {
  const auto [mantissa, exponent] = splitExp(x);
  return x < -87.0f ? F32{} : mantissa * powerOfTwo(exponent);
}

// A positive x as `2^exponent * (1 + above)`, with the second factor between sqrt(1/2) and sqrt(2).
struct SplitLog {
  F32 exponent, above;
};

TF_INLINE SplitLog splitLog(F32 x) {
  const I32 subnormal = x < 0x1p-126f;
  const I32 bits = (I32)(subnormal ? x * 0x1p24f : x);
  const I32 power = (bits - 0x3f3504f3) >> 23;
  return {__builtin_convertvector(power - (subnormal & 24), F32), (F32)((U32)bits - ((U32)power << 23)) - 1.0f};
}

// In the base where 2 has the logarithm `coarse + fine`, and e has `ofE`. An exponent times `coarse` is exact.
TF_INLINE F32 logarithm(F32 x, float coarse, float fine, float ofE) {
  const auto [exponent, above] = splitLog(x);
  const F32 ratio = above / (above + 2.0f);
  const F32 square = ratio * ratio;
  const F32 series = square * polynomial(square, 2.0f / 3, 2.0f / 5, 2.0f / 7, 2.0f / 9);
  const F32 ofFactor = multiplyAdd(ratio, series - above, above) * ofE;
  const F32 result = multiplyAdd(exponent, splat<F32>(coarse), multiplyAdd(exponent, splat<F32>(fine), ofFactor));
  const F32 special = x == 0 ? splat<F32>(-infinity) : (x < 0 ? splat<F32>(notANumber) : x);
  return ((x > 0) & (x < infinity)) ? result : special;
}

TF_INLINE F32 log(F32 x) { return logarithm(x, 0x1.62e4p-1f, 1.42860682e-6f, 1.0f); }
TF_INLINE F32 log2(F32 x) { return logarithm(x, 1.0f, 0.0f, 1.44269504f); }
TF_INLINE F32 log10(F32 x) { return logarithm(x, 0x1.344p-2f, 4.60503898e-6f, 0.434294482f); }

TF_INLINE F32 log1p(F32 x) {
  const F32 sum = 1.0f + x;
  // What the sum rounded away, times the slope of the logarithm.
  const F32 lost = ((sum > 0) & (sum < 0x1p24f)) ? (x - (sum - 1.0f)) / sum : F32{};
  return sum == 1.0f ? x : log(sum) + lost;
}

// In float64, because the exponent magnifies the logarithm's error. Powers that a float holds so come out exact.
TF_INLINE F32 powerOfMagnitude(F32 size, F32 y) {
  const auto wide = [](F32 narrow) TF_LAMBDA { return __builtin_convertvector(narrow, F64); };
  const auto [exponent, above] = splitLog(size);
  const F32 whole = size == 0 ? splat<F32>(-infinity) : (size < infinity ? exponent : size);
  const F64 ratio = wide(above) / (wide(above) + 2.0);
  const F64 series = polynomial(ratio * ratio, 1.0, 1.0 / 3, 1.0 / 5, 1.0 / 7, 1.0 / 9, 1.0 / 11, 1.0 / 13);
  const F64 power = wide(y) * (wide(whole) + ratio * 2.8853900817779268 * series);

  const F64 shifted = power + 0x1.8p52;
  const F64 rest = (power - (shifted - 0x1.8p52)) * 0.6931471805599453;
  const F64 mantissa =
      polynomial(rest, 1.0, 1.0, 0.5, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040, 1.0 / 40320, 1.0 / 362880);
  const F32 result = __builtin_convertvector(mantissa * (F64)(((Vector<u64>)shifted + 1023) << 52), F32);
  const F32 rough = __builtin_convertvector(power, F32);
  return rough > 200.0f ? splat<F32>(infinity) : (rough < -200.0f ? F32{} : result);
}

TF_INLINE F32 pow(F32 x, F32 y) {
  const F32 size = magnitudeOf(x), steps = magnitudeOf(y), one = splat<F32>(1.0f);
  // From 2^24 on every float is even.
  const I32 whole = __builtin_convertvector(steps < 0x1p24f ? steps : F32{}, I32);
  const I32 fractional = ~(steps >= 0x1p24f) & (__builtin_convertvector(whole, F32) != steps);
  const F32 magnitude = ((size == 1.0f) | (y == 0)) ? one : powerOfMagnitude(size, y);
  const F32 ofFraction = ((x < 0) & (size < infinity)) ? splat<F32>(notANumber) : magnitude;
  return fractional ? ofFraction : withSignOf(magnitude, (F32)((U32)x & (U32)whole << 31));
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

TF_INLINE F32 erfc(F32 x) {
  const F32 size = atMost(magnitudeOf(x), splat<F32>(10.1f));
  const F32 scaled = polynomial((size - 2.0f) / (size + 2.0f), 1.276978392f, -9.276389650e-2f, -1.660313622e-1f,
                                1.640531603e-1f, -5.420513806e-2f, -8.044606188e-3f, 8.638432000e-3f, 1.273391328e-3f,
                                -1.253382138e-3f, -3.646279997e-4f, 2.648847528e-5f);
  // The exponential would magnify the rounding of a square. That of the upper 12 bits is exact.
  const F32 upper = (F32)((U32)size & 0xfffff000);
  const F32 tail = scaled / (1.0f + 2.0f * size) * exp((upper - size) * (upper + size)) * exp(-upper * upper);
  return x < 0 ? 2.0f - tail : (x == 0 ? splat<F32>(1.0f) : tail);
}

// The ratio to x is smooth in `depth`, and far out in its square root, as Mike Giles showed.
TF_INLINE F32 erfinv(F32 x) {
  const F32 depth = -log((1.0f - x) * (1.0f + x));
  const F32 central = polynomial(depth - 2.5f, 1.501409422f, 2.466407261e-1f, -4.177707745e-3f, -1.253707515e-3f,
                                 2.186021940e-4f, -4.396781253e-6f, -3.528859550e-6f, 3.437270597e-7f, 2.853479003e-8f);
  const F32 tail = polynomial(squareRoot(depth) - 3.0f, 2.832976906f, 1.001674027f, 9.439355849e-3f, -7.621414175e-3f,
                              5.736475398e-3f, -3.677002066e-3f, 1.355891897e-3f, 1.043110997e-4f, -2.049753136e-4f);
  return x * (depth < 5.0f ? central : (depth == infinity ? depth : tail));
}

TF_INLINE F32 tanh(F32 x) {
  const F32 square = x * x;
  const F32 top = polynomial(square, 1.0f, 1.337971788e-1f, 3.494034498e-3f, 2.058348060e-5f, 1.331907143e-8f);
  const F32 bottom = polynomial(square, 1.0f, 4.671303312e-1f, 2.587107293e-2f, 3.283092755e-4f, 7.762019161e-7f);
  return saturate(x, 9.02f, magnitudeOf(x) * top / bottom);
}

}  // namespace tf::TF_ISA
