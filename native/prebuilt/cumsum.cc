// Running sums over the middle dimension of a contiguous [outer, length, inner]. Floats add up in float64: a float32
// total stops growing at 2^24 times its terms.
#include "kernels.h"

namespace tf::TF_ISA {
namespace {

constexpr i64 blockWidth = 64;

// A long sum is cut into this many parts whatever the threads, so that any number of them gives the same bits.
constexpr int parts = 32;

// Adds `length` rows of `width` columns to `totals`, and writes each step if there is an `out`.
template <class T, class Sum>
void accumulate(const T* in, T* out, i64 length, i64 stride, i64 width, Sum* totals) {
  if (width < 4) {
    for (i64 column = 0; column < width; column++) {
      Sum total = totals[column];
      for (i64 at = column, end = length * stride; at < end; at += stride) {
        total += in[at];
        if (out) out[at] = T(total);
      }
      totals[column] = total;
    }
    return;
  }
  for (i64 start = 0; start < length * stride; start += stride) {
    forVectors(0, width, [&](i64 column, int count) TF_LAMBDA {
      const Vector<Sum> next = __builtin_convertvector(loadVector<Vector<T>>(in + start + column, count), Vector<Sum>);
      const Vector<Sum> total = loadVector<Vector<Sum>>(totals + column) + next;
      storeVector(totals + column, total);
      if (out) storeVector(out + start + column, __builtin_convertvector(total, Vector<T>), count);
    });
  }
}

// Totals each part, and then runs through each again from the total of those before it.
template <class T, class Sum>
void accumulateInParts(const Call& call, const T* in, T* out, i64 length, i64 stride, i64 width) {
  const i64 height = ceilDiv(length, parts);
  alignas(64) Sum before[parts][blockWidth] = {};
  parallelFor(call, parts - 1, [&](i64 part, char*) {
    accumulate<T>(in + part * height * stride, nullptr, height, stride, width, before[part + 1]);
  });
  for (int part = 1; part < parts; part++) {
    for (i64 column = 0; column < width; column++) before[part][column] += before[part - 1][column];
  }
  parallelFor(call, parts, [&](i64 part, char*) {
    const i64 start = part * height * stride;
    accumulate(in + start, out + start, smaller(height, length - part * height), stride, width, before[part]);
  });
}

template <class T, class Sum>
void cumsumAs(const Call& call, const CumsumArguments& args) {
  const i64* shape = args.input.shape;
  const i64 length = shape[1], inner = shape[2], blocks = ceilDiv(inner, blockWidth);
  const auto* in = reinterpret_cast<const T*>(args.input.data);
  auto* out = reinterpret_cast<T*>(args.output.data);
  const auto run = [&](i64 firstBlock, i64 endBlock, i64, i64) {
    for (i64 block = firstBlock; block < endBlock; block++) {
      const i64 column = block % blocks * blockWidth, width = smaller(blockWidth, inner - column);
      const i64 start = block / blocks * length * inner + column;
      if (length >= longRow) {
        accumulateInParts<T, Sum>(call, in + start, out + start, length, inner, width);
        continue;
      }
      alignas(64) Sum totals[blockWidth];
      for (i64 at = 0; at < width; at += lanes) storeVector(totals + at, Vector<Sum>{});
      accumulate(in + start, out + start, length, inner, width, totals);
    }
  };
  if (length >= longRow) return run(0, shape[0] * blocks, 0, 0);
  parallelGrid(call, shape[0] * blocks, 1, 4 * length * smaller(inner, blockWidth), run);
}

}  // namespace

void kernel::cumsum(const Call& call, const CumsumArguments& args) {
  const Operand &input = args.input, &output = args.output;
  TF_REQUIRE(input.rank == 3 && sameShape(input, output) && input.dtype == output.dtype);
  TF_REQUIRE(isContiguous(input) && isContiguous(output));
  if (input.dtype == DType::float32) return cumsumAs<float, double>(call, args);
  if (input.dtype == DType::float64) return cumsumAs<double, double>(call, args);
  TF_REQUIRE(input.dtype == DType::int64);
  cumsumAs<i64, i64>(call, args);
}

}  // namespace tf::TF_ISA
