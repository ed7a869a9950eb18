// Winograd's F(2x2, 3x3): a square of four outputs takes 16 products for each channel, where the direct way takes 36.
// The 4x4 pixels under each square are transformed, each of the 16 points is a matmul over the channels, and the sums
// are transformed back. lib/passes/winograd.ts transforms the weight.
#include "blocks.h"
#include "convolution.h"
#include "panel.h"

namespace tf::TF_ISA {
namespace {

constexpr i64 width = panelWidth<float>;
constexpr i64 maxSquares = 56;
constexpr i64 maxBlockOutputs = 96;
constexpr i64 maxChannels = 128;
// Keeps the points of one square out of each other's sets of the cache.
constexpr i64 skew = 16;

struct Scratch {
  float inputs[winogradPoints * (maxSquares * maxChannels + skew)];
  float sums[winogradPoints * (maxSquares * maxBlockOutputs + skew)];
  float staging[2 * maxChannels * width];
  float lines[2][2 * maxSquares * maxBlockOutputs];
};
static_assert(sizeof(Scratch) <= scratchBytes && maxBlockOutputs % width == 0);

// A row of floats for each point of each square.
struct Points {
  float* data;
  i64 squareStride, pointStride;

  Points(float* start, i64 squares, i64 length)
      : data(start), squareStride(ceilDiv(length, lanes) * lanes), pointStride(squares * squareStride + skew) {}

  float* at(i64 point, i64 square) const { return data + point * pointStride + square * squareStride; }
};

// `read` gives the pixel at a row and a column of the 4x4.
template <class Read>
TF_INLINE void transformInput(Read read, float* to, i64 pointStride) {
  F32 across[4][4];
#pragma GCC unroll 4
  for (int y = 0; y < 4; y++) {
    const F32 a = read(y, 0), b = read(y, 1), c = read(y, 2), d = read(y, 3);
    across[y][0] = a - c, across[y][1] = b + c, across[y][2] = c - b, across[y][3] = b - d;
  }
#pragma GCC unroll 4
  for (int x = 0; x < 4; x++) {
    storeVector(to + x * pointStride, across[0][x] - across[2][x]);
    storeVector(to + (4 + x) * pointStride, across[1][x] + across[2][x]);
    storeVector(to + (8 + x) * pointStride, across[2][x] - across[1][x]);
    storeVector(to + (12 + x) * pointStride, across[1][x] - across[3][x]);
  }
}

TF_INLINE void transformOutput(const float* from, i64 pointStride, float* upper, float* lower, i64 pixelStride) {
  F32 across[4][2];
#pragma GCC unroll 4
  for (int y = 0; y < 4; y++) {
    const auto read = [&](int x) TF_LAMBDA { return loadVector<F32>(from + (4 * y + x) * pointStride); };
    across[y][0] = read(0) + read(1) + read(2), across[y][1] = read(1) - read(2) - read(3);
  }
#pragma GCC unroll 2
  for (int x = 0; x < 2; x++) {
    storeVector(upper + x * pixelStride, across[0][x] + across[1][x] + across[2][x]);
    storeVector(lower + x * pixelStride, across[1][x] - across[2][x] - across[3][x]);
  }
}

class Winograd {
 public:
  Winograd(const Call& call, const Convolution& convolution, Epilogue epilogue)
      : call_(call),
        convolution_(convolution),
        epilogue_(epilogue),
        whole_{convolution.batch(), ceilDiv(convolution.rows, 2), ceilDiv(convolution.columns, 2)},
        weight_{convolution.weight, convolution.packed} {}

  void run() {
    const Convolution& c = convolution_;
    const double work =
        double(whole_.images) * double(c.rows) * double(c.columns) * double(c.outputs) * double(4 * c.channels());
    const i64 wanted = taskCount(call_, work * workPerTask / multiplyAddsPerTask);
    box_ = whole_.partOf(maxSquares);
    const auto countBlocks = [&] { return whole_.countParts(box_) * ceilDiv(c.outputs, blockOutputs_); };
    while (blockOutputs_ > width && countBlocks() < wanted / 2) blockOutputs_ -= width;
    parallelBlocks(call_, countBlocks(), wanted,
                   [&](i64 block, char* scratch) { runBlock(block, *reinterpret_cast<Scratch*>(scratch)); });
  }

