// The part of an image that a block of outputs reads, copied with its padding into scratch memory. Each tap of each
// output is then at the output's origin plus the tap's offset, whatever the strides, and no loop tests a border.
#pragma once

#include "blocks.h"
#include "convolution.h"
#include "panel.h"

namespace tf::TF_ISA {

// A patch holds one run of adjacent positions, or a run for each tap where strides and dilations leave most unread.
struct PatchAxis {
  PatchAxis(const Window& window, i64 outputs) {
    const i64 span = (outputs - 1) * window.stride + (window.taps - 1) * window.dilation + 1;
    const bool adjacent = span <= outputs * window.taps;
    runs = adjacent ? 1 : window.taps;
    runLength = adjacent ? span : outputs;
    sourceStep = adjacent ? 1 : window.stride;
    outputStep = adjacent ? window.stride : 1;
    tapStep = adjacent ? window.dilation : outputs;
  }

  i64 slots() const { return runs * runLength; }

  i64 runs, runLength, sourceStep, outputStep, tapStep;
};

template <class T>
class Patch {
 public:
  static i64 slotsFor(const Convolution& convolution, Box size) {
    return size.images * PatchAxis(convolution.down, size.rows).slots() *
           PatchAxis(convolution.across, size.columns).slots();
  }

  // Pixels that are a large power of two apart would fall into the same few sets of the cache.
  static i64 slotLength(i64 channels) { return channels % 128 == 0 ? channels + 16 : channels; }

  // A planar patch has a plane for each channel, so that an NCHW image needs no transposing.
  Patch(const Convolution& convolution, Box size, i64 channels, bool planar, T* data)
      : convolution_(convolution),
        size_(size),
        down_(convolution.down, size.rows),
        across_(convolution.across, size.columns),
        planar_(planar),
        slotStep_(planar ? 1 : slotLength(channels)),
        lineStep_(across_.slots() * slotStep_),
        channelStep_(planar ? size.images * down_.slots() * lineStep_ : 1),
        data_(data) {}

  const T* data() const { return data_; }

  void listOrigins(i32* origins) const {
    for (i64 image = 0; image < size_.images; image++) {
      for (i64 row = 0; row < size_.rows; row++) {
        const i64 line = (image * down_.slots() + row * down_.outputStep) * lineStep_;
        for (i64 column = 0; column < size_.columns; column++)
          *origins++ = i32(line + column * across_.outputStep * slotStep_);
      }
    }
  }

  // For `count` levels of the weight's depth, from `first` on.
  void listOffsets(i64 first, i64 count, i32* offsets) const {
    const i64 height = convolution_.down.taps, width = convolution_.across.taps;
    i64 channel = first / (height * width), y = first / width % height, x = first % width;
    for (i64 at = 0; at < count; at++) {
      offsets[at] = i32(channel * channelStep_ + y * down_.tapStep * lineStep_ + x * across_.tapStep * slotStep_);
      if (++x < width) continue;
      x = 0;
      if (++y < height) continue;
      y = 0;
      channel++;
    }
  }

  void fill(Box corner, i64 firstChannel, i64 channels) const {
    const Operand& image = convolution_.image;
    T* line = data_;
    for (i64 index = corner.images; index < corner.images + size_.images; index++) {
      const T* plane =
          reinterpret_cast<const T*>(image.data) + index * image.strides[0] + firstChannel * image.strides[3];
      for (i64 run = 0; run < down_.runs; run++) {
        i64 y = convolution_.down.start(corner.rows) + run * convolution_.down.dilation;
        for (i64 at = 0; at < down_.runLength; at++, y += down_.sourceStep, line += lineStep_) {
          if (y < 0 || y >= image.shape[1])
            clear(line, across_.slots(), channels);
          else
            fillLine(plane + y * image.strides[1], corner.columns, channels, line);
        }
      }
    }
  }

 private:
  void clear(T* to, i64 slots, i64 channels) const {
    if (slots == 0) return;
    for (i64 plane = 0; plane < (planar_ ? channels : 1); plane++)
      __builtin_memset(to + plane * channelStep_, 0, slots * slotStep_ * sizeof(T));
  }

  void fillLine(const T* source, i64 firstColumn, i64 channels, T* to) const {
    const Operand& image = convolution_.image;
    const i64 pixelStride = image.strides[2], channelStride = image.strides[3];
    for (i64 run = 0; run < across_.runs; run++, to += across_.runLength * slotStep_) {
      const i64 start = convolution_.across.start(firstColumn) + run * convolution_.across.dilation;
      const auto [begin, end] = stepsInside(start, across_.sourceStep, across_.runLength, image.shape[2]);
      clear(to, begin, channels);
      clear(to + end * slotStep_, across_.runLength - end, channels);
      if (begin == end) continue;
      const T* from = source + (start + begin * across_.sourceStep) * pixelStride;
      const i64 step = across_.sourceStep * pixelStride, count = end - begin;
      T* const first = to + begin * slotStep_;
      if (planar_) {
        copyMatrix<T>({from, channelStride, step}, {first, channelStep_, 1}, channels, count);
      } else if (channelStride == 1 && step == channels && slotStep_ == channels) {
        __builtin_memcpy(first, from, count * channels * sizeof(T));
      } else {
        copyMatrix<T>({from, step, channelStride}, {first, slotStep_, 1}, count, channels);
      }
    }
  }

  const Convolution& convolution_;
  const Box size_;
  const PatchAxis down_, across_;
  const bool planar_;
  const i64 slotStep_, lineStep_, channelStep_;
  T* const data_;
};

}  // namespace tf::TF_ISA
