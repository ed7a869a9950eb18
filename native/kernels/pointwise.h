// The pointwise primitives of lib/ir/pointwise.ts, under the same names. Prebuilt and generated kernels both call
// these.
#pragma once

#include "trigonometry.h"

namespace tf::TF_ISA::op {

// Vector code for float32, and the C library for float64.
#define TF_FUNCTION(name, ofFloats)                                                    \
  TF_INLINE F32 name(F32 x) { return TF_ISA::ofFloats(x); }                            \
  TF_INLINE F64 name(F64 x) {                                                          \
    return fromLanes<F64>(lanes, [&](int lane) { return __builtin_##name(x[lane]); }); \
  }
TF_FUNCTION(exp, exp)
TF_FUNCTION(exp2, exp2)
TF_FUNCTION(expm1, expm1)
TF_FUNCTION(log, log)
TF_FUNCTION(log1p, log1p)
TF_FUNCTION(log2, log2)
TF_FUNCTION(log10, log10)
TF_FUNCTION(erf, erf)
TF_FUNCTION(erfc, erfc)
TF_FUNCTION(sinh, sinh)
TF_FUNCTION(cosh, cosh)
TF_FUNCTION(tanh, tanh)
TF_FUNCTION(sin, sin)
TF_FUNCTION(cos, cos)
TF_FUNCTION(tan, tan)
TF_FUNCTION(sqrt, squareRoot)
#undef TF_FUNCTION

// The C library has none. Winitzki's formula is right to 0.2%, and each of Halley's steps triples the digits.
inline double inverseErf(double y) {
  const double size = __builtin_fabs(y);
  if (!(size < 1)) return size == 1 ? y * infinity : notANumber;
  const double depth = -__builtin_log((1 - size) * (1 + size)), middle = 4.330746750799873 - depth / 2;
  double x =
      size < 0.01 ? size * 0.886226925452758 : __builtin_sqrt(__builtin_sqrt(middle * middle + depth / 0.147) - middle);
  for (int step = 0; step < 3; step++) {
    const double excess = size < 0.5 ? __builtin_erf(x) - size : (1 - size) - __builtin_erfc(x);
    x -= excess / (1.1283791670955126 * __builtin_exp(-x * x) + x * excess);
  }
  return __builtin_copysign(x, y);
}

TF_INLINE F32 erfinv(F32 x) { return TF_ISA::erfinv(x); }
TF_INLINE F64 erfinv(F64 x) {
  return fromLanes<F64>(lanes, [&](int lane) { return inverseErf(x[lane]); });
}

TF_INLINE F32 atan2(F32 y, F32 x) { return TF_ISA::atan2(y, x); }
TF_INLINE F64 atan2(F64 y, F64 x) {
  return fromLanes<F64>(lanes, [&](int lane) { return __builtin_atan2(y[lane], x[lane]); });
}

template <class V>
TF_INLINE V abs(V x) {
  if constexpr (isFloat<V>) {
    using Bits = decltype(x < x);
    return (V)((Bits)x & ~(Bits)splat<V>(-0.0));
  } else {
    return x < 0 ? -x : x;
  }
}

template <class V>
TF_INLINE V copysign(V magnitude, V sign) {
  using Bits = decltype(sign < sign);
  return (V)((Bits)abs(magnitude) | ((Bits)sign & (Bits)splat<V>(-0.0)));
}

// Halves go to the even neighbour.
template <class V>
TF_INLINE V round(V x) {
#if defined(TF_AVX512) || defined(TF_AVX2)
  if constexpr (isSame<V, F32>) {
#if defined(TF_AVX512)
    asm("vrndscaleps $8, %0, %0" : "+v"(x));
#else
    asm("vroundps $8, %0, %0" : "+x"(x));
#endif
    return x;
  }
#endif
  using Bits = decltype(x < x);
  const V firstWithNoFraction = splat<V>(isSame<V, F32> ? 0x1p23 : 0x1p52);
  const V magnitude = abs(x);
  const V rounded = magnitude + firstWithNoFraction - firstWithNoFraction;
  return magnitude < firstWithNoFraction ? (V)((Bits)rounded | ((Bits)x ^ (Bits)magnitude)) : x;
}

template <class V>
TF_INLINE V floor(V x) {
  const V nearest = round(x);
  return nearest > x ? nearest - 1 : nearest;
}

template <class V>
TF_INLINE V ceil(V x) {
  return -floor(-x);
}

template <class V>
TF_INLINE V trunc(V x) {
  return x < 0 ? ceil(x) : floor(x);
}

template <class V>
TF_INLINE V neg(V x) {
  return -x;
}

#define TF_ARITHMETIC(name, expression) \
  template <class V>                    \
  TF_INLINE V name(V a, V b) {          \
    return expression;                  \
  }
TF_ARITHMETIC(add, a + b)
TF_ARITHMETIC(sub, a - b)
TF_ARITHMETIC(mul, (a * b))
TF_ARITHMETIC(div, a / b)
TF_ARITHMETIC(bitwiseAnd, (a & b))
TF_ARITHMETIC(bitwiseOr, a | b)
TF_ARITHMETIC(bitwiseXor, a ^ b)
#undef TF_ARITHMETIC

// A NaN on either side wins. x86's own instruction gives its second operand for one, so a literal `b` needs no more.
template <class V>
TF_INLINE V maximum(V a, V b) {
  V chosen = a < b ? b : a;
#if defined(TF_AVX512) || defined(TF_AVX2)
  if constexpr (isSame<V, F32>) asm("vmaxps %2, %1, %0" : "=v"(chosen) : "v"(b), "v"(a));
#endif
  return b != b ? b : chosen;
}

template <class V>
TF_INLINE V minimum(V a, V b) {
  V chosen = b < a ? b : a;
#if defined(TF_AVX512) || defined(TF_AVX2)
  if constexpr (isSame<V, F32>) asm("vminps %2, %1, %0" : "=v"(chosen) : "v"(b), "v"(a));
#endif
  return b != b ? b : chosen;
}

// C++ leaves a shift undefined that is negative or too long. It shifts every bit out, as in PyTorch.
template <class V>
TF_INLINE V bitwiseLeftShift(V a, V b) {
  constexpr int last = 8 * sizeof(a[0]) - 1;
  if constexpr (isSame<V, I32>) {
    return (b & ~last) == 0 ? (V)((U32)a << (U32)(b & last)) : V{};
  } else {
    return (b & ~last) == 0 ? (V)((Vector<u64>)a << (Vector<u64>)(b & last)) : V{};
  }
}

template <class V>
TF_INLINE V bitwiseRightShift(V a, V b) {
  constexpr int last = 8 * sizeof(a[0]) - 1;
  return a >> ((b & ~last) == 0 ? b : splat<V>(last));
}

#define TF_COMPARISON(name, symbol)                      \
  template <class V>                                     \
  TF_INLINE I32 name(V a, V b) {                         \
    return __builtin_convertvector(a symbol b, I32) & 1; \
  }
TF_COMPARISON(eq, ==)
TF_COMPARISON(ne, !=)
TF_COMPARISON(lt, <)
TF_COMPARISON(le, <=)
#undef TF_COMPARISON

template <class V>
TF_INLINE V where(V ifTrue, V ifFalse, I32 condition) {
  if constexpr (sizeof(V) == sizeof(I32)) {
    return condition != 0 ? ifTrue : ifFalse;
  } else {
    return __builtin_convertvector(condition, I64) != 0 ? ifTrue : ifFalse;
  }
}

// The number of set bits in each byte: neighbouring bits are added, then pairs, then nibbles.
template <class Word>
TF_INLINE Vector<Word> popcountBytes(Vector<Word> x) {
  constexpr Word ones = Word(0x0101010101010101);
  x -= x >> 1 & 0x55 * ones;
  x = (x & 0x33 * ones) + (x >> 2 & 0x33 * ones);
  return (x + (x >> 4)) & 0x0f * ones;
}

TF_INLINE I32 popcount(I32 x) { return (I32)(popcountBytes<u32>((U32)x) * 0x01010101 >> 24); }
TF_INLINE I64 popcount(I64 x) {
  Vector<u64> sums = popcountBytes<u64>((Vector<u64>)x);
  sums += sums >> 32;
  sums += sums >> 16;
  return (I64)((sums + (sums >> 8)) & 0xff);
}

inline i64 integerPower(i64 base, i64 exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? (exponent & 1 ? base : 1) : 0;
  u64 result = 1;
  for (u64 factor = base; exponent > 0; exponent >>= 1, factor *= factor) {
    if (exponent & 1) result *= factor;
  }
  return result;
}

template <class V>
TF_INLINE V pow(V a, V b) {
  if constexpr (isSame<V, F32>) {
    return TF_ISA::pow(a, b);
  } else if constexpr (isSame<V, F64>) {
    return fromLanes<V>(lanes, [&](int lane) { return __builtin_pow(a[lane], b[lane]); });
  } else {
    return fromLanes<V>(lanes, [&](int lane) { return integerPower(a[lane], b[lane]); });
  }
}

// The ops from here on can meet an error in the data. They look at live lanes only: padding is no error.

// Dividing by 0 traps, and so does dividing the lowest integer by -1.
template <class V, class Divide>
TF_INLINE V divideIntegers(const Call& call, int count, V a, V b, V byMinusOne, Divide divide) {
  return fromLanes<V>(count, [&](int lane) -> i64 {
    if (b[lane] == 0) call.fail(call, Fault::divisionByZero, a[lane], 0);
    return b[lane] == 0 || b[lane] == -1 ? byMinusOne[lane] : divide(a[lane], b[lane]);
  });
}

template <class V>
TF_INLINE V fmod(const Call& call, int count, V a, V b) {
  if constexpr (isFloat<V>) {
    return fromLanes<V>(count, [&](int lane) { return __builtin_fmod(a[lane], b[lane]); });
  } else {
    return divideIntegers(call, count, a, b, V{}, [](auto x, auto y) { return x % y; });
  }
}

template <class V>
TF_INLINE V truncDiv(const Call& call, int count, V a, V b) {
  if constexpr (isFloat<V>) {
    return trunc(a / b);
  } else {
    return divideIntegers(call, count, a, b, -a, [](auto x, auto y) { return x / y; });
  }
}

template <class V>
TF_INLINE V remainder(const Call& call, int count, V a, V b) {
  const V rest = fmod(call, count, a, b);
  return ((rest != 0) & ((rest < 0) != (b < 0))) ? rest + b : rest;
}

template <class V>
TF_INLINE V floorDiv(const Call& call, int count, V a, V b) {
  const V rest = fmod(call, count, a, b);
  const auto roundedUp = (rest != 0) & ((rest < 0) != (b < 0));
  if constexpr (isFloat<V>) {
    // Not floor(a / b): the quotient may round up to a whole number that the true one is below.
    const V exact = (a - rest) / b;
    const V whole = round(roundedUp ? exact - 1 : exact);
    return b == 0 ? a / b : (whole == 0 ? a / b * 0 : whole);
  } else {
    const V quotient = truncDiv(call, count, a, b);
    return roundedUp ? quotient - 1 : quotient;
  }
}

// A bad index is reported and replaced, so that it never becomes an address.
TF_INLINE i64 checkedIndex(const Call& call, Fault fault, i64 index, i64 limit) {
  if (__builtin_expect(u64(index) < u64(limit), true)) return index;
  if (wrappingFaults >> int(fault) & 1 && index < 0 && index >= -limit) return index + limit;
  call.fail(call, fault, index, limit);
  return 0;
}

}  // namespace tf::TF_ISA::op
