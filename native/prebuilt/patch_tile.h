// The register tile of tile.h, with its left operand in a patch: row `r` at level `k` is at `origins[r] + offsets[k]`.
#pragma once

#include "tile.h"

namespace tf::TF_ISA {

template <class T>
struct PatchStrip {
  const T* patch;
  // Has `tileRows` entries to spare, as `out` has rows: the last tile may overhang.
  const i32* origins;
  const i32* offsets;
  const T* panel;
  i64 depth;
  T* out;
  i64 outStride;
  bool accumulate;
  Prefetch prefetch;
};

// `Depthwise`: each lane has a channel of its own, where otherwise all share one.
template <class T, int Rows, int Vectors, bool Depthwise>
TF_INLINE void multiplyPatchTile(PatchStrip<T>& strip) {
  using R = Register<T>;
  constexpr int width = registerLanes<T>;
  const T* rows[Rows];
#pragma GCC unroll 8
  for (int row = 0; row < Rows; row++) {
    rows[row] = strip.patch + strip.origins[row];
    // Or GCC adds the origin to each offset, inside the loop.
    asm("" : "+r"(rows[row]));
  }
  const T* panel = strip.panel;
  const i64 prefetchStep = strip.prefetch.stepOfEach(1);
  u64 prefetchAt = strip.prefetch.at;

  R sums[Rows * Vectors] = {};
#pragma GCC unroll 1
  for (const i32 *next = strip.offsets, *const end = next + strip.depth; next < end; next++, panel += panelWidth<T>) {
    if constexpr (!Depthwise) __builtin_prefetch(reinterpret_cast<const void*>(prefetchAt += prefetchStep), 0, 2);
    const i64 offset = *next;
    R right[Vectors];
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; v++) right[v] = loadVector<R>(panel + v * width);
#pragma GCC unroll 8
    for (int row = 0; row < Rows; row++) {
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; v++) {
        const R factor = Depthwise ? loadVector<R>(rows[row] + offset + v * width) : splat<R>(rows[row][offset]);
        R& sum = sums[row * Vectors + v];
        if constexpr (isSame<T, i64>)
          sum += factor * right[v];
        else
          sum = multiplyAdd(factor, right[v], sum);
      }
      keepRowsInOrder();
    }
  }

  storeSums<T, Rows, Vectors>(sums, strip.out, strip.outStride, strip.accumulate);
  strip.origins += Rows;
  strip.out += Rows * strip.outStride;
  strip.prefetch.at = prefetchAt;
}

template <class T, int Rows, int Vectors, bool Depthwise>
__attribute__((noinline)) void multiplyPatchTiles(PatchStrip<T>& strip, i64 tiles) {
  for (i64 tile = 0; tile < tiles; tile++) multiplyPatchTile<T, Rows, Vectors, Depthwise>(strip);
}

// out[rows, vectors] (+)= patch[rows, depth] x panel[depth, vectors]
template <class T, bool Depthwise, int Vectors = tileVectors>
TF_INLINE void multiplyPatch(PatchStrip<T> strip, i64 rows, int vectors) {
  if constexpr (Vectors > 1) {
    if (vectors < Vectors) return multiplyPatch<T, Depthwise, Vectors - 1>(strip, rows, vectors);
  }
  // Tiles of two heights add up to nearly any number of rows. Only float32 is worth the second one's code.
  constexpr int shortRows = isSame<T, float> && !Depthwise ? tileRows - 1 : tileRows;
  const i64 tiles = ceilDiv(rows, tileRows), shortTiles = smaller(tiles, tiles * tileRows - rows);
  multiplyPatchTiles<T, tileRows, Vectors, Depthwise>(strip, tiles - shortTiles);
  multiplyPatchTiles<T, shortRows, Vectors, Depthwise>(strip, shortTiles);
}

}  // namespace tf::TF_ISA
