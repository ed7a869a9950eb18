// The register tile of the integer matmul. Both operands are staged as the words that `Dots` takes, so the right one
// needs no packed form of its own.
#pragma once

#include "integer_dots.h"
#include "panel.h"

namespace tf::TF_ISA {

constexpr i64 integerWidth = panelWidth<i32>;

// A staged panel of this many words of depth stays in the first-level cache.
constexpr i64 maxStagedWords = lanes == 16 ? 128 : 256;

// Fixed, so that one register addresses a tile's rows, and no power of two, so that they fall on different cache sets.
constexpr i64 stagedRowWords = maxStagedWords + 16;

// A vector of words, from as many unsigned bytes as they have levels.
template <class Dots>
TF_INLINE I32 loadLevels(const u8* from) {
  if constexpr (Dots::levels == 4) {
    return (I32)(loadVector<Vector<u8, 4 * lanes>>(from) ^ u8(Dots::leftOffset));
  } else {
    const auto bytes = loadVector<Vector<u8, 2 * lanes>>(from);
#if defined(TF_AVX512) || defined(TF_AVX2)
    I32 words;
    asm("vpmovzxbw %1, %0" : "=v"(words) : "v"(bytes));
    return words;
#else
    return (I32) __builtin_convertvector(bytes, Vector<u16, 2 * lanes>);
#endif
  }
}

template <class Dots>
void stageLeft(Matrix<const u8> from, i64 rows, i64 depth, i32* staged) {
  constexpr i64 step = lanes * Dots::levels;
  const i64 whole = from.columnStride == 1 ? depth / step * step : 0;
  for (i64 row = 0; row < rows; row++) {
    i32* to = staged + row * stagedRowWords;
    i64 level = 0;
    for (; level < whole; level += step, to += lanes) storeVector(to, loadLevels<Dots>(&from.at(row, level)));
    for (; level < depth; level += step, to += lanes) {
      u8 bytes[step] = {};
      for (i64 at = 0; at < smaller(step, depth - level); at++) bytes[at] = from.at(row, level + at);
      storeVector(to, loadLevels<Dots>(bytes));
    }
  }
}

TF_INLINE I32 loadSignedBytes(const i8* from) {
  [[maybe_unused]] I32 wide;
#if (defined(TF_AVX512) || defined(TF_AVX2)) && !defined(TF_SANITIZE)
  asm("vpmovsxbd %1, %0" : "=v"(wide) : "m"(*reinterpret_cast<const Unaligned<Vector<i8>>*>(from)));
  return wide;
#else
  return __builtin_convertvector(loadWeights<DType::int8>(from), I32);
#endif
}

#if defined(TF_AVX512)
// Two loads hold the four rows. Each quarter of the result gets four bytes of every row, and then transposes them.
TF_INLINE I32 interleaveQuads(const i8* from) {
  static_assert(integerWidth == 48);
  constexpr I32 rows = {0, 12, 16, 28, 1, 13, 17, 29, 2, 14, 18, 30, 3, 15, 19, 31};
  const I32 bytes = 0x0c080400 + (laneNumbers() & 3) * 0x01010101;
  I32 words = loadVector<I32>(from);
  asm("vpermt2d %2, %1, %0\n\tvpshufb %3, %0, %0"
      : "+&v"(words)
      : "v"(rows), "v"(loadVector<I32>(from + 2 * integerWidth)), "v"(bytes));
  return words;
}
#endif

// One word for each of a vector of columns, from the next `count` rows of a panel. The other levels are zero.
template <class Dots>
TF_INLINE I32 interleaveLevels(const i8* from, int count) {
#if defined(TF_AVX512)
  if (count == 4) return interleaveQuads(from);
#endif
  constexpr int bits = 32 / Dots::levels;
  U32 words = {};
#pragma GCC unroll 4
  for (int level = 0; level < count; level++) {
    const U32 wide = (U32)loadSignedBytes(from + level * integerWidth);
    words |= (level == Dots::levels - 1 ? wide : wide & ((1u << bits) - 1)) << level * bits;
  }
  return (I32)words;
}

// The first row of `staged` is what the sums start from: it makes up for the left operand's offset.
template <class Dots>
void stageRight(const i8* panel, i64 depth, i32* staged) {
  I32 totals[tileVectors] = {};
  i32* to = staged + integerWidth;
  const auto stageWord = [&](i64 level, int count) TF_LAMBDA {
#pragma GCC unroll 4
    for (int v = 0; v < tileVectors; v++, to += lanes) {
      const I32 words = interleaveLevels<Dots>(panel + level * integerWidth + v * lanes, count);
      if constexpr (Dots::leftOffset != 0) Dots::add(totals[v], splat<I32>(0x01010101), words);
      storeVector(to, words);
    }
  };
  const i64 whole = depth / Dots::levels * Dots::levels;
  for (i64 level = 0; level < whole; level += Dots::levels) stageWord(level, Dots::levels);
  if (whole < depth) stageWord(whole, int(depth - whole));
  for (int v = 0; v < tileVectors; v++) storeVector(staged + v * lanes, totals[v] * Dots::leftOffset);
}

struct IntegerStrip {
  const i32 *left, *right;
  i64 words;
  i32* out;
  i64 outStride;
  bool accumulate;
  // What is needed next. For each word, a tile fetches `fetchStep` bytes of it.
  const i8* upcoming;
  i64 fetchStep;
};

template <class Dots, int Rows>
__attribute__((noinline)) void multiplyIntegerTile(const IntegerStrip& strip, i64 firstRow, int rows) {
  if constexpr (Rows > 1) {
    if (rows < Rows) return multiplyIntegerTile<Dots, Rows - 1>(strip, firstRow, rows);
  }
  I32 sums[Rows * tileVectors];
#pragma GCC unroll 24
  for (int i = 0; i < Rows * tileVectors; i++) sums[i] = loadVector<I32>(strip.right + i % tileVectors * lanes);
  const i32* right = strip.right;
  const i32* left = strip.left + firstRow * stagedRowWords;
  const i64 fetchStep = strip.fetchStep;
  i64 fetched = firstRow / tileRows * strip.words * fetchStep;
#pragma GCC unroll 1
  for (const i32* const end = left + strip.words; left < end; left++, fetched += fetchStep) {
    prefetchPast(strip.upcoming, fetched);
    if constexpr (Dots::levels * integerWidth > cacheLineBytes) prefetchPast(strip.upcoming, fetched + fetchStep / 2);
    right += integerWidth;
    I32 columns[tileVectors];
#pragma GCC unroll 4
    for (int v = 0; v < tileVectors; v++) columns[v] = loadVector<I32>(right + v * lanes);
#pragma GCC unroll 8
    for (int row = 0; row < Rows; row++) {
      const I32 word = splat<I32>(left[row * stagedRowWords]);
#pragma GCC unroll 4
      for (int v = 0; v < tileVectors; v++) Dots::add(sums[row * tileVectors + v], word, columns[v]);
      keepRowsInOrder();
    }
  }
  storeSums<i32, Rows, tileVectors>(sums, strip.out + firstRow * strip.outStride, strip.outStride, strip.accumulate);
}

}  // namespace tf::TF_ISA
