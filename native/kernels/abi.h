// What the runtime and a kernel agree on. Plain data only: code for several instruction sets includes this file, and
// the linker would keep one copy of an inline function for all of them.
#pragma once

namespace tf {

using i8 = __INT8_TYPE__;
using u8 = __UINT8_TYPE__;
using u16 = __UINT16_TYPE__;
using i32 = __INT32_TYPE__;
using u32 = __UINT32_TYPE__;
using i64 = __INT64_TYPE__;
using u64 = __UINT64_TYPE__;

// In the order of `dtypes` in lib/support/dtype.ts.
enum class DType : i32 { float32, float64, float16, bfloat16, int64, int32, int8, uint8, boolean, count };
constexpr i64 elementBytes[] = {4, 8, 2, 2, 8, 4, 1, 1, 1};

// In the order of `faultKinds` in lib/support/fault.ts.
enum class Fault : i32 {
  none,
  badLaunch,
  outOfMemory,
  divisionByZero,
  embedding,
  indexSelect,
  gather,
  scatter,
  scatterAdd,
  indexAdd,
  oneHot,
  embeddingBag,
  bagOffsets,
  badProbability,
  fewProbabilities,
  count
};

constexpr int maxRank = 32;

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

struct Call;
struct Run;
using Kernel = void (*)(const Call&);
using Task = void (*)(const void* context, i64 index, char* scratch);
using Epilogue = void (*)(const Call&, const ProductBlock&);
using MatmulCore = void (*)(const Call&, Epilogue);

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
  MatmulCore matmul;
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
  MatmulCore matmul;
  int panelWidth;
};

}  // namespace tf
