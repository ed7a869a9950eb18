// All that a generated kernel uses.
#pragma once

#include "reduce.h"

// A thread works on several neighbouring elements at once, each in a register of its own.
#define TF_LANES(count) _Pragma("unroll") for (int lane = 0; lane < count; lane++)

namespace tf {

// Neighbouring elements, aligned for the widest loads and stores.
template <class T, int Lanes>
struct alignas(sizeof(T) * Lanes < 16 ? sizeof(T) * Lanes : 16) Pack {
  T at[Lanes];
};

template <int Lanes, class T>
TF_DEVICE bool holdsPacks(const T* pointer) {
  return reinterpret_cast<u64>(pointer) % alignof(Pack<T, Lanes>) == 0;
}

template <DType D, int Lanes>
TF_DEVICE void loadLanes(const Stored<D>* from, Computed<D> (&values)[Lanes]) {
  const auto pack = *reinterpret_cast<const Pack<Stored<D>, Lanes>*>(from);
  TF_LANES(Lanes) values[lane] = widen<D>(pack.at[lane]);
}

template <DType D, int Lanes>
TF_DEVICE void storeLanes(Stored<D>* to, const Computed<D> (&values)[Lanes]) {
  Pack<Stored<D>, Lanes> pack;
  TF_LANES(Lanes) pack.at[lane] = narrow<D>(values[lane]);
  *reinterpret_cast<Pack<Stored<D>, Lanes>*>(to) = pack;
}

// A square of a transposed operand. It is read along its own rows, and used along the loop's. The extra column puts
// the elements of a column in different banks.
template <class T>
struct Tile {
  T at[gpuTileSide][gpuTileSide + 1];

  template <class Index>
  TF_DEVICE void fill(const T* corner, Index stride, Index rows, Index columns) {
    const Index row = threadIdx.x % gpuTileSide;
#pragma unroll
    for (int step = 0; step < gpuTileSide; step += gpuTileThreads / gpuTileSide) {
      const Index column = step + threadIdx.x / gpuTileSide;
      if (row < rows && column < columns) at[row][column] = corner[column * stride + row];
    }
  }
};

}  // namespace tf
