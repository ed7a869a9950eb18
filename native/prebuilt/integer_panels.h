// The packed forms of 8-bit and 4-bit weights. A panel has a 32-bit word for each of its columns in each row. A word
// holds four consecutive 8-bit weights, or eight 4-bit ones, the first four of them in the low halves of its bytes.
#pragma once

#include "arguments.h"
#include "integer_dots.h"
#include "panel.h"
#include "quads.h"

namespace tf::TF_ISA {

constexpr i64 integerWidth = panelWidth<i32>;
constexpr int blockWords = blockLength / 4;

// An 8-bit panel starts with this.
struct PanelFacts {
  i32 sums[integerWidth];
  // Of any half of a block in each column. It is kept only where `ShortDots` may read it.
  i32 largestSquaredLength[integerWidth];
};

template <int Bits>
struct PanelLayout {
  static constexpr i64 factBytes = Bits == 4 ? 0 : sizeof(PanelFacts);
  // A block of one column, and of a panel.
  static constexpr i64 plainBytes = blockLength * Bits / 8, blockBytes = plainBytes * integerWidth;

  static i64 bytesFor(i64 blocks) { return factBytes + blocks * blockBytes; }
};

template <int Bits>
constexpr DType plainDType = Bits == 4 ? DType::uint8 : DType::int8;

// What each four bits stand for, as a packed 8-bit weight, once for each quad of a vector.
class NibbleTable {
 public:
  // With no values, they run evenly from -8 to 7.
  explicit NibbleTable(List<i64> values) {
    for (int at = 0; at < 4 * lanes; at++)
      bytes_[at] = u8((values.count > 0 ? values[at % 16] : at % 16 - 8) + packedByteOffset);
  }

  // Larger values could make half a block too long for `ShortDots`.
  static bool takes(List<i64> values) {
    for (const i64 value : values) {
      if (value < -45 || value > 45) return false;
    }
    return values.count == 0 || values.count == 16;
  }

  TF_INLINE I32 lookUp(U32 nibbles) const {
    Bytes result = {};
#if defined(TF_AVX512) || defined(TF_AVX2)
    asm("vpshufb %2, %1, %0" : "=v"(result) : "v"(bytes_), "v"(nibbles));
#elif defined(TF_NEON)
    asm("tbl %0.16b, {%1.16b}, %2.16b" : "=w"(result) : "w"(bytes_), "w"(nibbles));
#else
    for (int at = 0; at < 4 * lanes; at++) result[at] = bytes_[((Bytes)nibbles)[at]];
#endif
    return (I32)result;
  }

