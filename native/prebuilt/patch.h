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

// Where the slots of a box's pixels are, in whatever unit `slotStep` has.
class PatchLayout {
 public:
  PatchLayout(const Window& down, const Window& across, Box size, i64 slotStep)
      : windowDown_(down),
        windowAcross_(across),
        size_(size),
        down_(down, size.rows),
        across_(across, size.columns),
        slotStep_(slotStep),
        lineStep_(across_.slots() * slotStep) {}

  i64 slotStep() const { return slotStep_; }
  i64 length() const { return size_.images * down_.slots() * lineStep_; }

  void listOrigins(i32* origins) const {
    for (i64 image = 0; image < size_.images; image++) {
      for (i64 row = 0; row < size_.rows; row++) {
        const i64 line = (image * down_.slots() + row * down_.outputStep) * lineStep_;
        for (i64 column = 0; column < size_.columns; column++)
          *origins++ = i32(line + column * across_.outputStep * slotStep_);
      }
    }
  }

  // For `count` levels of a depth of [channels, taps], from `first` on.
  void listOffsets(i64 first, i64 count, i64 channelStep, i32* offsets) const {
    const i64 height = windowDown_.taps, width = windowAcross_.taps;
    i64 channel = first / (height * width), y = first / width % height, x = first % width;
    for (i64 at = 0; at < count; at++) {
      offsets[at] = i32(channel * channelStep + y * down_.tapStep * lineStep_ + x * across_.tapStep * slotStep_);
      if (++x < width) continue;
      x = 0;
      if (++y < height) continue;
      y = 0;
      channel++;
    }
  }

  // Covers the patch of the box at `corner` with calls of pad(at, slots), for what lies outside of the image, and of
  // copy(at, slots, firstPixel, step), for pixels of one line that are `step` apart.
  template <class Pad, class Copy>
  TF_INLINE void forEachRun(Box corner, i64 height, i64 width, Pad pad, Copy copy) const {
    const auto coverLine = [&](i64 at, i64 image, i64 y) {
      if (y < 0 || y >= height) return pad(at, across_.slots());
      for (i64 run = 0; run < across_.runs; run++, at += across_.runLength * slotStep_) {
        const i64 start = windowAcross_.start(corner.columns) + run * windowAcross_.dilation, step = across_.sourceStep;
        const auto [begin, end] = stepsInside(start, step, across_.runLength, width);
        if (begin > 0) pad(at, begin);
        if (end < across_.runLength) pad(at + end * slotStep_, across_.runLength - end);
        if (begin < end) copy(at + begin * slotStep_, end - begin, Box{image, y, start + begin * step}, step);
      }
    };
    i64 line = 0;
    for (i64 image = corner.images; image < corner.images + size_.images; image++) {
      for (i64 run = 0; run < down_.runs; run++) {
        i64 y = windowDown_.start(corner.rows) + run * windowDown_.dilation;
        for (i64 at = 0; at < down_.runLength; at++, y += down_.sourceStep, line += lineStep_)
          coverLine(line, image, y);
      }
    }
  }

 private:
  const Window windowDown_, windowAcross_;
  const Box size_;
  const PatchAxis down_, across_;
  const i64 slotStep_, lineStep_;
};

template <class T>
class Patch {
 public:
  static i64 slotsFor(const Convolution& convolution, Box size) {
    return PatchLayout(convolution.down, convolution.across, size, 1).length();
  }

  // Pixels that are a large power of two apart would fall into the same few sets of the cache.
  static i64 slotLength(i64 channels) { return channels % 128 == 0 ? channels + 16 : channels; }

  // A planar patch has a plane for each channel, so that an NCHW image needs no transposing.
  Patch(const Convolution& convolution, Box size, i64 channels, bool planar, T* data)
      : image_(convolution.image),
        layout_(convolution.down, convolution.across, size, planar ? 1 : slotLength(channels)),
        planar_(planar),
        channelStep_(planar ? layout_.length() : 1),
        data_(data) {}

  const T* data() const { return data_; }
  void listOrigins(i32* origins) const { layout_.listOrigins(origins); }
  void listOffsets(i64 first, i64 count, i32* offsets) const {
    layout_.listOffsets(first, count, channelStep_, offsets);
  }

  void fill(Box corner, i64 firstChannel, i64 channels) const {
    const i64 *strides = image_.strides, slotStep = layout_.slotStep();
    const auto clear = [&](i64 at, i64 slots) {
      for (i64 plane = 0; plane < (planar_ ? channels : 1); plane++)
        __builtin_memset(data_ + at + plane * channelStep_, 0, slots * slotStep * sizeof(T));
    };
    layout_.forEachRun(corner, image_.shape[1], image_.shape[2], clear, [&](i64 at, i64 count, Box first, i64 apart) {
      const T* from = reinterpret_cast<const T*>(image_.data) + first.images * strides[0] + first.rows * strides[1] +
                      first.columns * strides[2] + firstChannel * strides[3];
      const i64 step = apart * strides[2];
      if (planar_) {
        copyMatrix<T>({from, strides[3], step}, {data_ + at, channelStep_, 1}, channels, count);
      } else if (strides[3] == 1 && step == channels && slotStep == channels) {
        __builtin_memcpy(data_ + at, from, count * channels * sizeof(T));
      } else {
        copyMatrix<T>({from, step, strides[3]}, {data_ + at, slotStep, 1}, count, channels);
      }
    });
  }

 private:
  const Operand& image_;
  const PatchLayout layout_;
  const bool planar_;
  const i64 channelStep_;
  T* const data_;
};

}  // namespace tf::TF_ISA
