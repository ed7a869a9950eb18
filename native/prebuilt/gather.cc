#include "kernels.h"

namespace tf::TF_ISA {
namespace {

template <class Word, class Index>
void gatherAs(const Call& call, const GatherArguments& args) {
  const int dim = int(args.dim);
  const Fault fault = args.origin;
  const Operand &source = args.source, &indices = args.indices, &output = args.output;
  const int last = output.rank - 1;
  const i64 limit = source.shape[dim], step = source.strides[dim], columns = output.shape[last];

  // The source as the output sees it: the index, not the position, moves along `dim`.
  i64 strides[maxRank];
  for (int d = 0; d <= last; d++) strides[d] = d == dim ? 0 : source.strides[d];
  const Operand positioned = {source.data, source.dtype, output.rank, output.shape, strides};

  parallelGrid(call, countOf(output, last), columns, 2, [&](i64 firstRow, i64 endRow, i64 begin, i64 end) {
    for (i64 row = firstRow; row < endRow; row++) {
      const Word* from = reinterpret_cast<const Word*>(source.data) + offsetOf(positioned, last, row);
      const Index* index = reinterpret_cast<const Index*>(indices.data) + offsetOf(indices, last, row);
      Word* to = reinterpret_cast<Word*>(output.data) + row * columns;
      if (indices.strides[last] == 0 && strides[last] == 1) {
        from += op::checkedIndex(call, fault, *index, limit) * step;
        __builtin_memmove(to + begin, from + begin, (end - begin) * sizeof(Word));
        continue;
      }
      for (i64 at = begin; at < end; at++) {
        to[at] =
            from[op::checkedIndex(call, fault, index[at * indices.strides[last]], limit) * step + at * strides[last]];
      }
    }
  });
}

}  // namespace

// A bad index is reported as `origin`.
void kernel::gather(const Call& call, const GatherArguments& args) {
  const Operand &source = args.source, &indices = args.indices, &output = args.output;
  const i64 dim = args.dim;
  TF_REQUIRE(sameShape(indices, output) && isContiguous(output) && source.dtype == output.dtype);
  TF_REQUIRE(source.rank == output.rank && dim >= 0 && dim < source.rank);
  TF_REQUIRE(isIndex(indices) && args.origin != Fault::none);
  if (countOf(output, output.rank) == 0) return;
  for (int d = 0; d < source.rank; d++) TF_REQUIRE(source.shape[d] >= (d == dim ? 1 : output.shape[d]));

  const auto run = [&](auto word) {
    if (indices.dtype == DType::int64) return gatherAs<decltype(word), i64>(call, args);
    gatherAs<decltype(word), i32>(call, args);
  };
  switch (bytesOf(source)) {
    case 1:
      return run(u8{});
    case 2:
      return run(u16{});
    case 4:
      return run(u32{});
    default:
      return run(u64{});
  }
}

}  // namespace tf::TF_ISA
