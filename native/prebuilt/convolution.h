// A launch of a convolution. Its result is [batch, rows, columns, outputs], and an epilogue sees a row for each pixel.
//
// Operands: the image [batch, height, width, channels] with any strides, the weight [depth, outputs], then the
// epilogue's. The weight's depth is [channels of a group, taps down, taps across], as PyTorch stores it.
// Sizes: the method, whether the weight is packed, the outputs, the groups, the rows and the columns, pairs
// of taps, strides, paddings and dilations, whether it stands for a transposed convolution, then the epilogue's.
#pragma once

#include "window.h"

namespace tf::TF_ISA {

// The first size of a matmul is positive, so one core serves both.
enum class Method : i64 {
  direct = 0,
  // Where it is the faster of the two.
  winograd = -1,
};

// The pixels under one window fit a thread's scratch memory. lib/ops/window.ts has the same limit.
constexpr i64 maxTaps = 1 << 16;

struct Convolution {
  static constexpr int sizeCount = 15;

  explicit Convolution(const Call& call)
      : image(call.operands[0]),
        weight(call.operands[1]),
        method(Method(call.sizes[0])),
        packed(call.sizes[1]),
        outputs(call.sizes[2]),
        groups(call.sizes[3]),
        rows(call.sizes[4]),
        columns(call.sizes[5]),
        down(Window::along(0, call.sizes + 6)),
        across(Window::along(1, call.sizes + 6)),
        transposed(call.sizes[14]) {}

  i64 batch() const { return image.shape[0]; }
  i64 channels() const { return image.shape[3]; }
  i64 taps() const { return down.taps * across.taps; }

  const Operand &image, &weight;
  const Method method;
  const bool packed;
  const i64 outputs, groups, rows, columns;
  const Window down, across;
  const bool transposed;
};

TF_INLINE bool anyLane(I32 mask) {
#if defined(TF_AVX2)
  return __builtin_ia32_movmskps256((F32)mask) != 0;
#else
  i32 any = 0;
  for (int lane = 0; lane < lanes; lane++) any |= mask[lane];
  return any != 0;
#endif
}

void convolutionCore(const Call& call, Epilogue epilogue);
bool winogradGains(const Convolution& convolution);
void winogradCore(const Call& call, const Convolution& convolution, Epilogue epilogue);

}  // namespace tf::TF_ISA
