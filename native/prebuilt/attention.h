// What the two ways of computing attention share. attention.cc describes the launch.
#pragma once

#include "panel.h"

namespace tf::TF_ISA {

constexpr i64 keysPerBlock = 256;

// In the order of `writtenForms` in lib/backend/attention-launch.ts.
enum class Written { add, fillWhereTrue, fillWhereFalse, no };

inline Written writtenForm(const Call& call) { return call.sizeCount > 2 ? Written(call.sizes[2]) : Written::no; }

inline bool fills(Written written) { return written == Written::fillWhereTrue || written == Written::fillWhereFalse; }

inline bool hasBiasAfterMask(const Call& call) { return call.operandCount == 6; }

template <class T>
Matrix<T> headOf(const Operand& operand, i64 batch, i64 head, i64 position) {
  const i64* strides = operand.strides;
  return {reinterpret_cast<T*>(operand.data) + batch * strides[0] + head * strides[1] + position * strides[2],
          strides[2], strides[3]};
}

}  // namespace tf::TF_ISA
