// Eager `cdist`. Its definition in lib/ops/distances.ts would store every difference, unless it is fused.
#include "kernels.h"

namespace tf::TF_ISA {
namespace {

// So many bytes of right rows stay in the cache while the left ones pass.
constexpr i64 blockBytes = 128 << 10;

// Reduces `term` of the differences of each pair of rows.
template <class Reduction, class T, class Term>
void reducePairs(const Call& call, const RowDistancesArguments& args, Term term) {
  using V = Vector<T>;
  const i64 rows = args.output.shape[1], columns = args.output.shape[2], features = args.left.shape[2];
  const i64 block = ceilDiv(blockBytes, larger(features, 1) * i64(sizeof(T)));
  const auto reducePair = [&](const T* a, const T* b) {
    const auto partial = [&](i64 begin, i64 end) {
      Total<Reduction, V> total;
      forVectors(begin, end, [&](i64 at, int count) TF_LAMBDA {
        total.add(term(loadVector<V>(a + at, count) - loadVector<V>(b + at, count)), count);
      });
      return total;
    };
    return reduceRow<Total<Reduction, V>>(call, features, partial).acrossLanes()[0];
  };
  const auto run = [&](i64 firstRow, i64 endRow, i64 begin, i64 end) {
    for (i64 first = begin; first < end; first += block) {
      for (i64 row = firstRow; row < endRow; row++) {
        const T* left = reinterpret_cast<const T*>(args.left.data) + offsetOf(args.left, 2, row);
        const T* right = reinterpret_cast<const T*>(args.right.data) + row / rows * args.right.strides[0];
        T* out = reinterpret_cast<T*>(args.output.data) + row * columns;
        for (i64 column = first; column < smaller(first + block, end); column++) {
          out[column] = reducePair(left, right + column * args.right.strides[1]);
        }
      }
    }
  };
  // A long row takes the whole pool itself.
  parallelGrid(call, args.output.shape[0] * rows, columns, features >= longRow ? 0 : features + 8, run);
}

template <class T>
void distancesAs(const Call& call, const RowDistancesArguments& args) {
  using V = Vector<T>;
  const double power = args.power;
  if (power == 0) return reducePairs<Sum, T>(call, args, [](V gap) { return gap != 0 ? splat<V>(1) : V{}; });
  if (power == 1) return reducePairs<Sum, T>(call, args, [](V gap) { return op::abs(gap); });
  if (power == 2) return reducePairs<Sum, T>(call, args, [](V gap) { return gap * gap; });
  if (power == infinity) return reducePairs<Max, T>(call, args, [](V gap) { return op::abs(gap); });
  reducePairs<Sum, T>(call, args, [power](V gap) { return op::pow(op::abs(gap), splat<V>(power)); });
}

}  // namespace

// From [batch, rows, features] and [batch, columns, features] to [batch, rows, columns]. No root is taken.
void kernel::rowDistances(const Call& call, const RowDistancesArguments& args) {
  const Operand &left = args.left, &right = args.right, &output = args.output;
  TF_REQUIRE(left.rank == 3 && right.rank == 3 && output.rank == 3 && left.shape[2] == right.shape[2]);
  TF_REQUIRE(sameLeadingDims(left, output, 2) && sameLeadingDims(right, output, 1) &&
             right.shape[1] == output.shape[2]);
  TF_REQUIRE(isDenseAlong(left, 2) && isDenseAlong(right, 2) && isContiguous(output));
  TF_REQUIRE(left.dtype == output.dtype && right.dtype == output.dtype);
  if (output.dtype == DType::float32) return distancesAs<float>(call, args);
  TF_REQUIRE(output.dtype == DType::float64);
  distancesAs<double>(call, args);
}

}  // namespace tf::TF_ISA
