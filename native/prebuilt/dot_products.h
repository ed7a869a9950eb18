// Dot products, for operands that are both dense along the depth, as a weight of [outputs, inputs] is. Their sums run
// in another order than the register tile's, so they round otherwise.
#pragma once

#include "few_rows.h"

namespace tf::TF_ISA {

struct DotProducts {
  const float* left;
  i64 rowStride;
  const char* right;
  i64 columnStride;
  i64 depth, columns;
  float* out;
  i64 outStride;
};

constexpr int dotRows = tileRows * tileVectors >= 24 ? 4 : 2;

// With AVX-512, fewer streams come from memory a little faster, but with short loads their sums wait for the adder.
template <DType D>
constexpr int dotStreams = lanes >= 16 && sizeof(Stored<D>) > 1 ? 2 : maxStreams;

template <DType D, int Rows = dotRows>
__attribute__((noinline)) void dotColumns(const DotProducts& job, i64 firstRow, const i64* columns, i64 rows) {
  if constexpr (Rows > 1) {
    if (rows < Rows) return dotColumns<D, Rows - 1>(job, firstRow, columns, rows);
  }
  constexpr int streams = dotStreams<D>;
  const i64 depth = job.depth, rowStride = job.rowStride;
  const float* const left = job.left + firstRow * rowStride;
  const Stored<D>* right[streams];
#pragma GCC unroll 4
  for (int stream = 0; stream < streams; stream++)
    right[stream] = reinterpret_cast<const Stored<D>*>(job.right) + columns[stream] * job.columnStride;

  F32 sums[Rows * streams] = {};
  forVectors(0, depth, [&](i64 level, int count) TF_LAMBDA {
    F32 factors[Rows];
#pragma GCC unroll 4
    for (int row = 0; row < Rows; row++) factors[row] = loadVector<F32>(left + row * rowStride + level, count);
#pragma GCC unroll 4
    for (int stream = 0; stream < streams; stream++) {
      const Stored<D>* from = right[stream] + level;
      prefetchStream(from, prefetchBytes / streams);
      const F32 weights = count == lanes ? loadWeights<D>(from) : loadSomeWeights<D>(from, count);
#pragma GCC unroll 4
      for (int row = 0; row < Rows; row++)
        sums[row * streams + stream] = multiplyAdd(factors[row], weights, sums[row * streams + stream]);
    }
  });
#pragma GCC unroll 16
  for (int at = 0; at < Rows * streams; at++) {
    job.out[(firstRow + at / streams) * job.outStride + columns[at % streams]] =
        Total<Sum, F32>{sums[at]}.acrossLanes()[0];
  }
}

// Each stream takes a run of columns, so that it reads straight on from one to the next.
template <DType D>
void multiplyByDots(const DotProducts& job, i64 rows) {
  constexpr int streams = dotStreams<D>;
  const i64 run = ceilDiv(job.columns, streams);
  for (i64 at = 0; at < run; at++) {
    i64 columns[streams];
    for (int stream = 0; stream < streams; stream++) columns[stream] = smaller(stream * run + at, job.columns - 1);
    for (i64 row = 0; row < rows; row += dotRows) dotColumns<D>(job, row, columns, rows - row);
  }
}

}  // namespace tf::TF_ISA
