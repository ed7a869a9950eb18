// Device memory and pinned memory. No address is used twice, so a stale pointer is always found out.
#pragma once

#include <string>

#include "executor.h"

namespace standin {

constexpr int kHost = -1;

struct Allocation {
  Span span;
  /** Its ordinal, or kHost for pinned memory. */
  int device;
  /** From when a stream reaches its allocation until it reaches its release. */
  bool usable = false;
  /** Whether its release has been asked for. */
  bool released = false;

  bool IsSeenBy(int other) const { return usable && (device == other || device == kHost); }
};

Allocation& Reserve(size_t bytes, int device);
/** Fills it with bits that are NaN in every float type, and -1 as an index. */
void MakeUsable(Allocation& allocation);
void Discard(Allocation& allocation);

/** The allocation that holds all of these bytes. */
Allocation* Find(uintptr_t address, size_t bytes);
/** Whether the address was ever given out. */
bool IsOurs(uintptr_t address);
std::string Describe(uintptr_t address);

}  // namespace standin
