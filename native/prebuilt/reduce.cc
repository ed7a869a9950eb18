// Eager reductions of a contiguous [outer, length, inner] over its middle dimension.
#include "../kernels/columns.h"
#include "kernels.h"

namespace tf::TF_ISA {
namespace {

template <class Reduction, DType D>
void reduceAs(const Call& call, const Operand& input, const Operand& output) {
  using Totals = Total<Reduction, Computed<D>>;
  const i64* shape = input.shape;
  const i64 outer = shape[0], length = shape[1], inner = shape[2];
  const auto* in = reinterpret_cast<const Stored<D>*>(input.data);
  auto* out = reinterpret_cast<Stored<D>*>(output.data);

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
void reduce(const Call& call, const Operand& input, const Operand& output) {
  TF_REQUIRE(input.rank == 3 && input.dtype == output.dtype && isContiguous(input) && isContiguous(output));
  TF_REQUIRE(countOf(output, output.rank) == input.shape[0] * input.shape[2]);
  withDType(input.dtype, [&](auto tag) { reduceAs<Reduction, decltype(tag)::dtype>(call, input, output); });
}

}  // namespace

void kernel::sum(const Call& call, const SumArguments& args) { reduce<Sum>(call, args.input, args.output); }
void kernel::prod(const Call& call, const ProdArguments& args) { reduce<Prod>(call, args.input, args.output); }
void kernel::max(const Call& call, const MaxArguments& args) { reduce<Max>(call, args.input, args.output); }
void kernel::min(const Call& call, const MinArguments& args) { reduce<Min>(call, args.input, args.output); }

}  // namespace tf::TF_ISA
