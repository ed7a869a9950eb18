#include "kernels.h"

namespace tf::TF_ISA {
namespace {

// So many searches take their steps in turn. Each waits for its own loads alone, and none for a branch.
constexpr int searchesAtOnce = 8;

// The tests are written so that NaN goes last. The midpoints are PyTorch's, which shows in a row that is not in order.
template <class T, bool Right>
void searchRow(const T* row, i64 length, const T* values, i64* found, i64 count) {
  i64 first[searchesAtOnce] = {}, left[searchesAtOnce];
  for (i64& each : left) each = length;
  for (i64 longest = length; longest > 0; longest /= 2) {
    for (i64 at = 0; at < count; at++) {
      const i64 half = left[at] >> 1;
      const T middle = row[smaller(first[at] + half, length - 1)];
      const i64 after = (left[at] > 0) & (Right ? !(middle > values[at]) : !(middle >= values[at]));
      first[at] += (half + 1) & -after;
      left[at] = (left[at] - after) >> 1;
    }
  }
  for (i64 at = 0; at < count; at++) found[at] = first[at];
}

template <class T>
void searchAs(const Call& call, const SearchRowsArguments& args) {
  const i64 length = args.sorted.shape[1], count = args.values.shape[1];
  const auto search = args.right ? searchRow<T, true> : searchRow<T, false>;
  const auto* values = reinterpret_cast<const T*>(args.values.data);
  auto* found = reinterpret_cast<i64*>(args.output.data);
  parallelGrid(call, args.values.shape[0], count, 64, [&](i64 firstRow, i64 endRow, i64 begin, i64 end) {
    for (i64 row = firstRow; row < endRow; row++) {
      const T* sorted = reinterpret_cast<const T*>(args.sorted.data) + row * length;
      for (i64 at = row * count + begin, last = row * count + end; at < last; at += searchesAtOnce) {
        search(sorted, length, values + at, found + at, smaller(searchesAtOnce, last - at));
      }
    }
  });
}

}  // namespace

// Where each value belongs in its row of `sorted`: before any equal elements, or after them if `right`. All are
// contiguous matrices, and the output is int64.
void kernel::searchRows(const Call& call, const SearchRowsArguments& args) {
  const Operand &sorted = args.sorted, &values = args.values, &output = args.output;
  TF_REQUIRE(sorted.rank == 2 && values.rank == 2 && sorted.shape[0] == values.shape[0] && sameShape(values, output));
  TF_REQUIRE(isContiguous(sorted) && isContiguous(values) && isContiguous(output));
  TF_REQUIRE(sorted.dtype == values.dtype && output.dtype == DType::int64);
  if (sorted.dtype == DType::float32) return searchAs<float>(call, args);
  if (sorted.dtype == DType::float64) return searchAs<double>(call, args);
  if (sorted.dtype == DType::int32) return searchAs<i32>(call, args);
  TF_REQUIRE(sorted.dtype == DType::int64);
  searchAs<i64>(call, args);
}

}  // namespace tf::TF_ISA
