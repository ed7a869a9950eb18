// The usual depthwise convolutions, of a channels-last image that is read in place. They do so little with each pixel
// that copying it into a patch would take most of the time. The sums run in the same order as over a patch.
#pragma once

#include "blocks.h"
#include "convolution.h"
#include "panel.h"
#include "transposed.h"

namespace tf::TF_ISA {

// Each pixel of a line is loaded once, for all the outputs of a run that it is a tap of.
template <int Taps, int Stride>
class DepthwiseLines {
 public:
  static bool fits(const Convolution& c) {
    const bool depthwise = c.groups == c.channels() && c.outputs == c.groups && c.image.strides[3] == 1;
    return depthwise && c.packed && c.weight.dtype == DType::float32 && c.across.taps == Taps &&
           c.across.stride == Stride && c.across.dilation == 1;
  }

  static void run(const Call& call, const Convolution& c, Epilogue epilogue) {
    const i64 lines = c.batch() * c.rows, parts = ceilDiv(c.outputs, blockChannels);
    const i64 wanted = taskCount(call, double(lines) * double(c.columns) * double(c.outputs) * double(c.taps()) / 4);
    parallelBlocks(call, lines * parts, wanted, [&](i64 block, char* scratch) {
      const i64 line = block / parts, first = block % parts * blockChannels;
      const Range channels = {first, smaller(first + blockChannels, c.outputs)};
      const i64 stride = ceilDiv(channels.end - first, lanes) * lanes;
      for (i64 column = 0; column < c.columns; column += runLength) {
        sumRun(c, line, column, channels, reinterpret_cast<float*>(scratch), stride);
        const i64 pixel = line * c.columns + column, pixels = smaller(runLength, c.columns - column);
        finishBlock(call, c, epilogue, {scratch, stride, pixel, pixel + pixels, first, channels.end});
      }
    });
  }

 private:
  static constexpr int runLength = 8, span = (runLength - 1) * Stride + Taps;
  static constexpr i64 width = panelWidth<float>;
  // A run's sums then stay in the first-level cache.
  static constexpr i64 blockChannels = 384;

  static void sumRun(const Convolution& c, i64 line, i64 column, Range channels, float* out, i64 outStride) {
    const Operand& image = c.image;
    const i64 top = c.down.start(line % c.rows), left = c.across.start(column), pixelStride = image.strides[2];
    const Range inside = stepsInside(left, 1, span, image.shape[2]);
    const float* const plane = reinterpret_cast<const float*>(image.data) + line / c.rows * image.strides[0];
    forVectors(channels.begin, channels.end, [&](i64 channel, int count) TF_LAMBDA {
      const float* weights =
          reinterpret_cast<const float*>(c.weight.data) + channel / width * width * c.taps() + channel % width;
      F32 sums[runLength] = {};
      for (i64 tap = 0, y = top; tap < c.down.taps; tap++, y += c.down.dilation, weights += Taps * width) {
        const u64 live = y < 0 || y >= image.shape[1] ? 0 : inside.end - inside.begin;
        const i64 start = live == 0 ? 0 : y * image.strides[1] + left * pixelStride + channel;
        const auto pixelAt = [&](int x) TF_LAMBDA { return loadVector<F32>(plane + (start + x * pixelStride), count); };
        if (live == span) {
          addLine(weights, sums, pixelAt);
        } else {
          addLine(weights, sums, [&](int x) TF_LAMBDA { return u64(x - inside.begin) < live ? pixelAt(x) : F32{}; });
        }
      }
#pragma GCC unroll 8
      for (int at = 0; at < runLength; at++) storeVector(out + at * outStride + (channel - channels.begin), sums[at]);
    });
  }

  template <class Read>
  static TF_INLINE void addLine(const float* weights, F32* sums, Read pixelAt) {
    F32 factors[Taps];
#pragma GCC unroll 8
    for (int tap = 0; tap < Taps; tap++) factors[tap] = loadVector<F32>(weights + tap * width);
#pragma GCC unroll 32
    for (int x = 0; x < span; x++) {
      const F32 pixel = pixelAt(x);
#pragma GCC unroll 8
      for (int at = 0; at < runLength; at++) {
        const int tap = x - at * Stride;
        if (tap >= 0 && tap < Taps) sums[at] = multiplyAdd(pixel, factors[tap], sums[at]);
      }
    }
  }
};

// Returns false, with nothing done, where none of them fits.
template <class... Kinds>
bool runAnyOf(const Call& call, const Convolution& c, Epilogue epilogue) {
  return ((Kinds::fits(c) && (Kinds::run(call, c, epilogue), true)) || ...);
}

inline bool runDepthwiseLines(const Call& call, const Convolution& c, Epilogue epilogue) {
  return runAnyOf<DepthwiseLines<3, 1>, DepthwiseLines<3, 2>, DepthwiseLines<5, 1>, DepthwiseLines<5, 2>,
                  DepthwiseLines<7, 1>>(call, c, epilogue);
}

}  // namespace tf::TF_ISA
