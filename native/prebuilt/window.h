// How a window slides along one axis of an image.
#pragma once

#include "common.h"

namespace tf::TF_ISA {

// No product of two sizes overflows.
static_assert(maxWindowSize <= 1 << 30);

// Tap `t` of output `o` reads position `o * stride + t * dilation - padding`, which may lie outside the image.
struct Window {
  i64 taps, stride, padding, dilation;

  template <class Arguments>
  static Window along(int axis, const Arguments& args) {
    return {args.taps[axis], args.stride[axis], args.padding[axis], args.dilation[axis]};
  }

  bool isValid() const {
    const auto within = [](i64 value, i64 lowest) { return value >= lowest && value <= maxWindowSize; };
    return within(taps, 1) && within(stride, 1) && within(padding, -maxWindowSize) && within(dilation, 1);
  }

  i64 start(i64 output) const { return output * stride - padding; }
};

// The `i` below `count` for which `start + i * step` is at least 0 and less than `length`.
inline Range stepsInside(i64 start, i64 step, i64 count, i64 length) {
  const i64 begin = start >= 0 ? 0 : smaller(count, ceilDiv(-start, step));
  if (start + (count - 1) * step < length) return {begin, count};
  return {begin, larger(begin, start >= length ? 0 : ceilDiv(length - start, step))};
}

}  // namespace tf::TF_ISA
