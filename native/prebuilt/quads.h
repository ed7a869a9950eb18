// Moves 32-bit words between rows in memory and vectors that have a lane for each row, four words of each at a time.
// Unlike a whole square's transposition, that needs no shuffle across the 128-bit parts of a register.
#pragma once

#include "common.h"

namespace tf::TF_ISA {

using Quad = Vector<i32, 4>;

// Within each 128 bits: runs of `Run` lanes from one half of `a` and of `b`, in turn.
template <int Half, int Run>
TF_INLINE I32 interleaveWithinQuads(I32 a, I32 b) {
#if defined(__clang__)
  return fromLanes<I32>(lanes, [&](int lane) TF_LAMBDA {
    return (lane & Run ? b : a)[(lane & ~3) + 2 * Half + (Run == 1 ? lane >> 1 & 1 : lane & 1)];
  });
#else
  const I32 lane = laneNumbers();
  return __builtin_shuffle(a, b,
                           (lane & ~3) + 2 * Half + (Run == 1 ? lane >> 1 & 1 : lane & 1) + (lane / Run & 1) * lanes);
#endif
}

TF_INLINE void transposeQuads(const I32* from, I32* to) {
  const I32 a = interleaveWithinQuads<0, 1>(from[0], from[1]), b = interleaveWithinQuads<1, 1>(from[0], from[1]);
  const I32 c = interleaveWithinQuads<0, 1>(from[2], from[3]), d = interleaveWithinQuads<1, 1>(from[2], from[3]);
  to[0] = interleaveWithinQuads<0, 2>(a, c), to[1] = interleaveWithinQuads<1, 2>(a, c);
  to[2] = interleaveWithinQuads<0, 2>(b, d), to[3] = interleaveWithinQuads<1, 2>(b, d);
}

// `Words` vectors, from so many words at each `rowAt(lane)`.
template <int Words, class RowAt>
TF_INLINE void loadAcross(RowAt rowAt, I32* words) {
#pragma GCC unroll 8
  for (int word = 0; word < Words; word += 4) {
    I32 quads[4];
#pragma GCC unroll 4
    for (int row = 0; row < 4; row++) {
      const auto quadAt = [&](int part) TF_LAMBDA {
        return reinterpret_cast<const Unaligned<Quad>*>(rowAt(row + 4 * part) + 4 * word);
      };
      // GCC would join the parts through memory.
#if defined(TF_AVX2) && !defined(TF_SANITIZE)
      asm("vmovups %1, %x0\n\tvinsertf128 $1, %2, %0, %0" : "=x"(quads[row]) : "m"(*quadAt(0)), "m"(*quadAt(1)));
#elif defined(TF_AVX512) && !defined(TF_SANITIZE)
      asm("vmovups %1, %x0\n\tvinsertf32x4 $1, %2, %0, %0\n\tvinsertf32x4 $2, %3, %0, %0\n\tvinsertf32x4 $3, %4, %0, %0"
          : "=v"(quads[row])
          : "m"(*quadAt(0)), "m"(*quadAt(1)), "m"(*quadAt(2)), "m"(*quadAt(3)));
#else
      for (int part = 0; part < lanes / 4; part++)
        __builtin_memcpy(reinterpret_cast<char*>(quads + row) + sizeof(Quad) * part, quadAt(part), sizeof(Quad));
#endif
    }
    transposeQuads(quads, words + word);
  }
}

// The reverse.
template <int Words, class RowAt>
TF_INLINE void storeAcross(RowAt rowAt, const I32* words) {
#pragma GCC unroll 8
  for (int word = 0; word < Words; word += 4) {
    I32 quads[4];
    transposeQuads(words + word, quads);
#pragma GCC unroll 16
    for (int lane = 0; lane < lanes; lane++) {
      const char* quad = reinterpret_cast<const char*>(quads + lane % 4) + lane / 4 * sizeof(Quad);
      __builtin_memcpy(rowAt(lane) + 4 * word, quad, sizeof(Quad));
    }
  }
}

}  // namespace tf::TF_ISA
