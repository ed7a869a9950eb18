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

// Calls body(in, out, length) for each row of the first and the last operand.
template <class Body>
void forEachRow(const Call& call, Body body) {
  const Operand &input = call.operands[0], &output = call.operands[call.operandCount - 1];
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

void kernel::softmax(const Call& call) {
  TF_REQUIRE(call.operandCount == 2);
  forEachRow(call, [&](const float* in, float* out, i64 length) {
    const F32 peak = totalOf<Max>(call, length, [=](i64 at, int count) { return loadVector<F32>(in + at, count); });
    const F32 total = totalOf<Sum>(call, length, [=](i64 at, int count) TF_LAMBDA {
      const F32 weight = op::exp(loadVector<F32>(in + at, count) - peak);
      storeVector(out + at, weight, count);
      return weight;
    });
    writeRow(call, out, length, [=](i64 at, int count) { return loadVector<F32>(out + at, count) / total; });
  });
}

// Operands: input, weight?, bias?, output. Sizes: subtracts the mean, has a weight, has a bias. Scalars: epsilon.
void kernel::norm(const Call& call) {
  TF_REQUIRE(call.sizeCount == 3 && call.scalarCount == 1);
  const bool centred = call.sizes[0], hasWeight = call.sizes[1], hasBias = call.sizes[2];
  TF_REQUIRE(call.operandCount == 2 + hasWeight + hasBias && call.operands[0].rank == 2);
  for (int i = 1; i < call.operandCount - 1; i++) {
    TF_REQUIRE(isFloatArray(call.operands[i], 1) && call.operands[i].shape[0] == call.operands[0].shape[1]);
  }
  const auto* weight = reinterpret_cast<const float*>(call.operands[1].data);
  const auto* bias = reinterpret_cast<const float*>(call.operands[1 + hasWeight].data);

  forEachRow(call, [&](const float* in, float* out, i64 length) {
    const auto valuesAt = [=](i64 at, int count) TF_LAMBDA { return loadVector<F32>(in + at, count); };
    const F32 mean = centred ? totalOf<Sum>(call, length, valuesAt) / float(length) : F32{};
    const F32 squares = totalOf<Sum>(call, length, [=](i64 at, int count) TF_LAMBDA {
      const F32 deviation = valuesAt(at, count) - mean;
      return deviation * deviation;
    });
    const F32 scale = 1.0f / squareRoot(squares / float(length) + float(call.scalars[0]));
    writeRow(call, out, length, [=](i64 at, int count) TF_LAMBDA {
      F32 value = (valuesAt(at, count) - mean) * scale;
      if (hasWeight) value *= loadVector<F32>(weight + at, count);
      return hasBias ? value + loadVector<F32>(bias + at, count) : value;
    });
  });
}

}  // namespace tf::TF_ISA
