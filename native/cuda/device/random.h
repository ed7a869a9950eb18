// The draws of native/prebuilt/create.cc: a seed gives the same numbers on every device.
#pragma once

#include "base.h"

namespace tf {

struct Counter {
  u32 low, high;
};

// Threefry-2x32 with 20 rounds (Salmon et al., 2011).
TF_DEVICE Counter scramble(Counter key, Counter counter) {
  const int rotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
  const u32 keys[3] = {key.low, key.high, key.low ^ key.high ^ 0x1bd11bda};
  u32 low = counter.low + key.low, high = counter.high + key.high;
#pragma unroll
  for (int injection = 1; injection <= 5; injection++) {
#pragma unroll
    for (int round = 0; round < 4; round++) {
      const int bits = rotations[(injection - 1) % 2][round];
      low += high;
      high = (high << bits | high >> (32 - bits)) ^ low;
    }
    low += keys[injection % 3];
    high += keys[(injection + 1) % 3] + injection;
  }
  return {low, high};
}

TF_DEVICE float fractionOf(u32 bits) { return float(bits >> 8) * 0x1p-24f; }

// Box-Muller, with the series for the sine of half a turn that the CPU uses.
TF_DEVICE float normalOf(Counter bits) {
  const float radius = ::sqrtf(-2.0f * ::logf(fractionOf(bits.low) + 0x1p-24f));
  const float angle = (fractionOf(bits.high) - 0.5f) * 3.14159265f, square = angle * angle;
  const float tail = -1.0f / 5040 + square * (1.0f / 362880 + square * (-1.0f / 39916800));
  return radius * angle * (1.0f + square * (-1.0f / 6 + square * (1.0f / 120 + square * tail)));
}

// `state` holds the seed's halves, then the draw's.
template <bool Normal>
TF_DEVICE void drawRandom(Faults*, const i32* state, float* output, i64 count) {
  const Counter key = scramble({u32(state[0]), u32(state[1])}, {u32(state[2]), u32(state[3])});
  for (i64 at = firstThread(); at < count; at += allThreads()) {
    const Counter bits = scramble(key, {u32(at), u32(at >> 32)});
    output[at] = Normal ? normalOf(bits) : fractionOf(bits.low);
  }
}

}  // namespace tf
