// The step of `multinomial` that no other op covers. lib/ops/multinomial.ts has the rest.
#include "kernels.h"

namespace tf::TF_ISA {
namespace {

bool isMatrixOf(const Operand& operand, DType dtype) {
  return operand.rank == 2 && operand.dtype == dtype && isContiguous(operand);
}

}  // namespace

// Checks each row of probabilities, and adds it up. The input is float64 [rows, categories], and the output float64
// [rows, 1]. Each row needs `needed` of them above zero.
void kernel::probabilityTotals(const Call& call, const ProbabilityTotalsArguments& args) {
  const Operand &input = args.input, &output = args.output;
  TF_REQUIRE(isMatrixOf(input, DType::float64) && isMatrixOf(output, DType::float64));
  TF_REQUIRE(output.shape[0] == input.shape[0] && output.shape[1] == 1);
  const i64 length = input.shape[1], needed = args.needed;
  parallelGrid(call, input.shape[0], 1, 4 * length, [&](i64 firstRow, i64 endRow, i64, i64) {
    for (i64 row = firstRow; row < endRow; row++) {
      const double* values = reinterpret_cast<const double*>(input.data) + row * length;
      double total = 0;
      i64 positive = 0, negative = 0;
      for (i64 at = 0; at < length; at++) {
        total += values[at];
        positive += values[at] > 0;
        negative += values[at] < 0;
      }
      if (negative > 0 || !(total < infinity)) {
        call.fail(call, Fault::badProbability, row, 0);
      } else if (positive < needed) {
        call.fail(call, Fault::fewProbabilities, positive, needed);
      }
      reinterpret_cast<double*>(output.data)[row] = total;
    }
  });
}

}  // namespace tf::TF_ISA
