// Depthwise convolution of a channels-last image that is read in place. It does so little with each pixel that copying
// the pixels into a patch would take most of the time. The sums run in the same order as over a patch.
//
// A pass adds a few neighbouring taps of one line of the window to a block's sums, for all of the block's channels. The
// sums go through memory between passes, which costs less than keeping them in registers for the whole window does: a
// pass reads few enough pixels at once to hold their addresses in registers, and to fit the cache's ways where the
// number of channels is a power of two.
#pragma once

#include "blocks.h"
#include "convolution.h"
#include "panel.h"
#include "transposed.h"

namespace tf::TF_ISA::depthwise {

// So many neighbouring outputs share their loads. With the most taps and a pixel, they fill AVX2's registers.
constexpr int runLength = 7, maxPassTaps = 7;
constexpr i64 width = panelWidth<float>;

// A block's sums stay in the first-level cache. Its pixels are an odd number of cache lines apart.
constexpr i64 blockChannels = 384, sumsStride = blockChannels + 16, maxBlockRuns = 8;
static_assert(blockChannels % width == 0 && maxBlockRuns * runLength * sumsStride * sizeof(float) <= scratchBytes);

// What a pixel outside the image is read from.
alignas(64) constexpr float padding[blockChannels] = {};

struct Pass {
  // The block's first channel in a line of `length` pixels. A line outside the image has none.
  const float* line;
  i64 length, pixelStride;
  // The pixel that the first tap of the first output reads.
  i64 left;
  const float* weights;
  i64 panelStride;
  float* sums;
  i64 runs, channels;
  bool isFirst;
};

template <int Taps, int Stride, bool IsFirst>
TF_INLINE void addTaps(const float* const* pixels, i64 channel, int count, const float* weights, float* sums) {
  F32 factors[Taps], totals[runLength];
#pragma GCC unroll 8
  for (int at = 0; at < runLength; at++) totals[at] = IsFirst ? F32{} : loadVector<F32>(sums + at * sumsStride);
#pragma GCC unroll 8
  for (int tap = 0; tap < Taps; tap++) factors[tap] = loadVector<F32>(weights + tap * width);
#pragma GCC unroll 32
  for (int x = 0; x < (runLength - 1) * Stride + Taps; x++) {
    F32 pixel = loadVector<F32>(pixels[x] + channel, count);
#if defined(TF_AVX512) || defined(TF_AVX2)
    // Or the compiler loads it again for each product.
    asm("" : "+v"(pixel));
#endif
#pragma GCC unroll 8
    for (int at = 0; at < runLength; at++) {
      const int tap = x - at * Stride;
      if (tap >= 0 && tap < Taps) totals[at] = multiplyAdd(pixel, factors[tap], totals[at]);
    }
  }
#pragma GCC unroll 8
  for (int at = 0; at < runLength; at++) storeVector(sums + at * sumsStride, totals[at]);
}

template <int Taps, int Stride, bool IsFirst>
void runPass(const Pass& given) {
  constexpr int span = (runLength - 1) * Stride + Taps;
  const Pass pass = given;
  for (i64 run = 0; run < pass.runs; run++) {
    const i64 left = pass.left + run * runLength * Stride;
    const float* pixels[span];
    if (left >= 0 && left + span <= pass.length) {
#pragma GCC unroll 32
      for (int x = 0; x < span; x++) pixels[x] = pass.line + (left + x) * pass.pixelStride;
    } else {
#pragma GCC unroll 32
      for (int x = 0; x < span; x++)
        pixels[x] = u64(left + x) < u64(pass.length) ? pass.line + (left + x) * pass.pixelStride : padding;
    }
    float* const sums = pass.sums + run * runLength * sumsStride;
    forVectors(0, pass.channels, [&](i64 channel, int count) TF_LAMBDA {
      const float* weights = pass.weights + u64(channel) / width * (pass.panelStride - width) + channel;
      addTaps<Taps, Stride, IsFirst>(pixels, channel, count, weights, sums + channel);
    });
  }
}

template <int Stride, int Taps = maxPassTaps>
TF_INLINE void runPassOf(i64 taps, const Pass& pass) {
  if constexpr (Taps > 1) {
    if (taps < Taps) return runPassOf<Stride, Taps - 1>(taps, pass);
  }
  pass.isFirst ? runPass<Taps, Stride, true>(pass) : runPass<Taps, Stride, false>(pass);
}

// The pixels from `column` on of a line of the result, for some channels.
inline void sumBlock(const Convolution& c, i64 batch, i64 row, i64 column, i64 pixels, Range channels, i64 passTaps,
                     float* sums) {
  const Operand& image = c.image;
  const float* const plane = reinterpret_cast<const float*>(image.data) + batch * image.strides[0] + channels.begin;
  Pass pass;
  pass.pixelStride = image.strides[2];
  pass.weights = reinterpret_cast<const float*>(c.weight.data) + channels.begin * c.taps();
  pass.panelStride = width * c.taps();
  pass.sums = sums;
  pass.runs = ceilDiv(pixels, runLength);
  pass.channels = channels.end - channels.begin;
  pass.isFirst = true;
  for (i64 down = 0, y = c.down.start(row); down < c.down.taps; down++, y += c.down.dilation) {
    const bool inside = y >= 0 && y < image.shape[1];
    pass.line = inside ? plane + y * image.strides[1] : nullptr;
    pass.length = inside ? image.shape[2] : 0;
    for (i64 across = 0; across < c.across.taps; across += passTaps, pass.isFirst = false) {
      const i64 taps = smaller(passTaps, c.across.taps - across);
      pass.left = c.across.start(column) + across;
      c.across.stride == 1 ? runPassOf<1>(taps, pass) : runPassOf<2>(taps, pass);
      pass.weights += taps * width;
    }
  }
}

inline bool fits(const Convolution& c) {
  const bool depthwise = c.groups == c.channels() && c.outputs == c.groups && c.image.strides[3] == 1;
  return depthwise && c.packed && c.weight.dtype == DType::float32 && c.across.stride <= 2 && c.across.dilation == 1;
}

inline void run(const Call& call, const Convolution& c, Epilogue epilogue) {
  const i64 partChannels = ceilDiv(evenPart(c.outputs, blockChannels), width) * width;
  const i64 blockPixels = smaller(maxBlockRuns, blockChannels / partChannels) * runLength;
  // A long line, such as that of a 1-d convolution, is shared among the threads too.
  const i64 stretch = 8 * blockPixels, stretches = ceilDiv(c.columns, stretch);
  const i64 lines = c.batch() * c.rows, parts = ceilDiv(c.outputs, partChannels);
  const i64 passTaps = evenPart(c.across.taps, maxPassTaps);
  const auto runStretch = [&](i64 index, char* scratch) {
    const i64 line = index / parts / stretches, begin = index / parts % stretches * stretch;
    const i64 first = index % parts * partChannels, end = smaller(begin + stretch, c.columns);
    const i64 batch = line / c.rows, row = line % c.rows;
    const Range channels = {first, smaller(first + partChannels, c.outputs)};
    for (i64 column = begin; column < end; column += blockPixels) {
      const i64 pixel = line * c.columns + column, pixels = smaller(blockPixels, end - column);
      sumBlock(c, batch, row, column, pixels, channels, passTaps, reinterpret_cast<float*>(scratch));
      finishBlock(call, c, epilogue, {scratch, sumsStride, pixel, pixel + pixels, first, channels.end});
    }
  };
  // A stretch is too little work to be a task by itself.
  const double work = double(lines) * double(c.columns) * double(c.outputs) * double(c.taps()) / 4;
  const i64 count = lines * stretches * parts, tasks = smaller(count, taskCount(call, work));
  parallelFor(call, tasks, [&](i64 task, char* scratch) {
    const Range share = evenShare(count, tasks, task);
    for (i64 index = share.begin; index < share.end; index++) runStretch(index, scratch);
  });
}

}  // namespace tf::TF_ISA::depthwise
