// Kernels that make values out of nothing.
#include "kernels.h"

namespace tf::TF_ISA {
namespace {

TF_INLINE U32 rotateLeft(U32 value, int bits) { return value << bits | value >> (32 - bits); }

struct RandomBits {
  U32 first, second;
};

// Threefry-2x32 with 20 rounds (Salmon et al., 2011). A draw depends only on the key and its counter, so threads, lane
// counts and a later recomputation all give the same values.
TF_INLINE RandomBits threefry(u32 key0, u32 key1, U32 first, U32 second) {
  constexpr int rotations[8] = {13, 15, 26, 6, 17, 29, 16, 24};
  const u32 keys[3] = {key0, key1, key0 ^ key1 ^ 0x1bd11bda};
  first += keys[0];
  second += keys[1];
#pragma GCC unroll 20
  for (u32 round = 0; round < 20; round++) {
    first += second;
    second = rotateLeft(second, rotations[round % 8]) ^ first;
    if (round % 4 != 3) continue;
    const u32 injection = round / 4 + 1;
    first += keys[injection % 3];
    second += keys[(injection + 1) % 3] + injection;
  }
  return {first, second};
}

TF_INLINE F32 toUnitInterval(U32 bits) { return __builtin_convertvector((I32)(bits >> 8), F32) * 0x1p-24f; }

// Box-Muller. The angle is drawn from half a turn, where a short series gives its sine.
TF_INLINE F32 toNormal(RandomBits bits) {
  const F32 radius = squareRoot(-2.0f * log(toUnitInterval(bits.first) + 0x1p-24f));
  const F32 angle = (toUnitInterval(bits.second) - 0.5f) * 3.14159265f;
  return radius * angle *
         polynomial(angle * angle, 1.0f, -1.0f / 6, 1.0f / 120, -1.0f / 5040, 1.0f / 362880, -1.0f / 39916800);
}

template <DType D, class ValuesAt>
void fill(const Call& call, const Operand& output, i64 work, ValuesAt valuesAt) {
  TF_REQUIRE(output.dtype == D && isContiguous(output));
  auto* out = reinterpret_cast<Stored<D>*>(output.data);
  parallelGrid(call, 1, countOf(output, output.rank), work, [&](i64, i64, i64 begin, i64 end) {
    forVectors(begin, end, [&](i64 at, int count) TF_LAMBDA { store<D>(out + at, valuesAt(at), count); });
  });
}

}  // namespace

// Writes the value to a tensor of one element.
void kernel::scalar(const Call& call, const ScalarArguments& args) {
  TF_REQUIRE(args.output.rank == 0);
  withDType(args.output.dtype, [&](auto tag) {
    constexpr DType D = decltype(tag)::dtype;
    store<D>(reinterpret_cast<Stored<D>*>(args.output.data), fromScalar<D>(args.value), 1);
  });
}

void kernel::iota(const Call& call, const IotaArguments& args) {
  fill<DType::int64>(call, args.output, 1, [first = args.first](i64 at) { return counting(first + at); });
}

// The key is int32[4]: the seed's halves, then the draw's.
void kernel::random(const Call& call, const RandomArguments& args) {
  const Operand& state = args.key;
  TF_REQUIRE(state.dtype == DType::int32 && isContiguous(state) && countOf(state, state.rank) == 4);
  const auto* words = reinterpret_cast<const u32*>(state.data);
  const RandomBits key = threefry(words[0], words[1], splat<U32>(words[2]), splat<U32>(words[3]));
  const bool normal = args.normal;
  fill<DType::float32>(call, args.output, 32, [&](i64 at) TF_LAMBDA {
    const RandomBits bits = threefry(key.first[0], key.second[0], (U32)laneNumbers() + u32(at), splat<U32>(at >> 32));
    return normal ? toNormal(bits) : toUnitInterval(bits.first);
  });
}

}  // namespace tf::TF_ISA
