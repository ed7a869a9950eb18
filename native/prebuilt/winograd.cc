// Winograd's F(4x4, 3x3): a square of 16 outputs takes 36 products for each channel, where the direct way takes 144.
// The 6x6 pixels under each square are transformed, each of the 36 points is a matmul over the channels, and the sums
// are transformed back. The weight is transformed as it is used: that form is four times as large, and to read it from
// memory takes longer than to make it. Outputs that this form cannot get right are redone the direct way.
#include "blocks.h"
#include "caches.h"
#include "convolution.h"
#include "panel.h"
#include "transposed.h"
#include "winograd_doubts.h"
#include "winograd_transforms.h"

namespace tf::TF_ISA {
namespace {

using winograd::points, winograd::side, winograd::span;

constexpr i64 width = panelWidth<float>;
constexpr i64 taps = 9;
constexpr i64 channelsAtOnce = 32;
// This many squares reach the epilogue together, in the first-level cache.
constexpr i64 squaresAtOnce = 2;

// The time to transform a vector, in multiply-adds of vectors.
constexpr i64 weightCost = 100, inputCost = 150;

// A matrix for each point.
struct Points {
  float* data;
  i64 rowStride, pointStride;

  // An odd number of cache lines keeps the points out of each other's sets.
  static constexpr i64 strideFor(i64 rows, i64 columns) { return ((rows * columns + 15) / 16 | 1) * 16; }

  Points(float* start, i64 rows, i64 columns)
      : data(start), rowStride(columns), pointStride(strideFor(rows, columns)) {}

  float* at(i64 point, i64 row) const { return data + point * pointStride + row * rowStride; }
  float* end() const { return at(points, 0); }
};

constexpr i64 weightStride = Points::strideFor(channelsAtOnce, width);

// Before the epilogue, the lines of pixels take the weights' place.
constexpr i64 maxBlockOutputs = points * weightStride / (squaresAtOnce * side * side) / cutMultiple * cutMultiple;

i64 bytesFor(i64 squares, i64 outputs) {
  return points * (weightStride + Points::strideFor(squares, channelsAtOnce) + Points::strideFor(squares, outputs)) *
         i64(sizeof(float));
}

class Winograd {
 public:
  Winograd(const Call& call, const Convolution& convolution, Epilogue epilogue)
      : call_(call),
        convolution_(convolution),
        epilogue_(epilogue),
        whole_{convolution.batch(), ceilDiv(convolution.rows, side), ceilDiv(convolution.columns, side)},
        weight_{convolution.weight, true} {}

  void run() {
    const Convolution& c = convolution_;
    const double work = double(whole_.count()) * double(c.outputs) * double(points * c.channels());
    const i64 wanted = taskCount(call_, work * workPerTask / multiplyAddsPerTask);
    chooseBlocks(smaller(wanted, call_.threads));
    parallelBlocks(call_, squareBlocks_ * ceilDiv(c.outputs, blockOutputs_), wanted,
                   [&](i64 block, char* scratch) { runBlock(block, reinterpret_cast<float*>(scratch)); });
  }

 private:
  // Each block of squares transforms the weights again, and each block of outputs the inputs.
  void chooseBlocks(i64 threads) {
    const i64 squares = whole_.count(), outputs = convolution_.outputs;
    const i64 room = smaller(scratchBytes, larger(secondLevelCacheBytes() * 7 / 8, 512 << 10));
    double least = __builtin_inf();
    for (i64 most = smaller(maxBlockOutputs, ceilDiv(outputs, cutMultiple) * cutMultiple); most > 0;
         most -= cutMultiple) {
      // Two cache lines a point cover the rounding of the strides.
      const i64 fitting = (room - bytesFor(2, most)) / (points * (channelsAtOnce + most) * i64(sizeof(float))) + 1;
      if (fitting < 1 || bytesFor(fitting, most) > room) continue;
      const i64 fewest = ceilDiv(squares, fitting);
      for (i64 blocks = fewest; blocks <= smaller(squares, fewest + threads); blocks++) {
        const i64 each = ceilDiv(squares, blocks);
        const double time = double(ceilDiv(blocks * ceilDiv(outputs, most), threads)) *
                            double(most * (points * each + weightCost) + each * inputCost);
        if (time < least) least = time, squareBlocks_ = blocks, blockOutputs_ = most;
      }
    }
  }

