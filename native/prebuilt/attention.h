// What the two ways of computing attention share. attention.cc describes the launch.
#pragma once

#include "kernels.h"
#include "panel.h"

namespace tf::TF_ISA {

constexpr i64 keysPerBlock = 256;

inline bool fills(Written written) { return written == Written::fillWhereTrue || written == Written::fillWhereFalse; }

template <class T>
Matrix<T> headOf(const Operand& operand, i64 batch, i64 head, i64 position) {
  const i64* strides = operand.strides;
  return {reinterpret_cast<T*>(operand.data) + batch * strides[0] + head * strides[1] + position * strides[2],
          strides[2], strides[3]};
}

}  // namespace tf::TF_ISA
