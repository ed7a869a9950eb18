// What a module that was compiled for the host and the stand-in driver know of each other. It includes nothing, since
// every module is compiled with it.
#pragma once

namespace standin {

struct Dim3 {
  unsigned x, y, z;
};

/** A module exports one for each kernel, as `standin_entry_` and the kernel's name. */
struct Entry {
  void (*call)(void** parameters);
  /** The size of each parameter, then 0. */
  const unsigned* sizes;
  unsigned max_threads;
};

enum class Shuffle { kIndex, kUp, kDown, kXor };

/** Returns how many threads passed true. */
int SyncBlock(int line, bool predicate);
void SyncWarp(unsigned mask);
unsigned long long ShuffleBits(Shuffle kind, unsigned mask, unsigned long long bits, int argument, int width);
unsigned Ballot(unsigned mask, bool predicate);
void CheckAtomic(void* address, unsigned size);

}  // namespace standin
