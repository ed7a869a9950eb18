// What every GPU kernel starts from: the dtypes, their conversions and the report of faults. NVRTC compiles these
// headers with no toolkit at hand, so they include nothing of NVIDIA's or the system's.
#pragma once

// Generated loops name all their positions, used or not.
#pragma nv_diag_suppress 177

#include "../../kernels/constants.h"

#define TF_DEVICE __device__ __forceinline__

namespace tf {

using i8 = signed char;
using u8 = unsigned char;
using u16 = unsigned short;
using i32 = int;
using u32 = unsigned;
using i64 = long long;
using u64 = unsigned long long;

constexpr int warpThreads = 32;
constexpr u32 wholeWarp = 0xffffffff;

// It lies in the host's memory, so only a kernel that fails touches it.
struct Faults {
  int kind, unused;
  i64 value, limit;
};

// Kernels never trap: they report here and carry on. The first report of a run is kept.
TF_DEVICE void fail(Faults* faults, Fault fault, i64 value, i64 limit) {
  if (atomicCAS(&faults->kind, 0, int(fault)) != 0) return;
  faults->value = value;
  faults->limit = limit;
}

// A bad index is reported and replaced, so that it never becomes an address.
TF_DEVICE i64 checkedIndex(Faults* faults, Fault fault, i64 index, i64 limit) {
  if (u64(index) < u64(limit)) return index;
  if (wrappingFaults >> int(fault) & 1 && index < 0 && index >= -limit) return index + limit;
  fail(faults, fault, index, limit);
  return 0;
}

template <class A, class B>
constexpr bool isSame = false;
template <class A>
constexpr bool isSame<A, A> = true;
template <class T>
constexpr bool isFloat = isSame<T, float> || isSame<T, double>;

template <DType D>
struct Types;
#define TF_DTYPE(name, InMemory, InRegisters) \
  template <>                                 \
  struct Types<DType::name> {                 \
    using Stored = InMemory;                  \
    using Computed = InRegisters;             \
  };
TF_DTYPE(float32, float, float)
TF_DTYPE(float64, double, double)
TF_DTYPE(float16, u16, float)
TF_DTYPE(bfloat16, u16, float)
TF_DTYPE(int64, i64, i64)
TF_DTYPE(int32, i32, i32)
TF_DTYPE(int8, i8, i32)
TF_DTYPE(uint8, u8, i32)
TF_DTYPE(boolean, u8, i32)
#undef TF_DTYPE

template <DType D>
using Stored = typename Types<D>::Stored;
template <DType D>
using Computed = typename Types<D>::Computed;

TF_DEVICE float infinity() { return __uint_as_float(0x7f800000); }
TF_DEVICE float notANumber() { return __uint_as_float(0x7fc00000); }

template <class A, class B>
TF_DEVICE auto smaller(A a, B b) {
  return b < a ? b : a;
}

template <class A, class B>
TF_DEVICE auto larger(A a, B b) {
  return a < b ? b : a;
}

template <class A, class B>
TF_DEVICE auto ceilDiv(A a, B b) {
  return (a + b - 1) / b;
}

TF_DEVICE i64 firstThread() { return i64(blockIdx.x) * blockDim.x + threadIdx.x; }
TF_DEVICE i64 allThreads() { return i64(gridDim.x) * blockDim.x; }

TF_DEVICE float fromHalf(u16 bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

TF_DEVICE u16 toHalf(float value) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

TF_DEVICE u16 toBfloat16(float value) {
#if __CUDA_ARCH__ >= 800
  u16 bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
#else
  const u32 bits = __float_as_uint(value);
  return u16(value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
#endif
}

template <DType D>
TF_DEVICE Computed<D> widen(Stored<D> stored) {
  if constexpr (D == DType::float16) {
    return fromHalf(stored);
  } else if constexpr (D == DType::bfloat16) {
    return __uint_as_float(u32(stored) << 16);
  } else if constexpr (D == DType::boolean) {
    return stored != 0;
  } else {
    return stored;
  }
}

template <DType D>
TF_DEVICE Stored<D> narrow(Computed<D> value) {
  if constexpr (D == DType::float16) {
    return toHalf(value);
  } else if constexpr (D == DType::bfloat16) {
    return toBfloat16(value);
  } else if constexpr (D == DType::boolean) {
    return value != 0;
  } else {
    return Stored<D>(value);
  }
}

// The value as it would be after a store and a load. Fused loops apply this between ops, to agree with eager.
template <DType D>
TF_DEVICE Computed<D> roundTo(Computed<D> value) {
  return widen<D>(narrow<D>(value));
}

template <DType D, class T>
TF_DEVICE Computed<D> cast(T value) {
  if constexpr (D == DType::boolean) {
    return value != 0;
  } else if constexpr (isFloat<T> && !isFloat<Computed<D>>) {
    // NaN and overflow become the lowest integer, as on the CPU.
    const T lowest = T(D == DType::int64 ? -0x1p63 : -0x1p31);
    return roundTo<D>(Computed<D>(value > lowest && value < -lowest ? value : lowest));
  } else {
    return roundTo<D>(Computed<D>(value));
  }
}

// A JavaScript number as an operand. Integers wrap, as in PyTorch.
template <DType D>
TF_DEVICE Computed<D> fromScalar(double value) {
  if constexpr (D == DType::boolean || isFloat<Computed<D>>) {
    return cast<D>(value);
  } else {
    return cast<D>(cast<DType::int64>(value));
  }
}

}  // namespace tf

using namespace tf;
