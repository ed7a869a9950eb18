// Linear and cubic interpolation along the middle dimension of a contiguous [outer, length, inner], with the weights of
// native/prebuilt/resize.cc. A thread makes one result, and computes each weight as it goes.
#pragma once

#include "reduce.h"

namespace tf {

struct ResizedAxis {
  i64 length, outputs, cubic, alignCorners, antialias;
  // 0 if only the lengths were given.
  double factor;
};

// The weights of one output. `Real` is the type that PyTorch computes positions in, whose rounding shows in the result.
template <class Real>
class Taps {
 public:
  i64 first, count;

  TF_DEVICE Taps(const ResizedAxis& axis, i64 output) : axis_(axis) {
    Real step = axis.factor > 0 ? Real(1 / axis.factor) : Real(axis.length) / Real(axis.outputs);
    if (axis.alignCorners) step = axis.outputs > 1 ? Real(axis.length - 1) / Real(axis.outputs - 1) : 0;
    axis.antialias ? coverArea(step, output) : coverPoint(step, output);
  }

  TF_DEVICE Real weight(i64 tap) const {
    if (axis_.antialias) return total_ != 0 ? stretched(tap) / total_ : stretched(tap);
    // Taps past an end read the last element, so their weights are added to its own.
    Real sum = 0;
    for (int near = 1 - radius(); near <= radius(); near++) {
      if (clamped(below_ + near) == first + tap) sum += weightAt(Real(near) - fraction_);
    }
    return sum;
  }

 private:
  TF_DEVICE int radius() const { return axis_.cubic ? 2 : 1; }
  TF_DEVICE i64 clamped(i64 position) const { return larger(0, smaller(position, axis_.length - 1)); }
  TF_DEVICE Real stretched(i64 tap) const { return weightAt(Real((Real(first + tap) - centre_ + 0.5) * squeeze_)); }

  TF_DEVICE Real weightAt(Real distance) const {
    const Real x = op::abs(distance), a = axis_.antialias ? -0.5 : -0.75;
    if (!axis_.cubic) return x < 1 ? 1 - x : 0;
    if (x < 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
    return x < 2 ? ((a * x - 5 * a) * x + 8 * a) * x - 4 * a : 0;
  }

  TF_DEVICE void coverPoint(Real step, i64 output) {
    Real position = axis_.alignCorners ? step * Real(output) : step * (Real(output) + Real(0.5)) - Real(0.5);
    if (!axis_.cubic && position < 0) position = 0;
    below_ = position < 0 ? -1 : position < Real(axis_.length) ? i64(position) : axis_.length - 1;
    fraction_ = smaller(Real(1), position - Real(below_));
    first = clamped(below_ - radius() + 1);
    count = smaller(clamped(below_ + radius()) + 1, axis_.length) - first;
  }

  // When shrinking, the filter is stretched to cover all of the input. Taps past an end are dropped.
  TF_DEVICE void coverArea(Real step, i64 output) {
    const Real reach = radius() * larger(Real(1), step);
    const auto edge = [&](Real at) -> i64 {
      return at <= 0 ? 0 : at < Real(axis_.length) ? smaller(i64(at + 0.5), axis_.length) : axis_.length;
    };
    centre_ = Real(step * (double(output) + 0.5));
    squeeze_ = step > 1 ? Real(1.0 / step) : 1;
    first = edge(centre_ - reach);
    count = edge(centre_ + reach) - first;
    for (i64 tap = 0; tap < count; tap++) total_ += stretched(tap);
  }

  const ResizedAxis axis_;
  i64 below_ = 0;
  Real fraction_ = 0, centre_ = 0, squeeze_ = 0, total_ = 0;
};

// PyTorch resizes bytes in fixed point, with as many bits as keep the largest weight in an int16. One block finds them.
template <int Block>
TF_DEVICE void findFractionBits(i32* fractionBits, const ResizedAxis& axis) {
  double largest = 0;
  for (i64 output = threadIdx.x; output < axis.outputs; output += Block) {
    const Taps<double> taps(axis, output);
    for (i64 tap = 0; tap < taps.count; tap++) largest = larger(largest, taps.weight(tap));
  }
  largest = acrossThreads<Max, Block, Block>(largest);
  int bits = 1;
  while (bits < 22 && 0.5 + largest * (2 << bits) < 1 << 15) bits++;
  if (threadIdx.x == 0) *fractionBits = bits;
}

template <class Real, class T>
TF_DEVICE void resize(const T* input, T* output, int bits, i64 outer, i64 inner, const ResizedAxis& axis) {
  for (i64 at = firstThread(); at < outer * axis.outputs * inner; at += allThreads()) {
    const i64 line = at / inner;
    const Taps<Real> taps(axis, line % axis.outputs);
    const T* const from = input + (line / axis.outputs * axis.length + taps.first) * inner + at % inner;
    decltype(+T()) total = 0;
    for (i64 tap = 0; tap < taps.count; tap++) {
      const Real weight = taps.weight(tap);
      if constexpr (isFloat<T>) {
        total += from[tap * inner] * weight;
      } else {
        total += from[tap * inner] * i32(weight * (1 << bits) + (weight < 0 ? -0.5 : 0.5));
      }
    }
    if constexpr (!isFloat<T>) total = larger(0, smaller((total + (1 << (bits - 1))) >> bits, 255));
    output[at] = T(total);
  }
}

}  // namespace tf
