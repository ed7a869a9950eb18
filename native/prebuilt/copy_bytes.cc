#include "kernels.h"

namespace tf::TF_ISA {

// Both are contiguous and equally long in bytes, whatever their dtypes.
void kernel::copyBytes(const Call& call, const CopyBytesArguments& args) {
  const Operand &input = args.input, &output = args.output;
  TF_REQUIRE(isContiguous(input) && isContiguous(output));
  const i64 bytes = countOf(output, output.rank) * bytesOf(output);
  TF_REQUIRE(countOf(input, input.rank) * bytesOf(input) == bytes);
  constexpr i64 run = 16;
  parallelGrid(call, 1, ceilDiv(bytes, run), 1, [&](i64, i64, i64 begin, i64 end) {
    __builtin_memmove(output.data + begin * run, input.data + begin * run, smaller(end * run, bytes) - begin * run);
  });
}

}  // namespace tf::TF_ISA
