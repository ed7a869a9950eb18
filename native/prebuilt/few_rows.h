// Products with few rows, which take as long as reading the right operand does. It is read once, where it lies and in
// its stored width, and at several places at a time: one stream does not keep the memory busy.
#pragma once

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

// Dot products, for operands that are both dense along the depth, as a weight of [outputs, inputs] is.
struct DotProducts {
  const float* left;
  i64 rowStride;
  const char* right;
  i64 columnStride;
  i64 depth, columns;
  float* out;
  i64 outStride;
  // If there are any, each is for `groupDepth` levels of a column, which are whole vectors.
  const float* scales = nullptr;
  i64 groupDepth = 0, groupStride = 0, scaleColumnStride = 0;
};

constexpr int dotRows = tileRows * tileVectors >= 24 ? 4 : 2;

// With AVX-512, fewer streams come from memory a little faster, but with short loads their sums wait for the adder.
template <DType D>
constexpr int dotStreams = lanes >= 16 && sizeof(Stored<D>) > 1 ? 2 : maxStreams;

template <DType D, bool Scaled, int Rows = dotRows>
__attribute__((noinline)) void dotColumns(const DotProducts& job, i64 firstRow, const i64* columns, i64 rows) {
  if constexpr (Rows > 1) {
    if (rows < Rows) return dotColumns<D, Scaled, Rows - 1>(job, firstRow, columns, rows);
  }
  constexpr int streams = dotStreams<D>;
  const i64 depth = job.depth, rowStride = job.rowStride;
  const float* const left = job.left + firstRow * rowStride;
  const Stored<D>* right[streams];
#pragma GCC unroll 4
  for (int stream = 0; stream < streams; stream++)
    right[stream] = reinterpret_cast<const Stored<D>*>(job.right) + columns[stream] * job.columnStride;

  F32 sums[Rows * streams] = {};
  [[maybe_unused]] F32 scales[streams];
  const auto addLevels = [&](i64 level, int count) TF_LAMBDA {
    F32 factors[Rows];
#pragma GCC unroll 4
    for (int row = 0; row < Rows; row++) factors[row] = loadVector<F32>(left + row * rowStride + level, count);
#pragma GCC unroll 4
    for (int stream = 0; stream < streams; stream++) {
      const Stored<D>* from = right[stream] + level;
      if constexpr (!Scaled) prefetchStream(from, prefetchBytes / streams);
      F32 weights = count == lanes ? loadWeights<D>(from) : loadSomeWeights<D>(from, count);
      if constexpr (Scaled) weights *= scales[stream];
#pragma GCC unroll 4
      for (int row = 0; row < Rows; row++)
        sums[row * streams + stream] = multiplyAdd(factors[row], weights, sums[row * streams + stream]);
    }
  };
  if constexpr (Scaled) {
    const float* group = job.scales;
    for (int stream = 0; stream < streams; stream++) {
      const float* next = group + columns[stream] * job.scaleColumnStride;
      prefetchPast(next, 4 * cacheLineBytes), prefetchPast(next, 5 * cacheLineBytes);
    }
    for (i64 level = 0; level < depth; level += job.groupDepth, group += job.groupStride) {
#pragma GCC unroll 4
      for (int stream = 0; stream < streams; stream++) {
        scales[stream] = splat<F32>(group[columns[stream] * job.scaleColumnStride]);
        prefetchStream(right[stream] + level, prefetchBytes / streams);
      }
      forVectors<false>(level, level + job.groupDepth, addLevels);
    }
  } else {
    forVectors(0, depth, addLevels);
  }
#pragma GCC unroll 16
  for (int at = 0; at < Rows * streams; at++) {
    job.out[(firstRow + at / streams) * job.outStride + columns[at % streams]] =
        Total<Sum, F32>{sums[at]}.acrossLanes()[0];
  }
}

// Each stream takes a run of columns, so that it reads straight on from one to the next.
template <DType D, bool Scaled>
void multiplyByDots(const DotProducts& job, i64 rows) {
  constexpr int streams = dotStreams<D>;
  const i64 run = ceilDiv(job.columns, streams);
  for (i64 at = 0; at < run; at++) {
    i64 columns[streams];
    for (int stream = 0; stream < streams; stream++) columns[stream] = smaller(stream * run + at, job.columns - 1);
    for (i64 row = 0; row < rows; row += dotRows) dotColumns<D, Scaled>(job, row, columns, rows - row);
  }
}

}  // namespace tf::TF_ISA
