// The few operations that vector extensions cannot spell well. Everything else is the same on every instruction set.
// TF_ISA names a namespace, so that the linker never hands one instruction set's code to another.
#pragma once

#include "abi.h"

#define TF_INLINE inline __attribute__((always_inline))
#define TF_LAMBDA __attribute__((always_inline))

namespace tf::TF_ISA {

#if defined(TF_AVX512)
constexpr int lanes = 16;
#elif defined(TF_AVX2)
constexpr int lanes = 8;
#else
constexpr int lanes = 4;
#endif

template <class T, int Count>
struct VectorType {
  typedef T type __attribute__((vector_size(sizeof(T) * Count)));
};

// Vectors of every element type have the same number of lanes, so that one loop can mix them.
template <class T, int Count = lanes>
using Vector = typename VectorType<T, Count>::type;

using F32 = Vector<float>;
using F64 = Vector<double>;
using I32 = Vector<i32>;
using U32 = Vector<u32>;
using I64 = Vector<i64>;

// As many doubles as fill one register.
using RegisterF64 = Vector<double, lanes / 2>;

TF_INLINE I32 laneNumbers() {
  constexpr i32 numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  I32 result;
  __builtin_memcpy(&result, numbers, sizeof result);
  return result;
}

// Contraction is off, so that fused loops round as the separate ops do. Tuned code asks for it here.
#if defined(__clang__)
template <class V>
TF_INLINE V multiplyAdd(V a, V b, V c) {
#pragma clang fp contract(fast)
  return a * b + c;
}
#elif defined(TF_AVX512)
constexpr int currentRounding = 4;
TF_INLINE F32 multiplyAdd(F32 a, F32 b, F32 c) {
  return __builtin_ia32_vfmaddps512_mask(a, b, c, u16(0xffff), currentRounding);
}
TF_INLINE RegisterF64 multiplyAdd(RegisterF64 a, RegisterF64 b, RegisterF64 c) {
  return __builtin_ia32_vfmaddpd512_mask(a, b, c, u8(0xff), currentRounding);
}
#elif defined(TF_AVX2)
TF_INLINE F32 multiplyAdd(F32 a, F32 b, F32 c) { return __builtin_ia32_vfmaddps256(a, b, c); }
TF_INLINE RegisterF64 multiplyAdd(RegisterF64 a, RegisterF64 b, RegisterF64 c) {
  return __builtin_ia32_vfmaddpd256(a, b, c);
}
#elif defined(TF_NEON)
TF_INLINE F32 multiplyAdd(F32 a, F32 b, F32 c) { return __builtin_aarch64_fmav4sf(a, b, c); }
TF_INLINE RegisterF64 multiplyAdd(RegisterF64 a, RegisterF64 b, RegisterF64 c) {
  return __builtin_aarch64_fmav2df(a, b, c);
}
#else
template <class V>
TF_INLINE V multiplyAdd(V a, V b, V c) {
  return a * b + c;
}
#endif

// The builtins for these differ between compilers, and the intrinsics headers take a second to parse.
TF_INLINE F32 squareRoot(F32 x) {
  F32 result;
#if defined(TF_AVX512) || defined(TF_AVX2)
  asm("vsqrtps %1, %0" : "=v"(result) : "v"(x));
#elif defined(TF_NEON)
  asm("fsqrt %0.4s, %1.4s" : "=w"(result) : "w"(x));
#else
  for (int lane = 0; lane < lanes; lane++) result[lane] = __builtin_sqrtf(x[lane]);
#endif
  return result;
}

// The first `count` 32-bit words at `from`, then zeros. Touches no memory past them.
TF_INLINE I32 loadWords(const void* from, int count) {
  I32 result = {};
#if defined(TF_AVX512) && !defined(TF_SANITIZE)
  asm volatile("vmovups (%1), %0%{%2%}%{z%}" : "=v"(result) : "r"(from), "Yk"(u16((1u << count) - 1)) : "memory");
#elif defined(TF_AVX2) && !defined(TF_SANITIZE)
  const I32 mask = laneNumbers() < count;
  asm volatile("vmaskmovps (%1), %2, %0" : "=x"(result) : "r"(from), "x"(mask) : "memory");
#else
  __builtin_memcpy(&result, from, count * 4);
#endif
  return result;
}

TF_INLINE void storeWords(void* to, I32 words, int count) {
#if defined(TF_AVX512) && !defined(TF_SANITIZE)
  asm volatile("vmovups %1, (%0)%{%2%}" : : "r"(to), "v"(words), "Yk"(u16((1u << count) - 1)) : "memory");
#else
  // AVX2's masked store is microcoded on AMD, and slower than this.
  __builtin_memcpy(to, &words, count * 4);
#endif
}

}  // namespace tf::TF_ISA
