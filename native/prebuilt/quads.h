// Moves 32-bit words between rows in memory and vectors that have a lane for each row, four words of each at a time.
// Unlike a whole square's transposition, that needs no shuffle across the 128-bit parts of a register.
#pragma once

#include "common.h"

namespace tf::TF_ISA {

using Quad = Vector<i32, 4>;

// The same choice within each 128 bits, where lanes 0 to 3 are those of `a`, and 4 to 7 those of `b`.
template <int First, int Second, int Third, int Fourth, class V>
TF_INLINE V pickWithinQuads(V a, V b) {
  constexpr int picks = First | Second << 4 | Third << 8 | Fourth << 12;
  const I32 picked = picks >> 4 * (laneNumbers() & 3), within = (laneNumbers() & ~3) + (picked & 3);
#if defined(__clang__)
  return fromLanes<V>(lanes, [&](int lane) TF_LAMBDA { return (picked[lane] & 4 ? b : a)[within[lane]]; });
#else
  return __builtin_shuffle(a, b, within + (picked >> 2 & 1) * lanes);
#endif
}

// Runs of `Run` lanes from one half of each quad of `a` and of `b`, in turn.
template <int Half, int Run, class V>
TF_INLINE V interleaveWithinQuads(V a, V b) {
  constexpr int at = 2 * Half;
  return pickWithinQuads<at, Run == 1 ? at + 4 : at + 1, Run == 1 ? at + 1 : at + 4, at + 5>(a, b);
}

template <class V>
TF_INLINE void transposeQuads(const V* from, V* to) {
  const V a = interleaveWithinQuads<0, 1>(from[0], from[1]), b = interleaveWithinQuads<1, 1>(from[0], from[1]);
  const V c = interleaveWithinQuads<0, 1>(from[2], from[3]), d = interleaveWithinQuads<1, 1>(from[2], from[3]);
  to[0] = interleaveWithinQuads<0, 2>(a, c), to[1] = interleaveWithinQuads<1, 2>(a, c);
  to[2] = interleaveWithinQuads<0, 2>(b, d), to[3] = interleaveWithinQuads<1, 2>(b, d);
}

// A quad from each `quadAt(part)`.
template <class QuadAt>
TF_INLINE I32 loadQuads(QuadAt quadAt) {
  const auto at = [&](int part) TF_LAMBDA { return reinterpret_cast<const Unaligned<Quad>*>(quadAt(part)); };
  I32 quads;
  // GCC would join the parts through memory.
#if defined(TF_AVX2) && !defined(TF_SANITIZE)
  asm("vmovups %1, %x0\n\tvinsertf128 $1, %2, %0, %0" : "=x"(quads) : "m"(*at(0)), "m"(*at(1)));
#elif defined(TF_AVX512) && !defined(TF_SANITIZE)
  // Clang 18 misspells `%x0` for the upper 16 registers. A broadcast costs what a load does.
  asm("vbroadcastf32x4 %1, %0\n\tvinsertf32x4 $1, %2, %0, %0\n\t"
      "vinsertf32x4 $2, %3, %0, %0\n\tvinsertf32x4 $3, %4, %0, %0"
      : "=v"(quads)
      : "m"(*at(0)), "m"(*at(1)), "m"(*at(2)), "m"(*at(3)));
#else
  for (int part = 0; part < lanes / 4; part++)
    __builtin_memcpy(reinterpret_cast<char*>(&quads) + sizeof(Quad) * part, at(part), sizeof(Quad));
#endif
  return quads;
}

template <class QuadAt>
TF_INLINE void storeQuads(QuadAt quadAt, I32 quads) {
#pragma GCC unroll 4
  for (int part = 0; part < lanes / 4; part++)
    __builtin_memcpy(quadAt(part), reinterpret_cast<const char*>(&quads) + sizeof(Quad) * part, sizeof(Quad));
}

// `Words` vectors, from so many words at each `rowAt(lane)`.
template <int Words, class RowAt>
TF_INLINE void loadAcross(RowAt rowAt, I32* words) {
#pragma GCC unroll 8
  for (int word = 0; word < Words; word += 4) {
    I32 quads[4];
#pragma GCC unroll 4
    for (int row = 0; row < 4; row++)
      quads[row] = loadQuads([&](int part) TF_LAMBDA { return rowAt(row + 4 * part) + 4 * word; });
    transposeQuads(quads, words + word);
  }
}

}  // namespace tf::TF_ISA
