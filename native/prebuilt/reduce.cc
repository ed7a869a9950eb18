// Eager reductions of a contiguous [outer, length, inner] over its middle dimension.
#include "../kernels/columns.h"
#include "kernels.h"

namespace tf::TF_ISA {
namespace {

template <class Reduction, DType D>
void reduceAs(const Call& call) {
  using Totals = Total<Reduction, Computed<D>>;
  const i64* shape = call.operands[0].shape;
  const i64 outer = shape[0], length = shape[1], inner = shape[2];
  const auto* in = reinterpret_cast<const Stored<D>*>(call.operands[0].data);
  auto* out = reinterpret_cast<Stored<D>*>(call.operands[1].data);

  if (inner == 1) {
    return parallelRows(call, outer, length, 1, [&](i64 firstRow, i64 endRow) {
      for (i64 row = firstRow; row < endRow; row++) {
        const Totals total = reduceRow<Totals>(call, length, [=](i64 begin, i64 end) {
          Totals part;
          forVectors(begin, end,
                     [&](i64 at, int count) TF_LAMBDA { part.add(load<D>(in + row * length + at, count), count); });
          return part;
        });
        store<D>(out + row, total.acrossLanes(), 1);
      }
    });
  }
  constexpr int width = 256;
  parallelColumns(call, outer, length, inner, width, 1, [&](i64 batch, i64 first, i64 end) {
    Columns<Totals, width> totals;
    reduceColumns<true>(call, totals, first, end, length, [=](i64 column, int count, i64 from, i64 to) TF_LAMBDA {
      Totals part;
      for (i64 row = from; row < to; row++) part.add(load<D>(in + (batch * length + row) * inner + column, count));
      return part;
    });
    forVectors(first, end, [&](i64 column, int count) TF_LAMBDA {
      store<D>(out + batch * inner + column, totals.at[(column - first) / lanes].value, count);
    });
  });
}

template <class Reduction>
void reduce(const Call& call) {
  TF_REQUIRE(call.operandCount == 2);
  const Operand &input = call.operands[0], &output = call.operands[1];
  TF_REQUIRE(input.rank == 3 && input.dtype == output.dtype && isContiguous(input) && isContiguous(output));
  TF_REQUIRE(countOf(output, output.rank) == input.shape[0] * input.shape[2]);
  withDType(input.dtype, [&](auto tag) { reduceAs<Reduction, decltype(tag)::dtype>(call); });
}

}  // namespace

void kernel::sum(const Call& call) { reduce<Sum>(call); }
void kernel::prod(const Call& call) { reduce<Prod>(call); }
void kernel::max(const Call& call) { reduce<Max>(call); }
void kernel::min(const Call& call) { reduce<Min>(call); }

}  // namespace tf::TF_ISA
