// A transposed convolution runs as a plain one, with zeros round the image and -0 in the weight where a phase has no
// tap: see lib/ops/transposed-convolution.ts. Neither is part of its sums, but times an infinity they make NaN.
#pragma once

#include "convolution.h"
#include "panel.h"

namespace tf::TF_ISA {

template <DType D>
Element<D> sumOfRealTaps(const Convolution& c, i64 pixel, i64 output) {
  using T = Element<D>;
  const Operand& image = c.image;
  const i64 depth = c.channels() / c.groups, line = pixel / c.columns;
  const i64 top = c.down.start(line % c.rows), left = c.across.start(pixel % c.columns);
  const T* plane = reinterpret_cast<const T*>(image.data) + line / c.rows * image.strides[0] +
                   output / (c.outputs / c.groups) * depth * image.strides[3];
  const Panels<T> weight{c.weight, c.packed};
  const i64 lane = c.packed ? output % weight.width : 0;
  T sum = 0;
  for (i64 channel = 0, level = 0; channel < depth && sum == sum; channel++, plane += image.strides[3]) {
    for (i64 down = 0; down < c.down.taps; down++) {
      for (i64 across = 0; across < c.across.taps; across++, level++) {
        const i64 y = top + down * c.down.dilation, x = left + across * c.across.dilation;
        if (u64(y) >= u64(image.shape[1]) || u64(x) >= u64(image.shape[2])) continue;
        const T factor =
            loadSplat<D>(reinterpret_cast<const Stored<D>*>(weight.addressOf(level, output - lane)) + lane)[0];
        if (factor != 0 || !__builtin_signbit(factor))
          sum += plane[y * image.strides[1] + x * image.strides[2]] * factor;
      }
    }
  }
  return sum;
}

// `D` is the weight's dtype.
template <DType D>
__attribute__((noinline)) void redoNaNs(const Convolution& c, const ProductBlock& block) {
  using T = Element<D>;
  for (i64 pixel = block.firstRow; pixel < block.endRow; pixel++) {
    // The block lies in the core's own scratch memory.
    T* const sums = static_cast<T*>(const_cast<void*>(block.values)) + (pixel - block.firstRow) * block.stride;
    const i64 count = block.endColumn - block.firstColumn;
    I32 found = {};
    forVectors(0, count, [&](i64 at, int live) TF_LAMBDA {
      const auto values = loadVector<Vector<T>>(sums + at, live);
      found |= __builtin_convertvector(values != values, I32);
    });
    if (!anyLane(found)) continue;
    for (i64 at = 0; at < count; at++) {
      if (sums[at] != sums[at]) sums[at] = sumOfRealTaps<D>(c, pixel, block.firstColumn + at);
    }
  }
}

// Every form of convolution hands its sums to the epilogue through this.
TF_INLINE void finishBlock(const Call& call, const Convolution& c, Epilogue epilogue, const ProductBlock& block) {
  if (c.transposed) {
    if (c.weight.dtype == DType::float32) redoNaNs<DType::float32>(c, block);
    if (c.weight.dtype == DType::float16) redoNaNs<DType::float16>(c, block);
    if (c.weight.dtype == DType::bfloat16) redoNaNs<DType::bfloat16>(c, block);
    if (c.weight.dtype == DType::float64) redoNaNs<DType::float64>(c, block);
  }
  epilogue(call, block);
}

}  // namespace tf::TF_ISA
