// Loads, stores and conversions. Nine stored dtypes compute in four vector types: the 16-bit floats as float32, and
// bool and the 8-bit integers as int32. `count` is the number of live lanes, which is `lanes` except in a loop's tail.
#pragma once

#include "isa.h"

namespace tf::TF_ISA {

template <class A, class B>
constexpr bool isSame = false;
template <class A>
constexpr bool isSame<A, A> = true;

template <class V>
constexpr bool isFloat = isSame<V, F32> || isSame<V, F64>;

template <DType>
struct Format;
#define TF_FORMAT(dtype, StoredType, ComputedType) \
  template <>                                      \
  struct Format<DType::dtype> {                    \
    using Stored = StoredType;                     \
    using Element = ComputedType;                  \
  };
TF_FORMAT(float32, float, float)
TF_FORMAT(float64, double, double)
TF_FORMAT(float16, u16, float)
TF_FORMAT(bfloat16, u16, float)
TF_FORMAT(int64, i64, i64)
TF_FORMAT(int32, i32, i32)
TF_FORMAT(int8, i8, i32)
TF_FORMAT(uint8, u8, i32)
TF_FORMAT(boolean, u8, i32)
#undef TF_FORMAT

template <DType D>
using Stored = typename Format<D>::Stored;
template <DType D>
using Element = typename Format<D>::Element;
template <DType D>
using Computed = Vector<Element<D>>;

TF_INLINE i64 smaller(i64 a, i64 b) { return a < b ? a : b; }
TF_INLINE i64 larger(i64 a, i64 b) { return a > b ? a : b; }
TF_INLINE i64 ceilDiv(i64 a, i64 b) { return (a + b - 1) / b; }

// Subtracting zero keeps -0, where adding it would not.
template <class V, class T>
TF_INLINE V splat(T value) {
  return static_cast<decltype(+V{}[0])>(value) - V{};
}

template <class V>
struct __attribute__((packed, may_alias)) Unaligned {
  V value;
};

template <class V>
TF_INLINE V loadVector(const void* from, int count = lanes) {
  V result = {};
  if (count == lanes) {
    result = static_cast<const Unaligned<V>*>(from)->value;
  } else if constexpr (sizeof(V) == sizeof(I32)) {
    result = (V)loadWords(from, count);
  } else {
    __builtin_memcpy(&result, from, count * (sizeof(V) / lanes));
  }
  return result;
}

template <class V>
TF_INLINE void storeVector(void* to, V value, int count = lanes) {
  if (count == lanes) {
    static_cast<Unaligned<V>*>(to)->value = value;
  } else if constexpr (sizeof(V) == sizeof(I32)) {
    storeWords(to, (I32)value, count);
  } else {
    __builtin_memcpy(to, &value, count * (sizeof(V) / lanes));
  }
}

TF_INLINE F32 fromHalfBits(U32 half) {
  const U32 magnitude = half & 0x7fff;
  const U32 normal = (magnitude << 13) + (112u << 23);
  const U32 subnormal = (U32)(__builtin_convertvector((I32)magnitude, F32) * 0x1p-24f);
  const U32 finite = magnitude < 0x400 ? subnormal : normal;
  return (F32)((magnitude >= 0x7c00 ? normal | 0x7f800000 : finite) | (half & 0x8000) << 16);
}

TF_INLINE U32 toHalfBits(F32 value) {
  const U32 magnitude = (U32)value & 0x7fffffff;
  const U32 normal = (magnitude - (112u << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
  // Beside 0.5, a float's last place is worth the smallest half, so the adder does the rounding.
  const U32 subnormal = (U32)((F32)magnitude + 0.5f) - 0x3f000000;
  const U32 finite = magnitude < (113u << 23) ? subnormal : normal;
  const U32 special = magnitude > 0x7f800000 ? splat<U32>(0x7e00) : splat<U32>(0x7c00);
  return (magnitude >= (143u << 23) ? special : finite) | ((U32)value >> 16 & 0x8000);
}

TF_INLINE U32 toBrainBits(F32 value) {
  const U32 bits = (U32)value;
  return value != value ? splat<U32>(0x7fc0) : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

template <DType D>
TF_INLINE Computed<D> widen(Vector<Stored<D>> stored) {
  if constexpr (D == DType::float16) {
    return fromHalfBits(__builtin_convertvector(stored, U32));
  } else if constexpr (D == DType::bfloat16) {
    return (F32)(__builtin_convertvector(stored, U32) << 16);
  } else if constexpr (D == DType::boolean) {
    return (__builtin_convertvector(stored, I32) != 0) & 1;
  } else {
    return __builtin_convertvector(stored, Computed<D>);
  }
}

TF_INLINE Vector<u8> lowBytes(I32 words) {
#if defined(TF_AVX2)
  // GCC takes three times as many instructions.
  Vector<i64, 2> bytes;
  asm("vpshufb %2, %0, %0\n\tvextracti128 $1, %0, %1\n\tvpunpckldq %1, %x0, %1"
      : "+x"(words), "=x"(bytes)
      : "x"(splat<I32>(0x0c080400)));
  return (Vector<u8>)bytes[0];
#else
  return __builtin_convertvector(words, Vector<u8>);
#endif
}

template <DType D>
TF_INLINE Vector<Stored<D>> narrow(Computed<D> value) {
  if constexpr (D == DType::float16) {
    return __builtin_convertvector(toHalfBits(value), Vector<u16>);
  } else if constexpr (D == DType::bfloat16) {
    return __builtin_convertvector(toBrainBits(value), Vector<u16>);
  } else if constexpr (D == DType::boolean) {
    return lowBytes((value != 0) & 1);
  } else if constexpr (sizeof(Stored<D>) == 1) {
    return (Vector<Stored<D>>)lowBytes(value);
  } else {
    return __builtin_convertvector(value, Vector<Stored<D>>);
  }
}

// The value as it would be after a store and a load. Fused loops apply this between ops, to agree with eager.
template <DType D>
TF_INLINE Computed<D> roundTo(Computed<D> value) {
  if constexpr (D == DType::float16) {
    return fromHalfBits(toHalfBits(value));
  } else if constexpr (D == DType::bfloat16) {
    return (F32)(toBrainBits(value) << 16);
  } else if constexpr (D == DType::boolean) {
    return (value != 0) & 1;
  } else if constexpr (D == DType::uint8) {
    return value & 0xff;
  } else if constexpr (D == DType::int8) {
    return ((value & 0xff) ^ 0x80) - 0x80;
  } else {
    return value;
  }
}

template <DType D, class V>
TF_INLINE Computed<D> cast(V value) {
  if constexpr (D == DType::boolean) {
    return __builtin_convertvector(value != 0, I32) & 1;
  } else if constexpr (isFloat<V> && !isFloat<Computed<D>>) {
    // C++ leaves NaN and overflow undefined. They become the lowest integer, as in PyTorch on x86, on every machine.
#if defined(TF_AVX512) || defined(TF_AVX2)
    if constexpr (isSame<V, F32> && D != DType::int64) {
      I32 whole;
      asm("vcvttps2dq %1, %0" : "=v"(whole) : "v"(value));
      return roundTo<D>(whole);
    }
#endif
    const V lowest = splat<V>(D == DType::int64 ? -0x1p63 : -0x1p31);
    return roundTo<D>(__builtin_convertvector(((value > lowest) & (value < -lowest)) ? value : lowest, Computed<D>));
  } else {
    return roundTo<D>(__builtin_convertvector(value, Computed<D>));
  }
}

// A JavaScript number as an operand. Integers wrap, as in PyTorch.
template <DType D>
TF_INLINE Computed<D> fromScalar(double value) {
  if constexpr (D == DType::boolean) {
    return splat<I32>(value != 0);
  } else if constexpr (isFloat<Computed<D>>) {
    return roundTo<D>(splat<Computed<D>>(value));
  } else {
    return roundTo<D>(splat<Computed<D>>(value > -0x1p63 && value < 0x1p63 ? i64(value) : -__INT64_MAX__ - 1));
  }
}

TF_INLINE I64 counting(i64 first) { return __builtin_convertvector(laneNumbers(), I64) + first; }

template <DType D>
TF_INLINE Computed<D> load(const Stored<D>* from, int count = lanes) {
#if (defined(TF_AVX512) || defined(TF_AVX2)) && !defined(TF_SANITIZE)
  // GCC widens bytes one lane at a time.
  if constexpr (sizeof *from == 1) {
    if (count == lanes) {
      const auto& bytes = *reinterpret_cast<const Unaligned<Vector<u8>>*>(from);
      I32 wide;
      if constexpr (D == DType::int8) asm("vpmovsxbd %1, %0" : "=v"(wide) : "m"(bytes));
      if constexpr (D != DType::int8) asm("vpmovzxbd %1, %0" : "=v"(wide) : "m"(bytes));
      return D == DType::boolean ? (wide != 0) & 1 : wide;
    }
  }
#endif
  return widen<D>(loadVector<Vector<Stored<D>>>(from, count));
}

template <DType D>
TF_INLINE void store(Stored<D>* to, Computed<D> value, int count = lanes) {
  storeVector(to, narrow<D>(value), count);
}

template <DType D>
TF_INLINE Computed<D> loadSplat(const Stored<D>* from) {
  if constexpr (D == DType::float16 || D == DType::bfloat16 || D == DType::boolean) {
    return widen<D>(*from - Vector<Stored<D>>{});
  } else {
    return splat<Computed<D>>(*from);
  }
}

template <class V, class ValueOf>
TF_INLINE V fromLanes(int count, ValueOf valueOf) {
  V result = {};
  for (int lane = 0; lane < count; lane++) result[lane] = valueOf(lane);
  return result;
}

template <DType D, class IndexOf>
TF_INLINE Computed<D> loadLanes(const Stored<D>* from, int count, IndexOf indexOf) {
  return widen<D>(fromLanes<Vector<Stored<D>>>(count, [&](int lane) TF_LAMBDA { return from[indexOf(lane)]; }));
}

template <DType D, class IndexOf>
TF_INLINE void storeLanes(Stored<D>* to, Computed<D> value, int count, IndexOf indexOf) {
  const Vector<Stored<D>> stored = narrow<D>(value);
  for (int lane = 0; lane < count; lane++) to[indexOf(lane)] = stored[lane];
}

}  // namespace tf::TF_ISA
