// Each CPU's way to add several products of an unsigned and a signed byte to a 32-bit lane, exactly. All operands are
// 32-bit words of `levels` consecutive levels of depth.
//
// The instructions are written out, so that one build holds those that only some CPUs of an instruction set have.
#pragma once

#if defined(TF_NEON) && defined(__linux__)
#include <sys/auxv.h>
#endif

#include "common.h"

namespace tf::TF_ISA {

// Two 16-bit integers to a word. x86's vpmaddubsw would take four bytes, but it saturates.
struct PairDots {
  static constexpr int levels = 2, leftOffset = 0;

  static TF_INLINE void add(I32& sums, I32 left, I32 right) {
#if defined(TF_AVX512) || defined(TF_AVX2)
    I32 products;
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sums), "=&v"(products) : "v"(left), "v"(right));
#else
    // A product of two such bytes fits in 16 bits.
    using Halves = Vector<short, 2 * lanes>;
    const I32 products = (I32)((Halves)left * (Halves)right);
#if defined(TF_NEON)
    asm("sadalp %0.4s, %1.8h" : "+w"(sums) : "w"(products));
#else
    sums += ((I32)((U32)products << 16) >> 16) + (products >> 16);
#endif
#endif
  }
};

// Older assemblers do not know the 256-bit form.
#if defined(TF_AVX512) || (defined(TF_AVX2) && (__GNUC__ >= 11 || __clang_major__ >= 12))
#define TF_HAS_QUAD_DOTS

// AVX-512 VNNI, or AVX-VNNI.
struct QuadDots {
  static constexpr int levels = 4, leftOffset = 0;

  static bool isSupported() {
    const auto query = [](u32 subleaf) {
      u32 a = 7, b, c = subleaf, d;
      asm volatile("cpuid" : "+a"(a), "=b"(b), "+c"(c), "=d"(d));
      return Vector<u32, 4>{a, b, c, d};
    };
    const auto features = query(0);
    return lanes == 16 ? features[2] >> 11 & 1 : features[0] >= 1 && query(1)[0] >> 4 & 1;
  }

  static TF_INLINE void add(I32& sums, I32 left, I32 right) {
#if defined(TF_AVX512)
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(left), "v"(right));
#else
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(left), "x"(right));
#endif
  }
};

#elif defined(TF_NEON) && (defined(__ARM_FEATURE_DOTPROD) || defined(__linux__))
#define TF_HAS_QUAD_DOTS

// sdot takes two signed operands, so `leftOffset` is taken off the left one.
struct QuadDots {
  static constexpr int levels = 4, leftOffset = 128;

#if defined(__ARM_FEATURE_DOTPROD)
  static bool isSupported() { return true; }
#define TF_SDOT "sdot"
#else
  static bool isSupported() {
    constexpr unsigned long dotProducts = 1 << 20;
    return getauxval(AT_HWCAP) & dotProducts;
  }
#define TF_SDOT ".arch armv8.2-a+dotprod\n\tsdot"
#endif

  static TF_INLINE void add(I32& sums, I32 left, I32 right) {
    asm(TF_SDOT " %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(left), "w"(right));
  }
};
#endif

}  // namespace tf::TF_ISA
