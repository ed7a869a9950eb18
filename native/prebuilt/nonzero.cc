// Counts and finds the true elements of a mask. Each part counts its own, and so knows where its results start.
#include "kernels.h"

namespace tf::TF_ISA {
namespace {

constexpr int maxParts = 64;
constexpr i64 wordBytes = 8;

// The top bit of each byte that is not zero.
TF_INLINE u64 trueBytes(const char* from, i64 count) {
  constexpr u64 low = 0x7f7f7f7f7f7f7f7f;
  u64 word = 0;
  if (count >= wordBytes) {
    __builtin_memcpy(&word, from, wordBytes);
  } else {
    __builtin_memcpy(&word, from, count);
  }
  return (((word & low) + low) | word) & ~low;
}

struct Counts {
  i64 length, parts, width;
  // How many true elements come before each part, and last their total.
  i64 before[maxParts + 1] = {};

  Counts(const Call& call, const Operand& mask)
      : length(countOf(mask, mask.rank)),
        parts(smaller(taskCount(call, double(length) / 2), maxParts)),
        width(ceilDiv(length, parts)) {
    parallelFor(call, parts, [&](i64 part, char*) {
      i64 count = 0;
      for (i64 at = part * width, end = endOf(part); at < end; at += wordBytes) {
        count += (trueBytes(mask.data + at, end - at) >> 7) * 0x0101010101010101 >> 56;
      }
      before[part + 1] = count;
    });
    for (i64 part = 0; part < parts; part++) before[part + 1] += before[part];
  }

  i64 endOf(i64 part) const { return smaller((part + 1) * width, length); }
};

bool isMask(const Operand& operand) { return operand.dtype == DType::boolean && isContiguous(operand); }

}  // namespace

// The output is an int64 with no dimensions.
void kernel::countNonzero(const Call& call, const CountNonzeroArguments& args) {
  TF_REQUIRE(isMask(args.mask));
  const Operand& output = args.output;
  TF_REQUIRE(output.dtype == DType::int64 && output.rank == 0);
  const Counts counts(call, args.mask);
  *reinterpret_cast<i64*>(output.data) = counts.before[counts.parts];
}

// The output is [true elements, the mask's dimensions].
void kernel::nonzero(const Call& call, const NonzeroArguments& args) {
  const Operand &mask = args.mask, &output = args.output;
  TF_REQUIRE(isMask(mask) && output.dtype == DType::int64 && isContiguous(output));
  TF_REQUIRE(mask.rank > 0 && output.rank == 2 && output.shape[1] == mask.rank);
  const Counts counts(call, mask);
  TF_REQUIRE(counts.before[counts.parts] == output.shape[0]);

  parallelFor(call, counts.parts, [&](i64 part, char*) {
    const int last = mask.rank - 1;
    i64* out = reinterpret_cast<i64*>(output.data) + counts.before[part] * mask.rank;
    i64 left = counts.before[part + 1] - counts.before[part];
    // Only the first find in each row pays for divisions.
    i64 row[maxRank], rowStart = 0, rowEnd = 0;
    for (i64 at = part * counts.width, end = counts.endOf(part); at < end; at += wordBytes) {
      for (u64 found = trueBytes(mask.data + at, end - at); found != 0 && left > 0; found &= found - 1, left--) {
        const i64 position = at + __builtin_ctzll(found) / 8;
        if (position >= rowEnd) {
          i64 rest = position / mask.shape[last];
          rowStart = rest * mask.shape[last];
          rowEnd = rowStart + mask.shape[last];
          for (int dim = last - 1; dim >= 0; rest /= mask.shape[dim--]) row[dim] = rest % mask.shape[dim];
        }
        for (int dim = 0; dim < last; dim++) *out++ = row[dim];
        *out++ = position - rowStart;
      }
    }
  });
}

}  // namespace tf::TF_ISA
