// The pointwise primitives of lib/ir/pointwise.ts, under the same names and with the meaning that they have on the CPU.
#pragma once

#include "base.h"

namespace tf::op {

#define TF_FUNCTION(name, library)                          \
  TF_DEVICE float name(float x) { return ::library##f(x); } \
  TF_DEVICE double name(double x) { return ::library(x); }
TF_FUNCTION(exp, exp)
TF_FUNCTION(exp2, exp2)
TF_FUNCTION(expm1, expm1)
TF_FUNCTION(log, log)
TF_FUNCTION(log1p, log1p)
TF_FUNCTION(log2, log2)
TF_FUNCTION(log10, log10)
TF_FUNCTION(erf, erf)
TF_FUNCTION(erfc, erfc)
TF_FUNCTION(erfinv, erfinv)
TF_FUNCTION(sinh, sinh)
TF_FUNCTION(cosh, cosh)
TF_FUNCTION(tanh, tanh)
TF_FUNCTION(sin, sin)
TF_FUNCTION(cos, cos)
TF_FUNCTION(tan, tan)
TF_FUNCTION(sqrt, sqrt)
TF_FUNCTION(abs, fabs)
TF_FUNCTION(round, rint)
TF_FUNCTION(floor, floor)
TF_FUNCTION(ceil, ceil)
TF_FUNCTION(trunc, trunc)
#undef TF_FUNCTION

// Integers wrap, which C++ promises only of unsigned ones.
#define TF_WRAPPING(T, Unsigned)                                                                           \
  TF_DEVICE T add(T a, T b) { return T(Unsigned(a) + Unsigned(b)); }                                       \
  TF_DEVICE T sub(T a, T b) { return T(Unsigned(a) - Unsigned(b)); }                                       \
  TF_DEVICE T mul(T a, T b) { return T(Unsigned(a) * Unsigned(b)); }                                       \
  TF_DEVICE T neg(T x) { return T(0 - Unsigned(x)); }                                                      \
  TF_DEVICE T abs(T x) { return x < 0 ? neg(x) : x; }                                                      \
  TF_DEVICE T bitwiseLeftShift(T a, T b) { return Unsigned(b) < 8 * sizeof(T) ? T(Unsigned(a) << b) : 0; } \
  TF_DEVICE T bitwiseRightShift(T a, T b) { return a >> (Unsigned(b) < 8 * sizeof(T) ? b : T(8 * sizeof(T) - 1)); }
TF_WRAPPING(i32, u32)
TF_WRAPPING(i64, u64)
#undef TF_WRAPPING

TF_DEVICE i32 popcount(i32 x) { return __popc(u32(x)); }
TF_DEVICE i64 popcount(i64 x) { return __popc(u32(x)) + __popc(u32(x >> 32)); }

TF_DEVICE float neg(float x) { return -x; }
TF_DEVICE double neg(double x) { return -x; }
TF_DEVICE float atan2(float y, float x) { return ::atan2f(y, x); }
TF_DEVICE double atan2(double y, double x) { return ::atan2(y, x); }
TF_DEVICE float copysign(float a, float b) { return ::copysignf(a, b); }
TF_DEVICE double copysign(double a, double b) { return ::copysign(a, b); }
TF_DEVICE float pow(float a, float b) { return ::powf(a, b); }
TF_DEVICE double pow(double a, double b) { return ::pow(a, b); }

#define TF_BINARY(Result, name, expression) \
  template <class T>                        \
  TF_DEVICE Result name(T a, T b) {         \
    return expression;                      \
  }
TF_BINARY(T, add, a + b)
TF_BINARY(T, sub, a - b)
TF_BINARY(T, mul, (a * b))
TF_BINARY(T, div, a / b)
TF_BINARY(T, maximum, (a < b || b != b) ? b : a)
TF_BINARY(T, minimum, (b < a || b != b) ? b : a)
TF_BINARY(T, bitwiseAnd, (a & b))
TF_BINARY(T, bitwiseOr, a | b)
TF_BINARY(T, bitwiseXor, a ^ b)
TF_BINARY(i32, eq, a == b)
TF_BINARY(i32, ne, a != b)
TF_BINARY(i32, lt, a < b)
TF_BINARY(i32, le, a <= b)
#undef TF_BINARY

template <class T>
TF_DEVICE T where(T ifTrue, T ifFalse, i32 condition) {
  return condition != 0 ? ifTrue : ifFalse;
}

template <class Integer>
TF_DEVICE Integer pow(Integer base, Integer exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? (exponent & 1 ? base : 1) : 0;
  Integer result = 1;
  for (; exponent > 0; exponent >>= 1, base = mul(base, base)) {
    if (exponent & 1) result = mul(result, base);
  }
  return result;
}

// The ops from here on can meet an error in the data.

// Dividing by 0 is undefined, and so is dividing the lowest integer by -1.
template <class Integer>
TF_DEVICE bool mayDivide(Faults* faults, Integer a, Integer b) {
  if (b == 0) fail(faults, Fault::divisionByZero, a, 0);
  return b != 0 && b != -1;
}

TF_DEVICE float fmod(Faults*, float a, float b) { return ::fmodf(a, b); }
TF_DEVICE double fmod(Faults*, double a, double b) { return ::fmod(a, b); }

template <class Integer>
TF_DEVICE Integer fmod(Faults* faults, Integer a, Integer b) {
  return mayDivide(faults, a, b) ? a % b : 0;
}

template <class T>
TF_DEVICE T truncDiv(Faults* faults, T a, T b) {
  if constexpr (isFloat<T>) {
    return op::trunc(a / b);
  } else {
    return mayDivide(faults, a, b) ? a / b : neg(a);
  }
}

template <class T>
TF_DEVICE bool hasOtherSign(T rest, T divisor) {
  return rest != 0 && (rest < 0) != (divisor < 0);
}

template <class T>
TF_DEVICE T remainder(Faults* faults, T a, T b) {
  const T rest = op::fmod(faults, a, b);
  return hasOtherSign(rest, b) ? rest + b : rest;
}

template <class T>
TF_DEVICE T floorDiv(Faults* faults, T a, T b) {
  const T rest = op::fmod(faults, a, b);
  const T excess = hasOtherSign(rest, b);
  if constexpr (isFloat<T>) {
    // Not floor(a / b): the quotient may round up to a whole number that the true one is below.
    const T whole = op::round((a - rest) / b - excess);
    return b == 0 ? a / b : (whole == 0 ? a / b * 0 : whole);
  } else {
    return truncDiv(faults, a, b) - excess;
  }
}

}  // namespace tf::op

namespace tf {

// Modules are compiled with no contraction, so that fusion changes no result. Sums of products ask for it here.
TF_DEVICE void addProduct(float& sum, float a, float b) { sum = ::fmaf(a, b, sum); }
TF_DEVICE void addProduct(double& sum, double a, double b) { sum = ::fma(a, b, sum); }
TF_DEVICE void addProduct(i64& sum, i64 a, i64 b) { sum = op::add(sum, op::mul(a, b)); }

}  // namespace tf
