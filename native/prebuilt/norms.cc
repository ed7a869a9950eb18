// Eager softmax and norms over the rows of a contiguous float32 matrix. lib/ops/norms.ts is their definition.
#include "kernels.h"

namespace tf::TF_ISA {
namespace {

bool isFloatArray(const Operand& operand, int rank) {
  return operand.rank == rank && operand.dtype == DType::float32 && isContiguous(operand);
}

template <class Reduction, class ValuesAt>
TF_INLINE F32 totalOf(const Call& call, i64 length, ValuesAt valuesAt) {
  using Totals = Total<Reduction, F32>;
  const auto partial = [=](i64 begin, i64 end) {
    Totals part;
    forVectors(begin, end, [&](i64 at, int count) TF_LAMBDA { part.add(valuesAt(at, count), count); });
    return part;
  };
  return reduceRow<Totals>(call, length, partial).acrossLanes();
}

template <class ValuesAt>
TF_INLINE void writeRow(const Call& call, float* out, i64 length, ValuesAt valuesAt) {
  forRow(call, length, [=](i64 begin, i64 end) {
    forVectors(begin, end, [&](i64 at, int count) TF_LAMBDA { storeVector(out + at, valuesAt(at, count), count); });
  });
}

// Calls body(in, out, length) for each row of the input and the output.
template <class Body>
void forEachRow(const Call& call, const Operand& input, const Operand& output, Body body) {
  TF_REQUIRE(isFloatArray(input, 2) && isFloatArray(output, 2) && sameShape(input, output));
  const i64 length = input.shape[1];
  parallelRows(call, input.shape[0], length, 8, [&](i64 firstRow, i64 endRow) {
    for (i64 row = firstRow; row < endRow; row++) {
      body(reinterpret_cast<const float*>(input.data) + row * length,
           reinterpret_cast<float*>(output.data) + row * length, length);
    }
  });
}

}  // namespace

void kernel::softmax(const Call& call, const SoftmaxArguments& args) {
  forEachRow(call, args.input, args.output, [&](const float* in, float* out, i64 length) {
    const F32 peak = totalOf<Max>(call, length, [=](i64 at, int count) { return loadVector<F32>(in + at, count); });
    const F32 total = totalOf<Sum>(call, length, [=](i64 at, int count) TF_LAMBDA {
      const F32 weight = op::exp(loadVector<F32>(in + at, count) - peak);
      storeVector(out + at, weight, count);
      return weight;
    });
    writeRow(call, out, length, [=](i64 at, int count) { return loadVector<F32>(out + at, count) / total; });
  });
}

// A centred norm subtracts the mean.
void kernel::norm(const Call& call, const NormArguments& args) {
  const auto fits = [&](const Operand* vector) {
    return !vector || (isFloatArray(*vector, 1) && vector->shape[0] == args.input.shape[1]);
  };
  TF_REQUIRE(args.input.rank == 2 && fits(args.weight) && fits(args.bias));
  const bool centred = args.centred, hasWeight = args.weight, hasBias = args.bias;
  const auto* weight = hasWeight ? reinterpret_cast<const float*>(args.weight->data) : nullptr;
  const auto* bias = hasBias ? reinterpret_cast<const float*>(args.bias->data) : nullptr;

  forEachRow(call, args.input, args.output, [&](const float* in, float* out, i64 length) {
    const auto valuesAt = [=](i64 at, int count) TF_LAMBDA { return loadVector<F32>(in + at, count); };
    const F32 mean = centred ? totalOf<Sum>(call, length, valuesAt) / float(length) : F32{};
    const F32 squares = totalOf<Sum>(call, length, [=](i64 at, int count) TF_LAMBDA {
      const F32 deviation = valuesAt(at, count) - mean;
      return deviation * deviation;
    });
    const F32 scale = 1.0f / squareRoot(squares / float(length) + float(args.eps));
    writeRow(call, out, length, [=](i64 at, int count) TF_LAMBDA {
      F32 value = (valuesAt(at, count) - mean) * scale;
      if (hasWeight) value *= loadVector<F32>(weight + at, count);
      return hasBias ? value + loadVector<F32>(bias + at, count) : value;
    });
  });
}

}  // namespace tf::TF_ISA
