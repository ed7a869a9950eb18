// Eager pointwise ops on any strides and dtype. One driver stages blocks in the compute type, so that an op is compiled
// for four types and one layout.
#include "kernels.h"

namespace tf::TF_ISA {

// The composites that have a kernel. lib/ops/activations.ts is their definition.
namespace op {
template <class V>
TF_INLINE V sigmoid(V x) {
  return 1 / (1 + op::exp(-x));
}
template <class V>
TF_INLINE V gelu(V x) {
  return x * splat<V>(0.5) * (1 + op::erf(x * splat<V>(0.70710678118654752)));
}
}  // namespace op

namespace {

constexpr int maxOperands = 4;
constexpr i64 blockLength = 512;

// `blocks` holds the inputs, then the output.
using BlockOp = void (*)(const Call&, char* const* blocks, i64 length);

void readBlock(DType dtype, const char* from, i64 stride, char* block, i64 length) {
  withDType(dtype, [&](auto tag) {
    constexpr DType D = decltype(tag)::dtype;
    const auto* source = reinterpret_cast<const Stored<D>*>(from);
    auto* target = reinterpret_cast<Element<D>*>(block);
    if (stride == 0) {
      const Computed<D> value = loadSplat<D>(source);
      for (i64 at = 0; at < length; at += lanes) storeVector(target + at, value);
      return;
    }
    forVectors(0, length, [&](i64 at, int count) TF_LAMBDA {
      const auto indexOf = [&](int lane) { return (at + lane) * stride; };
      storeVector(target + at, stride == 1 ? load<D>(source + at, count) : loadLanes<D>(source, count, indexOf));
    });
  });
}

void writeBlock(DType dtype, const char* block, char* to, i64 stride, i64 length) {
  withDType(dtype, [&](auto tag) {
    constexpr DType D = decltype(tag)::dtype;
    const auto* source = reinterpret_cast<const Element<D>*>(block);
    auto* target = reinterpret_cast<Stored<D>*>(to);
    forVectors(0, length, [&](i64 at, int count) TF_LAMBDA {
      const auto value = loadVector<Computed<D>>(source + at, count);
      if (stride == 1) return store<D>(target + at, value, count);
      storeLanes<D>(target, value, count, [&](int lane) { return (at + lane) * stride; });
    });
  });
}

// The operands, with dimensions merged wherever all of them allow it, so that rows are long.
struct Merged {
  i64 shape[maxRank + 1] = {1};
  i64 strides[maxOperands][maxRank + 1] = {};
  Operand operands[maxOperands];
  int rank = 1;

