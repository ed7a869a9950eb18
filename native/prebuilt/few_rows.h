// Products with few rows, which take as long as reading the right operand does. It is read once, where it lies and in
// its stored width, and at several places at a time: one stream does not keep the memory busy.
#pragma once

#include "../kernels/transpose.h"
#include "tile.h"
#include "weights.h"

namespace tf::TF_ISA {

constexpr int maxStreams = 4;
// Ahead of all streams together. The longer distance suits a Zen 4, and costs a Zen 3 a tenth.
constexpr i64 prefetchBytes = lanes >= 16 ? 8192 : 2048;

// Into the second-level cache. The first can wait for fewer lines at a time, and filling it was a tenth slower.
TF_INLINE void prefetchStream(const void* from, i64 bytes) { prefetchPast<2>(from, bytes); }

// Each stream takes as many sums as a row of the register tile does.
constexpr int streamsFor(i64 rows) { return tileRows / rows < maxStreams ? int(tileRows / rows) : maxStreams; }

// Whole panels side by side, each a stream. The sums run in the register tile's order, and so give the same bits.
struct PanelStreams {
  const float* left;
  i64 rowStride, depthStride;
  const char* right;
  // In elements: from a level of depth to the next, and from a panel to the next.
  i64 levelStride, panelStride;
  // This many levels, up to `end`, of the panels' `wholeDepth`.
  i64 depth, end, wholeDepth;
  float* out;
  i64 outStride;
  bool accumulate;
};

template <DType D, int Rows = tileRows, int Streams = streamsFor(Rows)>
__attribute__((noinline)) void multiplyStreams(const PanelStreams& job, i64 rows, i64 streams) {
  if constexpr (Rows > 1) {
    if (rows < Rows) return multiplyStreams<D, Rows - 1>(job, rows, streams);
  }
  if constexpr (Streams > 1) {
    if (streams < Streams) return multiplyStreams<D, Rows, Streams - 1>(job, rows, streams);
  }
  constexpr int vectors = Streams * tileVectors;
  constexpr i64 levelBytes = panelWidth<float> * sizeof(Stored<D>);
  const i64 rowStride = job.rowStride, depthStride = job.depthStride;
  const i64 levelStride = job.levelStride, panelStride = job.panelStride;
  const i64 levelsAhead = ceilDiv(prefetchBytes / Streams, levelBytes);
  const i64 withinPanel = levelsAhead * levelStride * i64(sizeof(Stored<D>));
  const i64 toNextBlock = job.end == job.wholeDepth ? Streams * panelStride - job.wholeDepth * levelStride : 0;
  const i64 pastPanel = withinPanel + toNextBlock * i64(sizeof(Stored<D>));
  const float* left = job.left;
  const Stored<D>* right = reinterpret_cast<const Stored<D>*>(job.right);

  F32 sums[Rows * vectors] = {};
#pragma GCC unroll 1
  for (i64 level = job.depth; level > 0; level--, left += depthStride, right += levelStride) {
    // Near its end, a stream fetches the panel that takes its place in the next block.
    const i64 ahead = level > levelsAhead ? withinPanel : pastPanel;
#pragma GCC unroll 4
    for (int stream = 0; stream < Streams; stream++) {
      const Stored<D>* from = right + stream * panelStride;
#pragma GCC unroll 4
      for (i64 line = 0; line < levelBytes; line += cacheLineBytes) prefetchStream(from, ahead + line);
      F32 weights[tileVectors];
#pragma GCC unroll 4
      for (int v = 0; v < tileVectors; v++) weights[v] = loadWeights<D>(from + v * lanes);
#pragma GCC unroll 8
      for (int row = 0; row < Rows; row++) {
        const F32 factor = splat<F32>(left[row * rowStride]);
#pragma GCC unroll 4
        for (int v = 0; v < tileVectors; v++) {
          const int at = row * vectors + stream * tileVectors + v;
          sums[at] = multiplyAdd(factor, weights[v], sums[at]);
        }
        keepRowsInOrder();
      }
    }
  }
  storeSums<float, Rows, vectors>(sums, job.out, job.outStride, job.accumulate);
}

// Scaled integer columns that are each dense along the depth. With dot products, a row's bits would depend on how many
// rows there are. So squares of 32-bit words are transposed, which gives each lane a column, and the sums run in the
// register tile's order. On floats that is a third slower than dot products.
struct ColumnStreams {
  const float* left;
  i64 rowStride;
  const char* right;
  i64 columnStride;
  i64 columns;
  // Each part's sums start from zero, and are added to those of the parts before it.
  i64 depth, partDepth;
  float* out;
  i64 outStride;
  // Each is for `groupDepth` levels of a column. That is all, or whole words.
  const float* scales = nullptr;
  i64 groupDepth = 0, groupStride = 0, scaleColumnStride = 0;
};

constexpr int maxColumnRows = 8;

// Their columns must be a multiple of this.
constexpr i64 columnsAtOnce = 32;

// uint8 holds nibbles, as nibbles.h describes them.
template <DType D>
constexpr int levelsPerElement = D == DType::uint8 ? 2 : 1;

template <DType D>
constexpr int levelsPerWord = 4 * levelsPerElement<D>;

template <DType D>
TF_INLINE F32 levelIn(F32 words, int level) {
  if constexpr (D == DType::int8) return __builtin_convertvector(I32(U32(words) << (24 - 8 * level)) >> 24, F32);
  return __builtin_convertvector(I32((U32(words) ^ 0x88888888) << (28 - 4 * level)) >> 28, F32);
}

// Meanwhile it fetches as many bytes from `next` on.
template <DType D>
TF_INLINE void transposeWords(const Stored<D>* from, i64 columnStride, const void* next, F32* to) {
  constexpr i64 squareBytes = lanes * lanes * levelsPerWord<D> / levelsPerElement<D> * sizeof(Stored<D>);
#pragma GCC unroll 16
  for (i64 line = 0; line < squareBytes; line += cacheLineBytes) prefetchStream(next, line);
  F32 square[lanes];
#pragma GCC unroll 16
  for (int at = 0; at < lanes; at++, from += columnStride) square[at] = loadVector<F32>(from);
  transposeSquare(square);
#pragma GCC unroll 16
  for (int at = 0; at < lanes; at++) to[at] = square[at];
}

template <DType D, int Rows = maxColumnRows>
__attribute__((noinline)) void multiplyColumns(const ColumnStreams& job, i64 rows) {
  if constexpr (Rows > 1) {
    if (rows < Rows) return multiplyColumns<D, Rows - 1>(job, rows);
  }
  constexpr int fitting = tileRows * tileVectors / Rows, perWord = levelsPerWord<D>;
  constexpr int streams = fitting >= 4 && 4 * lanes <= columnsAtOnce ? 4 : fitting >= 2 ? 2 : 1;
  const i64 rowStride = job.rowStride, columnStride = job.columnStride;
  const float* const left = job.left;
  for (i64 column = 0, first = 0; column < job.columns;) {
    const i64 end = smaller(first + job.partDepth, job.depth);
    const Stored<D>* const right = reinterpret_cast<const Stored<D>*>(job.right) + column * columnStride;
    F32 sums[Rows * streams] = {};
    F32 scales[streams] = {};
    i64 scaledUntil = 0;
    const auto scaleFor = [&](i64 level) TF_LAMBDA {
      if (level < scaledUntil) return;
      const i64 group = level / job.groupDepth, stride = job.scaleColumnStride;
      scaledUntil = (group + 1) * job.groupDepth;
#pragma GCC unroll 4
      for (int stream = 0; stream < streams; stream++) {
        const float* from = job.scales + group * job.groupStride + (column + stream * lanes) * stride;
        scales[stream] = loadLanes<DType::float32>(from, lanes, [&](int lane) TF_LAMBDA { return lane * stride; });
      }
    };
    const auto addLevel = [&](i64 level, auto weightsOf) TF_LAMBDA {
#pragma GCC unroll 4
      for (int stream = 0; stream < streams; stream++) {
        const F32 weights = weightsOf(stream) * scales[stream];
#pragma GCC unroll 8
        for (int row = 0; row < Rows; row++) {
          F32& sum = sums[row * streams + stream];
          sum = multiplyAdd(splat<F32>(left[row * rowStride + level]), weights, sum);
        }
      }
    };
    i64 level = first;
    while (level + lanes * perWord <= end) {
      F32 words[streams][lanes];
      const i64 element = level / levelsPerElement<D>;
#pragma GCC unroll 1
      for (int stream = 0; stream < streams; stream++) {
        const u64 next =
            reinterpret_cast<u64>(right) + ((streams + stream) * columnStride + element) * lanes * sizeof(*right);
        transposeWords<D>(right + stream * lanes * columnStride + element, columnStride,
                          reinterpret_cast<const void*>(next), words[stream]);
      }
#pragma GCC unroll 1
      for (int word = 0; word < lanes; word++, level += perWord) {
        scaleFor(level);
#pragma GCC unroll 8
        for (int at = 0; at < perWord; at++)
          addLevel(level + at, [&](int stream) TF_LAMBDA { return levelIn<D>(words[stream][word], at); });
      }
    }
    for (; level < end; level++) {
      F32 gathered[streams];
#pragma GCC unroll 1
      for (int stream = 0; stream < streams; stream++) {
        const auto indexOf = [&](int lane) { return (stream * lanes + lane) * columnStride; };
        const auto stored = loadLanes<D>(right + level / levelsPerElement<D>, lanes, indexOf);
        if constexpr (D == DType::uint8)
          gathered[stream] = levelIn<D>(F32(stored), level % 2);
        else
          gathered[stream] = __builtin_convertvector(stored, F32);
      }
      scaleFor(level);
      addLevel(level, [&](int stream) TF_LAMBDA { return gathered[stream]; });
    }
    storeSums<float, Rows, streams>(sums, job.out + column, job.outStride, first > 0);
    first = end < job.depth ? end : 0;
    if (first == 0) column += streams * lanes;
  }
}

}  // namespace tf::TF_ISA
