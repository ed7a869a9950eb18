// How a scatter or a running total takes in its next value.
#pragma once

#include "reduce.h"

namespace tf {

template <Combination>
struct Combiner;
template <>
struct Combiner<Combination::sum> : Sum {};
template <>
struct Combiner<Combination::prod> : Prod {};
template <>
struct Combiner<Combination::max> : Max {};
template <>
struct Combiner<Combination::min> : Min {};

template <>
struct Combiner<Combination::logsumexp> : Max {
  static TF_DEVICE double combine(double a, double b) {
    return a == b ? a + 0.6931471805599453 : larger(a, b) + op::log1p(op::exp(-op::abs(a - b)));
  }
};

}  // namespace tf