  explicit Merged(const PointwiseArguments& args) {
    const int count = args.inputs.count + 1;
    for (int i = 0; i < count; i++) operands[i] = i < args.inputs.count ? args.inputs[i] : args.output;
    const Operand& first = args.output;
    for (int dim = 0; dim < first.rank; dim++) {
      if (first.shape[dim] == 1) continue;
      bool merges = true;
      for (int i = 0; i < count; i++) {
        merges &= strides[i][rank - 1] == operands[i].strides[dim] * first.shape[dim];
      }
      if (!merges && shape[rank - 1] != 1) shape[rank++] = 1;
      shape[rank - 1] *= first.shape[dim];
      for (int i = 0; i < count; i++) strides[i][rank - 1] = operands[i].strides[dim];
    }
    for (int i = 0; i < count; i++) operands[i] = {operands[i].data, operands[i].dtype, rank, shape, strides[i]};
  }
};

void runBlocks(const Call& call, const PointwiseArguments& args, BlockOp blockOp) {
  for (const Operand& input : args.inputs) TF_REQUIRE(sameShape(input, args.output));
  const Merged merged(args);
  const int last = merged.rank - 1, output = args.inputs.count;
  const i64 rows = countOf(merged.operands[0], last);
  parallelGrid(call, rows, merged.shape[last], 2, [&](i64 firstRow, i64 endRow, i64 begin, i64 end) {
    alignas(64) char staged[maxOperands][blockLength * 8];
    const char* splatted[maxOperands] = {};
    for (i64 row = firstRow; row < endRow; row++) {
      i64 rowOffsets[maxOperands];
      for (int i = 0; i <= output; i++) rowOffsets[i] = offsetOf(merged.operands[i], last, row);
      for (i64 at = begin; at < end; at += blockLength) {
        const i64 length = smaller(blockLength, end - at);
        char* blocks[maxOperands];
        char* address = nullptr;
        for (int i = 0; i <= output; i++) {
          const Operand& operand = merged.operands[i];
          const i64 stride = operand.strides[last];
          address = operand.data + (rowOffsets[i] + at * stride) * bytesOf(operand);
          blocks[i] = stride == 1 && operand.dtype == computeDType(operand.dtype) ? address : staged[i];
          if (i == output || blocks[i] == address || splatted[i] == address) continue;
          readBlock(operand.dtype, address, stride, staged[i], length);
          if (stride == 0) splatted[i] = address;
        }
        blockOp(call, blocks, length);
        const Operand& result = merged.operands[output];
        if (blocks[output] != address) writeBlock(result.dtype, blocks[output], address, result.strides[last], length);
      }
    }
  });
}

template <class V>
TF_INLINE V loadAt(const char* block, i64 at, int count) {
  return loadVector<V>(block + at * (sizeof(V) / lanes), count);
}

template <class Op, int Inputs, class V>
TF_INLINE auto applyAt(const Call& call, const char* const* in, i64 at, int count) {
  const V first = loadAt<V>(in[0], at, count);
  if constexpr (Inputs == 1) {
    return Op::apply(call, count, first);
  } else if constexpr (Inputs == 2) {
    return Op::apply(call, count, first, loadAt<V>(in[1], at, count));
  } else {
    return Op::apply(call, count, first, loadAt<V>(in[1], at, count), loadAt<I32>(in[2], at, count));
  }
}

template <class Op, int Inputs, class V>
void applyToBlock(const Call& call, char* const* blocks, i64 length) {
  const char* in[Inputs];
  for (int i = 0; i < Inputs; i++) in[i] = blocks[i];
  char* const out = blocks[Inputs];
  forVectors(0, length, [&](i64 at, int count) TF_LAMBDA {
    const auto result = applyAt<Op, Inputs, V>(call, in, at, count);
    storeVector(out + at * (sizeof result / lanes), result, count);
  });
}

enum class Types { Any, Number, Float, Integer };

template <class Op, int Inputs, DType D>
void runAs(const Call& call, const PointwiseArguments& args) {
  using Result = decltype(applyAt<Op, Inputs, Computed<D>>(call, nullptr, 0, 0));
  TF_REQUIRE(elementBytes[int(computeDType(args.output.dtype))] * lanes == sizeof(Result));
  runBlocks(call, args, applyToBlock<Op, Inputs, Computed<D>>);
}

template <class Op, int Inputs, Types types>
void runPointwise(const Call& call, const PointwiseArguments& args) {
  TF_REQUIRE(args.inputs.count == Inputs);
  const DType dtype = computeDType(args.inputs[0].dtype);
  TF_REQUIRE(Inputs < 2 || computeDType(args.inputs[1].dtype) == dtype);
  TF_REQUIRE(Inputs < 3 || args.inputs[2].dtype == DType::boolean);
  if constexpr (types != Types::Integer) {
    if (dtype == DType::float32) return runAs<Op, Inputs, DType::float32>(call, args);
    if (dtype == DType::float64) return runAs<Op, Inputs, DType::float64>(call, args);
  }
  if constexpr (types != Types::Float) {
    if (dtype == DType::int32) return runAs<Op, Inputs, DType::int32>(call, args);
    if (dtype == DType::int64) return runAs<Op, Inputs, DType::int64>(call, args);
  }
  TF_REQUIRE(!"a dtype that the op takes");
}

template <DType D>
struct CastOp {
  template <class V>
  static TF_INLINE Computed<D> apply(const Call&, int, V value) {
    return cast<D>(value);
  }
};

#define TF_CALL_plain(name) op::name(values...)
#define TF_CALL_checked(name) op::name(call, count, values...)
#define TF_DEFINE_OP(name, inputs, types, style)                                                              \
  struct name##Op {                                                                                           \
    template <class... V>                                                                                     \
    static TF_INLINE auto apply([[maybe_unused]] const Call& call, [[maybe_unused]] int count, V... values) { \
      return TF_CALL_##style(name);                                                                           \
    }                                                                                                         \
  };
TF_POINTWISE_KERNELS(TF_DEFINE_OP)

}  // namespace

#define TF_DEFINE_KERNEL(name, inputs, types, style)                    \
  void kernel::name(const Call& call, const PointwiseArguments& args) { \
    runPointwise<name##Op, inputs, Types::types>(call, args);           \
  }
TF_POINTWISE_KERNELS(TF_DEFINE_KERNEL)

// Also the copy between layouts.
void kernel::cast(const Call& call, const CastArguments& args) {
  const PointwiseArguments unary = {{&args.input, 1}, args.output};
  const DType target = args.output.dtype;
  if (target == DType::boolean) return runPointwise<CastOp<DType::boolean>, 1, Types::Any>(call, unary);
  // The store narrows to the rest.
  switch (computeDType(target)) {
    case DType::float32:
      return runPointwise<CastOp<DType::float32>, 1, Types::Any>(call, unary);
    case DType::float64:
      return runPointwise<CastOp<DType::float64>, 1, Types::Any>(call, unary);
    case DType::int32:
      return runPointwise<CastOp<DType::int32>, 1, Types::Any>(call, unary);
    default:
      return runPointwise<CastOp<DType::int64>, 1, Types::Any>(call, unary);
  }
}

}  // namespace tf::TF_ISA
