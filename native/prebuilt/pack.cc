// A weight [depth, columns] to and from a packed form. lib/program/weight-formats.ts has the table of those.
#include <sys/mman.h>
#include <unistd.h>

#include "integer_panels.h"
#include "kernels.h"

namespace tf::TF_ISA {
namespace {

template <class Word>
void movePanels(const Call& call, const Operand& plain, const Operand& packed, bool packing) {
  constexpr i64 width = panelWidth<float>;
  const i64 depth = plain.shape[0], columns = plain.shape[1];
  parallelGrid(call, packed.shape[0], 1, depth * width, [&](i64 first, i64 end, i64, i64) {
    for (i64 index = first; index < end; index++) {
      Word* panel = reinterpret_cast<Word*>(packed.data) + index * depth * width;
      Word* corner = reinterpret_cast<Word*>(plain.data) + index * width * plain.strides[1];
      const i64 live = smaller(width, columns - index * width);
      if (packing) {
        packPanel<Word>({corner, plain.strides[0], plain.strides[1]}, depth, live, panel, width);
      } else {
        unpackPanel<Word>(panel, width, depth, live, {corner, plain.strides[0], plain.strides[1]});
      }
    }
  });
}

template <int Bits>
void moveIntegerPanels(const Call& call, const Operand& plain, const Operand& packed, bool packing) {
  const i64 bytes = plain.shape[0], columns = plain.shape[1];
  TF_REQUIRE(isPackedAs<Bits>(packed, bytes, columns));
  parallelGrid(call, packed.shape[0], 1, packed.shape[1], [&](i64 first, i64 end, i64, i64) {
    for (i64 index = first; index < end; index++) {
      char *panel = packed.data + index * packed.shape[1],
           *corner = plain.data + index * integerWidth * plain.strides[1];
      const i64 live = smaller(integerWidth, columns - index * integerWidth);
      if (packing) {
        packIntegerPanel<Bits>({corner, plain.strides[0], plain.strides[1]}, bytes, live, panel);
      } else {
        unpackIntegerPanel<Bits>(panel, bytes, live, {corner, plain.strides[0], plain.strides[1]});
      }
    }
  });
}

void move(const Call& call, WeightFormat format, const Operand& plain, const Operand& packed, bool packing) {
  TF_REQUIRE(plain.rank == 2 && plain.dtype == packed.dtype);
  if (format == WeightFormat::int8) return moveIntegerPanels<8>(call, plain, packed, packing);
  if (format == WeightFormat::int4) return moveIntegerPanels<4>(call, plain, packed, packing);
  TF_REQUIRE(isPackedForm(packed, plain.shape[0], plain.shape[1]));
  if (plain.shape[0] == 0) return;
  if (bytesOf(plain) == 1) return movePanels<i8>(call, plain, packed, packing);
  if (bytesOf(plain) == 2) return movePanels<u16>(call, plain, packed, packing);
  movePanels<float>(call, plain, packed, packing);
}

}  // namespace

void kernel::pack(const Call& call, const PackArguments& args) {
  move(call, args.format, args.input, args.output, true);
}
void kernel::unpack(const Call& call, const UnpackArguments& args) {
  move(call, args.format, args.output, args.input, false);
}

// For the form that a packed one replaces. Its whole pages then read as zeros, or as their file has them.
void kernel::releasePages(const Call& call, const ReleasePagesArguments& args) {
  const Operand& bytes = args.bytes;
  TF_REQUIRE(bytes.rank == 1 && bytes.dtype == DType::uint8 && isContiguous(bytes));
  const u64 page = sysconf(_SC_PAGESIZE), address = reinterpret_cast<u64>(bytes.data);
  const u64 begin = (address + page - 1) / page * page, end = (address + bytes.shape[0]) / page * page;
  if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_DONTNEED);
}

}  // namespace tf::TF_ISA
