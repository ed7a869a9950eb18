// uint8 left[..., rows, depth] times int8 right[..., depth, columns], summed in int32. The launch is that of matmul.cc,
// with one right operand, plain or packed.
#pragma once

#include "common.h"

namespace tf::TF_ISA {

inline bool isIntegerProduct(const Call& call) {
  return call.operandCount > 0 && call.operands[0].dtype == DType::uint8;
}

void integerCore(const Call& call, Epilogue epilogue);

// With no epilogue: the last operand is the output.
void storeIntegerProduct(const Call& call);

}  // namespace tf::TF_ISA
