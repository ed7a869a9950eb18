// Running totals over the middle dimension of a contiguous [outer, length, inner]. Floats combine in float64: a float32
// sum stops growing at 2^24 times its terms.
#include "combine.h"
#include "kernels.h"

namespace tf::TF_ISA {
namespace {

constexpr i64 blockWidth = 64;

// A long sum is cut into this many parts whatever the threads, so that any number of them gives the same bits.
constexpr int parts = 32;

template <Combination How, class Sum>
void clearTotals(Sum* totals, i64 width) {
  const Vector<Sum> none = How == Combination::sum    ? Vector<Sum>{}
                           : How == Combination::prod ? splat<Vector<Sum>>(1)
                           : How == Combination::min  ? highestValue<Vector<Sum>>()
                                                      : lowestValue<Vector<Sum>>();
  for (i64 at = 0; at < width; at += lanes) storeVector(totals + at, none);
}

// Takes `length` rows of `width` columns into `totals`, and writes each step if there is an `out`.
template <Combination How, class T, class Sum>
void accumulate(const T* in, T* out, i64 length, i64 stride, i64 width, Sum* totals) {
  if (width < 4) {
    for (i64 column = 0; column < width; column++) {
      Sum total = totals[column];
      for (i64 at = column, end = length * stride; at < end; at += stride) {
        total = combine<How>(total, Sum(in[at]));
        if (out) out[at] = T(total);
      }
      totals[column] = total;
    }
    return;
  }
  for (i64 start = 0; start < length * stride; start += stride) {
    forVectors(0, width, [&](i64 column, int count) TF_LAMBDA {
      const Vector<Sum> next = __builtin_convertvector(loadVector<Vector<T>>(in + start + column, count), Vector<Sum>);
      const Vector<Sum> total = combine<How>(loadVector<Vector<Sum>>(totals + column), next);
      storeVector(totals + column, total);
      if (out) storeVector(out + start + column, __builtin_convertvector(total, Vector<T>), count);
    });
  }
}

// Totals each part, and then runs through each again from the total of those before it.
template <Combination How, class T, class Sum>
void accumulateInParts(const Call& call, const T* in, T* out, i64 length, i64 stride, i64 width) {
  const i64 height = ceilDiv(length, parts);
  alignas(64) Sum before[parts][blockWidth];
  for (Sum* totals : before) clearTotals<How>(totals, width);
  parallelFor(call, parts - 1, [&](i64 part, char*) {
    accumulate<How, T>(in + part * height * stride, nullptr, height, stride, width, before[part + 1]);
  });
  for (int part = 1; part < parts; part++) {
    for (i64 column = 0; column < width; column++) {
      before[part][column] = combine<How>(before[part - 1][column], before[part][column]);
    }
  }
  parallelFor(call, parts, [&](i64 part, char*) {
    const i64 start = part * height * stride;
    accumulate<How>(in + start, out + start, smaller(height, length - part * height), stride, width, before[part]);
  });
}

template <Combination How, class T, class Sum>
void runAs(const Call& call, const RunningTotalsArguments& args) {
  const i64* shape = args.input.shape;
  const i64 length = shape[1], inner = shape[2], blocks = ceilDiv(inner, blockWidth);
  const auto* in = reinterpret_cast<const T*>(args.input.data);
  auto* out = reinterpret_cast<T*>(args.output.data);
  // A part's product could overflow where the running one never does.
  const bool inParts = length >= longRow && How != Combination::prod;
  const auto run = [&](i64 firstBlock, i64 endBlock, i64, i64) {
    for (i64 block = firstBlock; block < endBlock; block++) {
      const i64 column = block % blocks * blockWidth, width = smaller(blockWidth, inner - column);
      const i64 start = block / blocks * length * inner + column;
      if (inParts) {
        accumulateInParts<How, T, Sum>(call, in + start, out + start, length, inner, width);
        continue;
      }
      alignas(64) Sum totals[blockWidth];
      clearTotals<How>(totals, width);
      accumulate<How>(in + start, out + start, length, inner, width, totals);
    }
  };
  if (inParts) return run(0, shape[0] * blocks, 0, 0);
  parallelGrid(call, shape[0] * blocks, 1, 4 * length * smaller(inner, blockWidth), run);
}

template <Combination How>
void runWith(const Call& call, const RunningTotalsArguments& args) {
  const DType dtype = args.input.dtype;
  if (dtype == DType::float32) return runAs<How, float, double>(call, args);
  if (dtype == DType::float64) return runAs<How, double, double>(call, args);
  if constexpr (How != Combination::logsumexp) {
    if (dtype == DType::int64) return runAs<How, i64, i64>(call, args);
  }
  TF_REQUIRE(!"a dtype that the combination takes");
}

}  // namespace

void kernel::runningTotals(const Call& call, const RunningTotalsArguments& args) {
  const Operand &input = args.input, &output = args.output;
  TF_REQUIRE(input.rank == 3 && sameShape(input, output) && input.dtype == output.dtype);
  TF_REQUIRE(isContiguous(input) && isContiguous(output));
  switch (args.combination) {
    case Combination::sum:
      return runWith<Combination::sum>(call, args);
    case Combination::prod:
      return runWith<Combination::prod>(call, args);
    case Combination::max:
      return runWith<Combination::max>(call, args);
    case Combination::min:
      return runWith<Combination::min>(call, args);
    default:
      TF_REQUIRE(args.combination == Combination::logsumexp);
      return runWith<Combination::logsumexp>(call, args);
  }
}

}  // namespace tf::TF_ISA