  void runBlock(i64 block, float* scratch) const {
    const Convolution& c = convolution_;
    const i64 outputBlocks = ceilDiv(c.outputs, blockOutputs_), first = block % outputBlocks * blockOutputs_;
    const Range outputs = {first, smaller(first + blockOutputs_, c.outputs)};
    const Range squares = evenShare(whole_.count(), squareBlocks_, block / outputBlocks);
    const i64 count = squares.end - squares.begin;
    const Points weights(scratch, channelsAtOnce, width), inputs(weights.end(), count, channelsAtOnce);
    const Points sums(inputs.end(), count, blockOutputs_);

    for (i64 channel = 0; channel < c.channels(); channel += channelsAtOnce) {
      const i64 depth = smaller(channelsAtOnce, c.channels() - channel);
      transformInputs(squares, channel, depth, inputs);
      for (i64 column = outputs.begin, end; column < outputs.end; column = end) {
        const i64 panel = column / width * width;
        end = smaller(panel + width, outputs.end);
        const int vectors = int(ceilDiv(end - column, lanes));
        const float* from = reinterpret_cast<const float*>(weight_.addressOf(channel * taps, panel));
        transformWeights(from + (column - panel), depth, vectors, weights);

        Prefetch next = end < outputs.end ? weight_.prefetch(channel * taps, end, count)
                                          : weight_.prefetch((channel + depth) * taps, first / width * width, count);
        constexpr i64 bytesPerLevel = taps * width * sizeof(float) / points;
        next.step = ceilDiv(bytesPerLevel, ceilDiv(count, tileRows));
        for (i64 point = 0; point < points; point++, next.at += depth * bytesPerLevel) {
          multiplyStrip<float>({inputs.at(point, 0), inputs.rowStride, 1, weights.at(point, 0), depth,
                                sums.at(point, 0) + (column - first), sums.rowStride, channel > 0, next},
                               count, vectors);
        }
      }
    }
    finish(squares, outputs, sums, scratch);
  }

  static void transformWeights(const float* from, i64 channels, int vectors, Points weights) {
    for (i64 channel = 0; channel < channels; channel++, from += taps * width) {
      for (i64 at = 0; at < vectors * lanes; at += lanes)
        winograd::transformWeight(from + at, width, weights.at(0, channel) + at, weightStride);
    }
  }

  // The first pixel of a square's outputs.
  Box cornerOf(i64 square) const {
    const Box at = whole_.cornerOf({1, 1, 1}, square);
    return {at.images, side * at.rows, side * at.columns};
  }

  void transformInputs(Range squares, i64 firstChannel, i64 channels, Points inputs) const {
    const Operand& image = convolution_.image;
    const i64 lineStride = image.strides[1], pixelStride = image.strides[2], channelStride = image.strides[3];
    const i64 height = image.shape[1], breadth = image.shape[2];
    for (i64 square = squares.begin; square < squares.end; square++) {
      const Box corner = cornerOf(square);
      const i64 top = convolution_.down.start(corner.rows), left = convolution_.across.start(corner.columns);
      const bool inside = top >= 0 && top + span <= height && left >= 0 && left + span <= breadth;
      for (i64 at = 0; at < channels; at += lanes) {
        const float* plane = reinterpret_cast<const float*>(image.data) + corner.images * image.strides[0] +
                             (firstChannel + at) * channelStride;
        const auto pixel = [&](int y, int x)
                               TF_LAMBDA { return plane + (top + y) * lineStride + (left + x) * pixelStride; };
        const auto exists = [&](int y, int x)
                                TF_LAMBDA { return u64(top + y) < u64(height) && u64(left + x) < u64(breadth); };
        const auto transform = [&](auto read) TF_LAMBDA {
          winograd::transformInput(read, inputs.at(0, square - squares.begin) + at, inputs.pointStride);
        };
        const int count = int(smaller(lanes, channels - at));
        if (channelStride != 1 || count < lanes) {
          transform([&](int y, int x) __attribute__((noinline)) {
            if (!exists(y, x)) return F32{};
            return fromLanes<F32>(count, [&](int lane) TF_LAMBDA { return pixel(y, x)[lane * channelStride]; });
          });
        } else if (inside) {
          transform([&](int y, int x) TF_LAMBDA { return loadVector<F32>(pixel(y, x)); });
        } else {
          transform([&](int y, int x) TF_LAMBDA { return exists(y, x) ? loadVector<F32>(pixel(y, x)) : F32{}; });
        }
      }
    }
  }

