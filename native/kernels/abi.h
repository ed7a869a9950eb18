// What the runtime and a kernel agree on. Plain data only: code for several instruction sets includes this file, and
// the linker would keep one copy of an inline function for all of them.
#pragma once

#include "constants.h"

namespace tf {

using i8 = __INT8_TYPE__;
using u8 = __UINT8_TYPE__;
using u16 = __UINT16_TYPE__;
using i32 = __INT32_TYPE__;
using u32 = __UINT32_TYPE__;
using i64 = __INT64_TYPE__;
using u64 = __UINT64_TYPE__;

// Each compute thread owns this much scratch memory, aligned to a cache line. Kernels block their work to fit.
constexpr i64 scratchBytes = 1 << 20;

// A strided view. The runtime has checked that every element lies inside its buffer.
struct Operand {
  char* data;
  DType dtype;
  int rank;
  const i64* shape;
  const i64* strides;
};

// Finished products, still in cache: `values` holds the element at (firstRow, firstColumn).
struct ProductBlock {
  const void* values;
  i64 stride;
  i64 firstRow, endRow;
  i64 firstColumn, endColumn;
};

// What attention hands to its epilogue: `values` holds a row of scores for each query, to be replaced. If `masks` is
// set, it is to be filled with an int32 for each instead, which is 0 where the key is hidden. Columns come in whole
// vectors.
struct ScoreBlock : ProductBlock {
  bool masks;
  i32 batch;
  // Of each row.
  const i32 *heads, *queries;
  // Of each score. The rows are `keyStride` apart.
  const i32* keys;
  i64 keyStride;
  char* scratch;
};

struct Call;
struct Run;
using Kernel = void (*)(const Call&);
using Task = void (*)(const void* context, i64 index, char* scratch);
using Epilogue = void (*)(const Call&, const ProductBlock&);
using CoreRunner = void (*)(const Call&, Core, Epilogue);

struct Call {
  const Operand* operands;
  const i64* sizes;
  const double* scalars;
  int operandCount, sizeCount, scalarCount;
  int threads;
  // Returns when every task has finished. A single task runs in place, and only then may it call this again.
  void (*parallelFor)(const Call&, i64 tasks, Task, const void* context);
  // Kernels never throw or trap: they report here and carry on. The first report of a run is kept.
  void (*fail)(const Call&, Fault, i64 value, i64 limit);
  CoreRunner runCore;
  Run* run;
};

struct NamedKernel {
  const char* name;
  Kernel kernel;
};

// The prebuilt kernels of one instruction set.
struct KernelSet {
  const NamedKernel* kernels;
  int count;
  CoreRunner runCore;
  int panelWidth;
};

}  // namespace tf