 private:
  Bytes bytes_;
};

// `bytes` are those of one plain column.
template <int Bits>
bool isPackedAs(const Operand& packed, i64 bytes, i64 columns) {
  using Layout = PanelLayout<Bits>;
  return packed.rank == 2 && packed.dtype == plainDType<Bits> && isContiguous(packed) && columns >= 0 &&
         bytes <= packed.shape[1] && packed.shape[0] == ceilDiv(columns, integerWidth) &&
         packed.shape[1] == Layout::bytesFor(ceilDiv(bytes, Layout::plainBytes));
}

template <class Words>
TF_INLINE Words swapBits(Words words, int distance, u32 lower) {
  const Words differing = (words ^ words >> distance) & lower;
  return words ^ differing ^ differing << distance;
}

template <int Bits>
TF_INLINE U32 packWords(U32 plain) {
  if constexpr (Bits == 4) return swapBits(swapBits(plain, 8, 0x0000ff00), 4, 0x00f000f0);
  return plain ^ (U32)repeatByte(packedByteOffset);
}

template <int Bits>
TF_INLINE u32 unpackWord(u32 packed) {
  if constexpr (Bits == 4) return swapBits(swapBits(packed, 4, 0x00f000f0), 8, 0x0000ff00);
  return packed ^ packedByteOffset * 0x01010101u;
}

TF_INLINE U32 loadUnsignedBytes(const char* from) {
#if (defined(TF_AVX512) || defined(TF_AVX2)) && !defined(TF_SANITIZE)
  U32 wide;
  asm("vpmovzxbd %1, %0" : "=v"(wide) : "m"(*reinterpret_cast<const Unaligned<Vector<u8>>*>(from)));
  return wide;
#else
  return (U32)load<DType::uint8>(reinterpret_cast<const u8*>(from));
#endif
}

// The words of a block of a vector of columns. What lies outside of `bytes` and `columns` is zero.
template <int Words>
TF_INLINE void loadPlainBlock(Matrix<const char> from, i64 bytes, i64 columns, I32* words) {
  const bool isWhole = bytes >= 4 * Words && columns >= lanes;
  if (isWhole && from.rowStride == 1)
    return loadAcross<Words>([&](int lane) TF_LAMBDA { return &from.at(0, lane); }, words);
  if (isWhole && from.columnStride == 1) {
    for (int word = 0; word < Words; word++) {
      const auto byte = [&](int at) TF_LAMBDA { return loadUnsignedBytes(&from.at(4 * word + at, 0)) << 8 * at; };
      words[word] = (I32)(byte(0) | byte(1) | byte(2) | byte(3));
    }
    return;
  }
  char copy[Words][lanes][4] = {};
  for (i64 column = 0; column < smaller(columns, lanes); column++) {
    for (i64 at = 0; at < smaller(bytes, 4 * Words); at++) copy[at / 4][column][at % 4] = from.at(at, column);
  }
  __builtin_memcpy(words, copy, sizeof copy);
}

TF_INLINE void noteFacts(const I32* words, I32& sums, I32& largest) {
  Shorts total = {};
  U32 first = {}, second = {};
#pragma GCC unroll 8
  for (int word = 0; word < blockWords; word++) {
    const Shorts even = evenBytes(words[word]), odd = oddBytes(words[word]);
    total += even + odd;
    if constexpr (!BasicDots::isBounded) continue;
    const U32 squares = (U32)((UnsignedShorts)(even * even) + (UnsignedShorts)(odd * odd));
    first += squares & 0xffff, second += squares >> 16;
  }
  sums += addHalves(total);
  const I32 longer = (I32)(first > second ? first : second);
  largest = longer > largest ? longer : largest;
}

// `from` is [bytes, columns].
template <int Bits>
void packIntegerPanel(Matrix<const char> from, i64 bytes, i64 columns, char* panel) {
  using Layout = PanelLayout<Bits>;
  constexpr int words = Layout::plainBytes / 4;
  for (i64 column = 0; column < integerWidth; column += lanes) {
    i32* to = reinterpret_cast<i32*>(panel + Layout::factBytes) + column;
    I32 sums = {}, largest = {};
    for (i64 at = 0; at < bytes; at += Layout::plainBytes) {
      I32 block[words];
      const char* corner = column < columns ? &from.at(at, column) : nullptr;
      loadPlainBlock<words>({corner, from.rowStride, from.columnStride}, bytes - at, columns - column, block);
      if constexpr (Bits == 8) noteFacts(block, sums, largest);
#pragma GCC unroll 8
      for (int word = 0; word < words; word++, to += integerWidth) storeVector(to, packWords<Bits>((U32)block[word]));
    }
    if constexpr (Bits == 4) continue;
    storeVector(reinterpret_cast<PanelFacts*>(panel)->sums + column, sums);
    storeVector(reinterpret_cast<PanelFacts*>(panel)->largestSquaredLength + column, largest);
  }
}

template <int Bits>
void unpackIntegerPanel(const char* panel, i64 bytes, i64 columns, Matrix<char> to) {
  const auto* words = reinterpret_cast<const Unaligned<u32>*>(panel + PanelLayout<Bits>::factBytes);
  for (i64 column = 0; column < columns; column++) {
    for (i64 at = 0; at < bytes; at += 4) {
      u32 word = unpackWord<Bits>(words[at / 4 * integerWidth + column].value);
      for (i64 byte = at; byte < smaller(at + 4, bytes); byte++, word >>= 8) to.at(byte, column) = char(word);
    }
  }
}

}  // namespace tf::TF_ISA