  void finish(Range squares, Range outputs, Points sums, float* lines) const {
    const Convolution& c = convolution_;
    const i64 stride = sums.rowStride, lineStride = squaresAtOnce * side * stride;
    for (i64 square = squares.begin, run; square < squares.end; square += run) {
      const Box corner = cornerOf(square);
      run = smaller(smaller(squaresAtOnce, squares.end - square), whole_.columns - corner.columns / side);
      const int rows = int(smaller(side, c.rows - corner.rows));
      for (i64 index = 0; index < run; index++) {
        const i64 left = corner.columns + index * side;
        const int columns = int(smaller(side, c.columns - left));
        for (i64 at = 0; at < outputs.end - outputs.begin; at += lanes) {
          const float* from = sums.at(0, square - squares.begin + index) + at;
          const winograd::Square results = {lines + index * side * stride + at, lineStride, stride, rows, columns};
          winograd::transformOutput(from, sums.pointStride, results.data, lineStride, stride);
          // Constant bounds spare most squares a test for each output.
          const int doubtful =
              rows == side && columns == side
                  ? winograd::doubtfulRows({results.data, lineStride, stride, side, side}, from, sums.pointStride)
                  : winograd::doubtfulRows(results, from, sums.pointStride);
          for (int y = 0; doubtful >> y != 0; y++) {
            if (doubtful >> y & 1)
              redoRow({corner.images, corner.rows + y, left}, outputs.begin + at, results.at(y, 0), stride);
          }
        }
      }
      const i64 pixels = smaller(run * side, c.columns - corner.columns);
      for (i64 line = 0; line < rows; line++) {
        const i64 first = (corner.images * c.rows + corner.rows + line) * c.columns + corner.columns;
        finishBlock(call_, c, epilogue_,
                    {lines + line * lineStride, stride, first, first + pixels, outputs.begin, outputs.end});
      }
    }
  }

  // A row of a square, for a vector of outputs. The sums run in the same order as in a direct convolution.
  __attribute__((noinline)) void redoRow(Box first, i64 output, float* to, i64 pixelStride) const {
    const Operand& image = convolution_.image;
    const i64 top = convolution_.down.start(first.rows), left = convolution_.across.start(first.columns);
    const float* plane = reinterpret_cast<const float*>(image.data) + first.images * image.strides[0];
    const float* factors =
        reinterpret_cast<const float*>(weight_.addressOf(0, output / width * width)) + output % width;
    F32 sums[side] = {};
    for (i64 channel = 0; channel < convolution_.channels(); channel++, plane += image.strides[3]) {
      for (i64 y = top; y < top + 3; y++, factors += 3 * width) {
#pragma GCC unroll 6
        for (int x = 0; x < span; x++) {
          const bool exists = u64(y) < u64(image.shape[1]) && u64(left + x) < u64(image.shape[2]);
          const F32 pixel = exists ? splat<F32>(plane[y * image.strides[1] + (left + x) * image.strides[2]]) : F32{};
#pragma GCC unroll 4
          for (int at = 0; at < side; at++) {
            if (x >= at && x < at + 3)
              sums[at] = multiplyAdd(pixel, loadVector<F32>(factors + (x - at) * width), sums[at]);
          }
        }
      }
    }
    for (int at = 0; at < side; at++) storeVector(to + at * pixelStride, sums[at]);
  }

  const Call& call_;
  const Convolution& convolution_;
  const Epilogue epilogue_;
  // Counted in squares.
  const Box whole_;
  const Panels<float> weight_;
  i64 squareBlocks_ = 0, blockOutputs_ = 0;
};

}  // namespace

// By one image's size, so that an image's result does not depend on its batch.
bool winogradGains(const Convolution& c) {
  const auto fits = [](Window window) { return window.taps == 3 && window.stride == 1 && window.dilation == 1; };
  if (!c.packed || c.weight.dtype != DType::float32 || c.groups != 1 || !fits(c.down) || !fits(c.across)) return false;
  return ceilDiv(c.rows, side) * ceilDiv(c.columns, side) * points / taps + 2 * weightCost / taps < c.rows * c.columns;
}

void winogradCore(const Call& call, const Convolution& convolution, Epilogue epilogue) {
  Winograd(call, convolution, epilogue).run();
}

}  // namespace tf::TF_ISA
