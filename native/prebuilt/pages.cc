// Writes a step's keys and values into the pages of a cache. lib/ops/pages.ts describes the operands.
#include "kernels.h"

namespace tf::TF_ISA {
namespace {

template <DType D>
void writeToken(const WritePagesArguments& args, i64 token) {
  const Operand& pages = args.pages;
  const i64 slot = indexAt(args.slots, token * args.slots.strides[0]), positions = pages.shape[3];
  if (slot < 0 || slot >= pages.shape[0] * positions) return;
  Stored<D>* const corner = reinterpret_cast<Stored<D>*>(pages.data) + slot / positions * pages.strides[0] +
                            slot % positions * pages.strides[3];
  for (int half = 0; half < 2; half++) {
    const Operand& source = half == 0 ? args.key : args.value;
    for (i64 head = 0; head < pages.shape[2]; head++) {
      const float* from =
          reinterpret_cast<const float*>(source.data) + token * source.strides[0] + head * source.strides[1];
      Stored<D>* to = corner + half * pages.strides[1] + head * pages.strides[2];
      forVectors(0, pages.shape[4],
                 [&](i64 at, int count) TF_LAMBDA { store<D>(to + at, loadVector<F32>(from + at, count), count); });
    }
  }
}

}  // namespace

void kernel::writePages(const Call& call, const WritePagesArguments& args) {
  const Operand &pages = args.pages, &key = args.key, &value = args.value;
  TF_REQUIRE(pages.rank == 5 && pages.shape[1] == 2 && computeDType(pages.dtype) == DType::float32);
  TF_REQUIRE(key.rank == 3 && sameShape(key, value) && key.dtype == DType::float32 && value.dtype == DType::float32);
  TF_REQUIRE(isIndex(args.slots) && args.slots.rank == 1 && args.slots.shape[0] == key.shape[0]);
  TF_REQUIRE(key.shape[1] == pages.shape[2] && key.shape[2] == pages.shape[4]);
  TF_REQUIRE(isDenseAlong(pages, 4) && isDenseAlong(key, 2) && isDenseAlong(value, 2));
  if (countOf(key, 3) == 0) return;
  const auto write = pages.dtype == DType::float16    ? writeToken<DType::float16>
                     : pages.dtype == DType::bfloat16 ? writeToken<DType::bfloat16>
                                                      : writeToken<DType::float32>;
  parallelGrid(call, key.shape[0], 1, 2 * key.shape[1] * key.shape[2], [&](i64 first, i64 end, i64, i64) {
    for (i64 token = first; token < end; token++) write(args, token);
  });
}

}  // namespace tf::TF_ISA
