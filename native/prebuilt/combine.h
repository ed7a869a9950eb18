// How a scatter or a running total takes in its next value, for single elements and for vectors alike.
#pragma once

#include "common.h"

namespace tf::TF_ISA {

inline double logAddExp(double a, double b) {
  if (a == b) return a + 0.6931471805599453;
  return (a < b ? b : a) + __builtin_log1p(__builtin_exp(-__builtin_fabs(a - b)));
}

TF_INLINE F64 logAddExp(F64 a, F64 b) {
  return fromLanes<F64>(lanes, [&](int lane) { return logAddExp(a[lane], b[lane]); });
}

template <Combination How, class T>
TF_INLINE T combine(T total, T next) {
  if constexpr (How == Combination::replace) return next;
  if constexpr (How == Combination::sum) return total + next;
  if constexpr (How == Combination::prod) return total * next;
  if constexpr (How == Combination::max) return op::maximum(total, next);
  if constexpr (How == Combination::min) return op::minimum(total, next);
  if constexpr (How == Combination::logsumexp) return logAddExp(total, next);
}

}  // namespace tf::TF_ISA
