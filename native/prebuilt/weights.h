// Loads a vector of weights as float32, whatever they are stored in. GCC makes many instructions of the plain
// conversions, and a product with few rows has time for only one or two.
#pragma once

#include "common.h"

namespace tf::TF_ISA {

// Whether a right operand of this type can stand beside a float32 left one.
inline bool widensToFloat(DType dtype) { return computeDType(dtype) == DType::float32 || dtype == DType::int8; }

// As withDType, for those types alone.
template <class Body>
TF_INLINE void withWeightDType(DType dtype, Body body) {
  if (dtype == DType::float16) return body(DTypeTag<DType::float16>{});
  if (dtype == DType::bfloat16) return body(DTypeTag<DType::bfloat16>{});
  if (dtype == DType::int8) return body(DTypeTag<DType::int8>{});
  body(DTypeTag<DType::float32>{});
}

template <DType D>
TF_INLINE F32 loadSomeWeights(const Stored<D>* from, int count) {
  return __builtin_convertvector(load<D>(from, count), F32);
}

template <DType D>
TF_INLINE F32 loadWeights(const Stored<D>* from) {
  [[maybe_unused]] Computed<D> wide;
#if (defined(TF_AVX512) || defined(TF_AVX2)) && !defined(TF_SANITIZE)
  if constexpr (D != DType::float32) {
    const auto& stored = *reinterpret_cast<const Unaligned<Vector<Stored<D>>>*>(from);
    // Every processor with AVX2 and FMA has F16C too.
    if constexpr (D == DType::float16) asm("vcvtph2ps %1, %0" : "=v"(wide) : "m"(stored));
    if constexpr (D == DType::bfloat16) asm("vpmovzxwd %1, %0\n\tvpslld $16, %0, %0" : "=v"(wide) : "m"(stored));
    if constexpr (D == DType::int8) asm("vpmovsxbd %1, %0" : "=v"(wide) : "m"(stored));
    return __builtin_convertvector(wide, F32);
  }
#elif defined(TF_NEON)
  if constexpr (D == DType::int8) {
    const float bytes = reinterpret_cast<const Unaligned<float>*>(from)->value;
    asm("sxtl %0.8h, %1.8b\n\tsxtl %0.4s, %0.4h" : "=w"(wide) : "w"(bytes));
    return __builtin_convertvector(wide, F32);
  } else if constexpr (D != DType::float32) {
    const Vector<u16> halves = loadVector<Vector<u16>>(from);
    if constexpr (D == DType::float16) asm("fcvtl %0.4s, %1.4h" : "=w"(wide) : "w"(halves));
    if constexpr (D == DType::bfloat16) asm("shll %0.4s, %1.4h, #16" : "=w"(wide) : "w"(halves));
    return wide;
  }
#endif
  return loadSomeWeights<D>(from, lanes);
}

// The address is an integer, because it may lie past the end of the buffer.
template <int CacheLevel = 1>
TF_INLINE void prefetchPast(const void* from, i64 bytes) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<u64>(from) + bytes), 0, 4 - CacheLevel);
}

}  // namespace tf::TF_ISA
