// The left operand of an integer product, as its tile reads it: blocks of signed 8-bit levels. They are made `lanes`
// at a time, with a lane for each, so no sum or maximum has to cross lanes.
#pragma once

#include "../kernels/pointwise.h"
#include "integer_panels.h"

namespace tf::TF_ISA {

struct LevelBlock {
  i32 words[blockWords];
  // What the sums start from. It takes the offset of the packed weights out again.
  i32 start;
  union {
    // Of rounded floats.
    float scale;
    // Of bytes: that of the longer half, or more where the block is out of the bounds of `ShortDots`.
    i32 squaredLength;
  };
};

// Rounding adds at most 1 to a pair and 2 to a length, so this leaves the bounds of `ShortDots`, for weights too.
constexpr float maxLevel = 127, maxHalfLength = maxRoundedLength;
constexpr i32 maxShortSum = 32767;
static_assert((maxHalfLength + 2) * (maxHalfLength + 2) <= maxShortSum);

// Where `lanes` blocks come from, and where they go.
struct BlockMoves {
  const char* from[lanes];
  char* to[lanes];
};

template <class Dots>
TF_INLINE void storeBlocks(const BlockMoves& moves, int form, const I32* words, int offset, I32 last) {
  I32 sums = {};
  if (offset != 0) {
#pragma GCC unroll 8
    for (int word = 0; word < blockWords; word++) Dots::add(sums, repeatByte(offset), words[word]);
  }
  const auto blockAt = [&](int lane) TF_LAMBDA { return moves.to[lane] + form * sizeof(LevelBlock); };
  storeAcross<blockWords>(blockAt, words);
  const I32 starts = Dots::negated(sums);
  const I32 ends[2] = {interleaveWithinQuads<0, 1>(starts, last), interleaveWithinQuads<1, 1>(starts, last)};
#pragma GCC unroll 16
  for (int lane = 0; lane < lanes; lane++) {
    const char* end = reinterpret_cast<const char*>(ends + lane / 2 % 2) + 16 * (lane / 4) + 8 * (lane % 2);
    __builtin_memcpy(blockAt(lane) + blockLength, end, 8);
  }
}

TF_INLINE F32 largerOf(F32 a, F32 b) { return a > b ? a : b; }

// Four vectors of values within the levels' range, to the nearest, as the bytes of one.
TF_INLINE I32 roundToBytes(const F32* values, F32 factor) {
#if defined(TF_AVX512) || defined(TF_AVX2)
  I32 whole[4];
#pragma GCC unroll 4
  for (int at = 0; at < 4; at++) asm("vcvtps2dq %1, %0" : "=v"(whole[at]) : "v"(values[at] * factor));
  asm("vpackssdw %1, %0, %0" : "+v"(whole[0]) : "v"(whole[1]));
  asm("vpackssdw %1, %0, %0" : "+v"(whole[2]) : "v"(whole[3]));
  asm("vpacksswb %1, %0, %0" : "+v"(whole[0]) : "v"(whole[2]));
  asm("vpshufb %1, %0, %0" : "+v"(whole[0]) : "v"(0x0c080400 + (laneNumbers() & 3) * 0x01010101));
  return whole[0];
#else
  // Beside this number a float's last place is 1, so the adder does the rounding.
  const auto byte = [&](int at) TF_LAMBDA { return ((U32)(values[at] * factor + 0x1.8p23f) & 0xff) << 8 * at; };
  return (I32)(byte(0) | byte(1) | byte(2) | byte(3));
#endif
}

// Rounds floats as `roundedBlocks` in lib/ops/block-product.ts defines it, and to the same bits on every CPU.
template <class Dots>
struct RoundedFloats {
  using Source = float;
  static constexpr int forms = 1;

  int weightOffset;

  float padding() const { return 0; }

  __attribute__((noinline)) void stage(const BlockMoves& moves) const {
    // Below this a factor would overflow.
    constexpr float leastPeak = 0x1p-110f;
    F32 values[blockLength];
    F32 peak = splat<F32>(leastPeak);
#pragma GCC unroll 8
    for (int at = 0; at < blockLength; at += 4) {
      loadAcross<4>([&](int lane) TF_LAMBDA { return moves.from[lane] + 4 * at; }, reinterpret_cast<I32*>(values + at));
      const auto ofPair = [&](F32 a, F32 b)
                              TF_LAMBDA { return largerOf(largerOf(op::abs(a), op::abs(b)), op::abs(a + b)); };
      peak = largerOf(peak, largerOf(ofPair(values[at], values[at + 1]), ofPair(values[at + 2], values[at + 3])));
    }
    F32 factor = maxLevel / peak, squares[4] = {};
#pragma GCC unroll 32
    for (int at = 0; at < blockLength; at++) {
      const F32 level = values[at] * factor;
      squares[at % 4] += level * level;
    }
    const F32 first = squares[0] + squares[1], second = squares[2] + squares[3];
    const F32 shrunk = maxHalfLength / squareRoot(largerOf(first, second));
    factor = shrunk < 1 ? factor * shrunk : factor;
    I32 words[blockWords];
#pragma GCC unroll 8
    for (int word = 0; word < blockWords; word++) words[word] = roundToBytes(values + 4 * word, factor);
    // The maximums drop a NaN, and the squares keep it.
    storeBlocks<Dots>(moves, 0, words, weightOffset, (I32)(1 / factor + (first + second) * 0));
  }
};

// Takes unsigned bytes as they are, less a centre. Around their zero point most activations are small, and so within
// the bounds of `ShortDots`. For those that are not, two more forms hold the low and the high four bits, which always
// are.
template <class Dots>
struct CentredBytes {
  using Source = u8;
  static constexpr int forms = Dots::isBounded ? 3 : 1;

