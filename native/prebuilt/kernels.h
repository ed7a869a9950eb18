// The prebuilt kernels. lib/backend/eager-rules.ts launches them by these names. Outputs come last among the operands.
#pragma once

#include "common.h"
#include "spatial.h"

// name, the number of inputs, the types that it computes in, how it is called
#define TF_POINTWISE_KERNELS(X)    \
  X(neg, 1, Any, plain)            \
  X(abs, 1, Any, plain)            \
  X(exp, 1, Float, plain)          \
  X(exp2, 1, Float, plain)         \
  X(expm1, 1, Float, plain)        \
  X(log1p, 1, Float, plain)        \
  X(log2, 1, Float, plain)         \
  X(log10, 1, Float, plain)        \
  X(sinh, 1, Float, plain)         \
  X(cosh, 1, Float, plain)         \
  X(tan, 1, Float, plain)          \
  X(log, 1, Float, plain)          \
  X(sqrt, 1, Float, plain)         \
  X(erf, 1, Float, plain)          \
  X(tanh, 1, Float, plain)         \
  X(sin, 1, Float, plain)          \
  X(cos, 1, Float, plain)          \
  X(floor, 1, Float, plain)        \
  X(ceil, 1, Float, plain)         \
  X(round, 1, Float, plain)        \
  X(trunc, 1, Float, plain)        \
  X(sigmoid, 1, Float, plain)      \
  X(gelu, 1, Float, plain)         \
  X(add, 2, Any, plain)            \
  X(sub, 2, Any, plain)            \
  X(mul, 2, Any, plain)            \
  X(div, 2, Float, plain)          \
  X(atan2, 2, Float, plain)        \
  X(pow, 2, Any, plain)            \
  X(maximum, 2, Any, plain)        \
  X(minimum, 2, Any, plain)        \
  X(eq, 2, Any, plain)             \
  X(ne, 2, Any, plain)             \
  X(lt, 2, Any, plain)             \
  X(le, 2, Any, plain)             \
  X(bitwiseAnd, 2, Integer, plain) \
  X(bitwiseOr, 2, Integer, plain)  \
  X(bitwiseXor, 2, Integer, plain) \
  X(fmod, 2, Any, checked)         \
  X(remainder, 2, Any, checked)    \
  X(truncDiv, 2, Any, checked)     \
  X(floorDiv, 2, Any, checked)     \
  X(where, 3, Any, plain)

#define TF_OTHER_KERNELS(X) \
  X(cast)                   \
  X(scalar)                 \
  X(iota)                   \
  X(random)                 \
  X(gather)                 \
  X(scatter)                \
  X(embeddingBags)          \
  X(countNonzero)           \
  X(nonzero)                \
  X(cumsum)                 \
  X(sortedPositions)        \
  X(probabilityTotals)      \
  X(pickCategories)         \
  X(sum)                    \
  X(prod)                   \
  X(max)                    \
  X(min)                    \
  X(softmax)                \
  X(norm)                   \
  X(pack)                   \
  X(unpack)                 \
  X(releasePages)           \
  X(matmul)                 \
  X(attention)              \
  X(packedAttention)        \
  TF_SPATIAL_KERNELS(X)

namespace tf::TF_ISA {

namespace kernel {
#define TF_DECLARE_POINTWISE(name, inputs, types, style) void name(const Call& call);
#define TF_DECLARE(name) void name(const Call& call);
TF_POINTWISE_KERNELS(TF_DECLARE_POINTWISE)
TF_OTHER_KERNELS(TF_DECLARE)
#undef TF_DECLARE
#undef TF_DECLARE_POINTWISE
}  // namespace kernel

void matmulCore(const Call& call, Epilogue epilogue);

}  // namespace tf::TF_ISA