 private:
  void runBlock(i64 block, Scratch& scratch) const {
    const Convolution& c = convolution_;
    const i64 outputBlocks = ceilDiv(c.outputs, blockOutputs_), first = block % outputBlocks * blockOutputs_;
    const i64 outputs = smaller(blockOutputs_, c.outputs - first);
    const Box corner = whole_.cornerOf(box_, block / outputBlocks), size = whole_.clip(box_, corner);
    const i64 squares = size.count();
    const Points sums(scratch.sums, squares, outputs);

    for (i64 channel = 0; channel < c.channels(); channel += maxChannels) {
      const i64 depth = smaller(maxChannels, c.channels() - channel);
      const Points inputs(scratch.inputs, squares, depth);
      transformInputs(corner, size, channel, depth, inputs);
      for (i64 point = 0; point < winogradPoints; point++) {
        const i64 level = point * c.channels() + channel;
        for (i64 at = 0; at < outputs; at += width) {
          const i64 live = smaller(width, outputs - at);
          const Prefetch next = at + width < outputs ? weight_.prefetch(level, first + at + width, squares)
                                                     : weight_.prefetch(level + c.channels(), first, squares);
          multiplyStrip<float>({inputs.at(point, 0), inputs.squareStride, 1,
                                weight_.panel(level, depth, first + at, live, scratch.staging), depth,
                                sums.at(point, 0) + at, sums.squareStride, channel > 0, next},
                               squares, int(ceilDiv(live, lanes)));
        }
      }
    }
    finish(corner, size, {first, first + outputs}, sums, scratch);
  }

  void transformInputs(Box corner, Box size, i64 firstChannel, i64 channels, Points inputs) const {
    const Operand& image = convolution_.image;
    const i64 lineStride = image.strides[1], pixelStride = image.strides[2], channelStride = image.strides[3];
    for (i64 line = 0; line < size.images * size.rows; line++) {
      const float* plane = reinterpret_cast<const float*>(image.data) +
                           (corner.images + line / size.rows) * image.strides[0] + firstChannel * channelStride;
      const i64 top = convolution_.down.start(2 * (corner.rows + line % size.rows));
      for (i64 column = 0; column < size.columns; column++) {
        const i64 left = convolution_.across.start(2 * (corner.columns + column));
        float* const to = inputs.at(0, line * size.columns + column);
        const auto transform = [&](auto readPixel) TF_LAMBDA {
          forVectors(0, channels, [&](i64 at, int count) TF_LAMBDA {
            const auto read = [&](int y, int x) TF_LAMBDA {
              if (u64(top + y) >= u64(image.shape[1]) || u64(left + x) >= u64(image.shape[2])) return F32{};
              return readPixel(plane + (top + y) * lineStride + (left + x) * pixelStride + at * channelStride, count);
            };
            transformInput(read, to + at, inputs.pointStride);
          });
        };
        if (channelStride == 1) {
          transform([](const float* from, int count) TF_LAMBDA { return loadVector<F32>(from, count); });
        } else {
          transform([&](const float* from, int count) __attribute__((noinline)) {
            return fromLanes<F32>(count, [&](int lane) TF_LAMBDA { return from[lane * channelStride]; });
          });
        }
      }
    }
  }

  // Two lines of pixels at a time, which reach the epilogue in the first-level cache.
  void finish(Box corner, Box size, Range outputs, Points sums, Scratch& scratch) const {
    const Convolution& c = convolution_;
    const i64 stride = sums.squareStride, pixels = smaller(2 * size.columns, c.columns - 2 * corner.columns);
    for (i64 line = 0; line < size.images * size.rows; line++) {
      for (i64 column = 0; column < size.columns; column++) {
        for (i64 at = 0; at < stride; at += lanes) {
          const i64 to = 2 * column * stride + at;
          transformOutput(sums.at(0, line * size.columns + column) + at, sums.pointStride, scratch.lines[0] + to,
                          scratch.lines[1] + to, stride);
        }
      }
      const i64 image = corner.images + line / size.rows, top = 2 * (corner.rows + line % size.rows);
      for (i64 row = top; row < smaller(top + 2, c.rows); row++) {
        const i64 first = (image * c.rows + row) * c.columns + 2 * corner.columns;
        epilogue_(call_, {scratch.lines[row - top], stride, first, first + pixels, outputs.begin, outputs.end});
      }
    }
  }

  const Call& call_;
  const Convolution& convolution_;
  const Epilogue epilogue_;
  // Counted in squares.
  const Box whole_;
  const Panels<float> weight_;
  Box box_ = {};
  i64 blockOutputs_ = maxBlockOutputs;
};

}  // namespace

void winogradCore(const Call& call, const Convolution& convolution, Epilogue epilogue) {
  Winograd(call, convolution, epilogue).run();
}

}  // namespace tf::TF_ISA
