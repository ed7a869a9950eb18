// Writes or combines values at indexed positions. Each element of the output belongs to one task, which meets its
// values in their order, so any number of threads gives the same bits.
#include "combine.h"
#include "kernels.h"

namespace tf::TF_ISA {
namespace {

// Some columns of one matrix, and the output rows that a task owns in it.
struct Share {
  i64 matrix, firstColumn, endColumn, firstRow, endRow;
};

using ScatterShare = void (*)(const Call&, const ScatterArguments&, const Share&);

template <class T, Combination How>
TF_INLINE void putRow(T* to, const T* from, i64 count) {
  if constexpr (How != Combination::replace) {
    forVectors(0, count, [&](i64 at, int live) TF_LAMBDA {
      const Vector<T> total = loadVector<Vector<T>>(to + at, live);
      storeVector(to + at, combine<How>(total, loadVector<Vector<T>>(from + at, live)), live);
    });
  } else {
    __builtin_memmove(to, from, count * sizeof(T));
  }
}

template <class T, Combination How>
void scatterShare(const Call& call, const ScatterArguments& args, const Share& share) {
  const Operand indices = args.indices, &source = args.source, &output = args.output;
  const int down = output.rank - 2, across = output.rank - 1;
  const auto [matrix, begin, end, firstRow, endRow] = share;
  const i64 limit = output.shape[down], length = indices.shape[down];
  const i64 indexStep = indices.strides[across], fromStep = source.strides[across], toStep = output.strides[across];
  const i64 indexDown = indices.strides[down], fromDown = source.strides[down], toDown = output.strides[down];
  const i64 indexStart = offsetOf(indices, down, matrix);
  const T* from = reinterpret_cast<const T*>(source.data) + offsetOf(source, down, matrix);
  T* to = reinterpret_cast<T*>(output.data) + offsetOf(output, down, matrix);
  const bool wholeRows = indexStep == 0 && fromStep == 1 && toStep == 1 && end - begin > 1;
  const i64 endLookup = wholeRows ? begin + 1 : end;

  for (i64 at = 0; at < length; at++) {
    for (i64 column = begin; column < endLookup; column++) {
      const i64 index = indexAt(indices, indexStart + at * indexDown + column * indexStep);
      const i64 row = op::checkedIndex(call, args.origin, index, limit);
      if (row < firstRow || row >= endRow) continue;
      T* target = to + row * toDown + column * toStep;
      const T* value = from + at * fromDown + column * fromStep;
      if (wholeRows) {
        putRow<T, How>(target, value, end - begin);
      } else {
        *target = combine<How>(*target, *value);
      }
    }
  }
}

ScatterShare writerOf(const Operand& output) {
  switch (bytesOf(output)) {
    case 1:
      return scatterShare<u8, Combination::replace>;
    case 2:
      return scatterShare<u16, Combination::replace>;
    case 4:
      return scatterShare<u32, Combination::replace>;
    default:
      return scatterShare<u64, Combination::replace>;
  }
}

template <Combination How>
ScatterShare combinerOf(const Operand& output) {
  switch (output.dtype) {
    case DType::float32:
      return scatterShare<float, How>;
    case DType::float64:
      return scatterShare<double, How>;
    case DType::int32:
      return scatterShare<i32, How>;
    case DType::int64:
      return scatterShare<i64, How>;
    default:
      return nullptr;
  }
}

ScatterShare scatterOf(const Operand& output, Combination combination) {
  switch (combination) {
    case Combination::replace:
      return writerOf(output);
    case Combination::sum:
      return combinerOf<Combination::sum>(output);
    case Combination::prod:
      return combinerOf<Combination::prod>(output);
    case Combination::max:
      return combinerOf<Combination::max>(output);
    case Combination::min:
      return combinerOf<Combination::min>(output);
    default:
      return nullptr;
  }
}

}  // namespace

// The output is changed in place. The operands are batches of matrices, and an index names a row. A bad one is reported
// as `origin`.
void kernel::scatter(const Call& call, const ScatterArguments& args) {
  const Operand &indices = args.indices, &source = args.source, &output = args.output;
  TF_REQUIRE(isIndex(indices) && sameShape(indices, source) && source.dtype == output.dtype);
  TF_REQUIRE(output.rank >= 2 && output.rank == indices.rank && sameLeadingDims(indices, output, output.rank - 2));
  TF_REQUIRE(args.origin != Fault::none);
  const int down = output.rank - 2;
  const i64 matrices = countOf(output, down), rows = output.shape[down], columns = output.shape[down + 1];
  const i64 length = indices.shape[down];
  const ScatterShare run = scatterOf(output, args.combination);
  TF_REQUIRE(run && indices.shape[down + 1] == columns);
  if (countOf(indices, indices.rank) == 0) return;
  TF_REQUIRE(rows > 0);

  // With too few matrices and columns to share out, each thread reads every index, and keeps to its own rows.
  const bool byRows =
      matrices < call.threads && (indices.strides[down + 1] == 0 || columns < call.threads * cutMultiple);
  if (byRows) {
    const i64 parts = smaller(taskCount(call, double(matrices * length * columns)), call.threads);
    const i64 height = ceilDiv(rows, parts);
    return parallelFor(call, parts, [&](i64 part, char*) {
      for (i64 matrix = 0; matrix < matrices; matrix++) {
        run(call, args, {matrix, 0, columns, part * height, (part + 1) * height});
      }
    });
  }
  parallelGrid(call, matrices, columns, 2 * length, [&](i64 firstMatrix, i64 endMatrix, i64 begin, i64 end) {
    for (i64 matrix = firstMatrix; matrix < endMatrix; matrix++) run(call, args, {matrix, begin, end, 0, rows});
  });
}

}  // namespace tf::TF_ISA
