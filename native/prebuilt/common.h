// What the prebuilt kernels share. Like all code that is built once per instruction set, they use no standard library
// template: its instances would land outside the instruction set's namespace.
#pragma once

#include "../kernels/reduce.h"

// The runtime has checked that each operand lies inside its buffer. A kernel checks that they fit each other.
#define TF_REQUIRE(condition) \
  if (!(condition)) return call.fail(call, Fault::badLaunch, __LINE__, 0)

namespace tf::TF_ISA {

struct Range {
  i64 begin, end;
};

template <DType D>
struct DTypeTag {
  static constexpr DType dtype = D;
};

// Calls body with a tag whose `dtype` is a compile-time constant.
template <class Body>
TF_INLINE void withDType(DType dtype, Body body) {
  switch (dtype) {
    case DType::float16:
      return body(DTypeTag<DType::float16>{});
    case DType::bfloat16:
      return body(DTypeTag<DType::bfloat16>{});
    case DType::float64:
      return body(DTypeTag<DType::float64>{});
    case DType::int64:
      return body(DTypeTag<DType::int64>{});
    case DType::int32:
      return body(DTypeTag<DType::int32>{});
    case DType::int8:
      return body(DTypeTag<DType::int8>{});
    case DType::uint8:
      return body(DTypeTag<DType::uint8>{});
    case DType::boolean:
      return body(DTypeTag<DType::boolean>{});
    default:
      return body(DTypeTag<DType::float32>{});
  }
}

inline DType computeDType(DType dtype) {
  if (dtype == DType::float16 || dtype == DType::bfloat16) return DType::float32;
  return elementBytes[int(dtype)] == 1 ? DType::int32 : dtype;
}

inline i64 bytesOf(const Operand& operand) { return elementBytes[int(operand.dtype)]; }

inline bool isIndex(const Operand& operand) { return operand.dtype == DType::int64 || operand.dtype == DType::int32; }

TF_INLINE i64 indexAt(const Operand& indices, i64 offset) {
  return indices.dtype == DType::int64 ? reinterpret_cast<const i64*>(indices.data)[offset]
                                       : reinterpret_cast<const i32*>(indices.data)[offset];
}

inline i64 countOf(const Operand& operand, int dims) {
  i64 count = 1;
  for (int dim = 0; dim < dims; dim++) count *= operand.shape[dim];
  return count;
}

// Where the index-th combination of the first `dims` dimensions starts, in elements.
inline i64 offsetOf(const Operand& operand, int dims, i64 index) {
  i64 offset = 0;
  for (int dim = dims - 1; dim > 0; dim--) {
    offset += index % operand.shape[dim] * operand.strides[dim];
    index /= operand.shape[dim];
  }
  return dims > 0 ? offset + index * operand.strides[0] : 0;
}

inline bool sameLeadingDims(const Operand& a, const Operand& b, int dims) {
  if (a.rank < dims || b.rank < dims) return false;
  for (int dim = 0; dim < dims; dim++) {
    if (a.shape[dim] != b.shape[dim]) return false;
  }
  return true;
}

inline bool sameShape(const Operand& a, const Operand& b) { return a.rank == b.rank && sameLeadingDims(a, b, a.rank); }

inline bool isDenseAlong(const Operand& operand, int dim) {
  return operand.shape[dim] <= 1 || operand.strides[dim] == 1;
}

inline bool isContiguous(const Operand& operand) {
  i64 stride = 1;
  for (int dim = operand.rank - 1; dim >= 0; stride *= operand.shape[dim--]) {
    if (operand.shape[dim] > 1 && operand.strides[dim] != stride) return false;
  }
  return true;
}

}  // namespace tf::TF_ISA