  int zeroPoint;

  int centre() const { return Dots::isBounded ? zeroPoint : 128; }
  u8 padding() const { return u8(zeroPoint); }

  __attribute__((noinline)) void stage(const BlockMoves& moves) const {
    I32 bytes[blockWords], words[blockWords];
    loadAcross<blockWords>([&](int lane) TF_LAMBDA { return moves.from[lane]; }, bytes);
    const auto centreBits = [&](int shift, u8 mask) TF_LAMBDA {
#pragma GCC unroll 8
      for (int word = 0; word < blockWords; word++)
        words[word] = (I32)(((Bytes)((U32)bytes[word] >> shift) & mask) - u8(centre() >> shift & mask));
    };
    centreBits(0, 0xff);
    if constexpr (Dots::isBounded) {
      storeBlocks<Dots>(moves, 0, words, packedByteOffset, squaredLengths(bytes, words));
      for (int form = 1; form < forms; form++) {
        centreBits(4 * (form - 1), 0xf);
        storeBlocks<Dots>(moves, form, words, packedByteOffset, I32{});
      }
    } else {
      storeBlocks<Dots>(moves, 0, words, packedByteOffset, I32{});
    }
  }

 private:
  TF_INLINE I32 squaredLengths(const I32* bytes, const I32* words) const {
    const Bytes middle = (Bytes)repeatByte(centre());
    Bytes distances = {};
    Shorts largestPair = {};
    I32 squares = {};
#pragma GCC unroll 8
    for (int word = 0; word < blockWords; word++) {
      const Bytes value = (Bytes)bytes[word];
      const Bytes distance = (value > middle ? value : middle) - (value < middle ? value : middle);
      const Shorts pair = (Shorts)Dots::pairProducts(repeatByte(1), words[word]), size = pair < 0 ? -pair : pair;
      distances |= distance;
      largestPair = size > largestPair ? size : largestPair;
      squares = Dots::addSaturating(squares, Dots::pairProducts((I32)distance, (I32)distance));
    }
    const I32 first = squares & 0xffff, second = (I32)((U32)squares >> 16), longer = first > second ? first : second;
    const I32 outOfBounds = (I32)(distances & 0x80) | (I32)(largestPair > 128) | (longer == 0xffff);
    return outOfBounds != 0 ? splat<I32>(__INT32_MAX__) : longer;
  }
};

// Collects blocks until there is one for each lane.
template <class Levels>
class BlockStager {
 public:
  using Source = typename Levels::Source;
  static constexpr i64 blockBytes = Levels::forms * sizeof(LevelBlock);

  explicit BlockStager(const Levels& levels) : levels_(levels) {}

  // The blocks of `count` values, one after the other. The last is filled up with padding.
  TF_INLINE void add(const Source* from, i64 stride, i64 count, char* to) {
    for (i64 at = 0; at < count; at += blockLength, to += blockBytes) {
      const Source* block = from + at * stride;
      if (stride != 1 || count - at < blockLength) block = copyOf(block, stride, smaller(count - at, blockLength));
      moves_.from[waiting_] = reinterpret_cast<const char*>(block);
      moves_.to[waiting_] = to;
      if (++waiting_ == lanes) finish();
    }
  }

  void finish() {
    if (waiting_ == 0) return;
    for (int lane = waiting_; lane < lanes; lane++) moves_.from[lane] = moves_.from[0], moves_.to[lane] = moves_.to[0];
    levels_.stage(moves_);
    waiting_ = 0;
  }

 private:
  const Source* copyOf(const Source* from, i64 stride, i64 count) {
    Source* copy = copies_[waiting_];
    for (i64 at = 0; at < count; at++) copy[at] = from[at * stride];
    for (i64 at = count; at < blockLength; at++) copy[at] = levels_.padding();
    return copy;
  }

  const Levels levels_;
  BlockMoves moves_;
  int waiting_ = 0;
  Source copies_[lanes][blockLength];
};

}  // namespace tf::TF_ISA
