// Native memory: a queue's arena, each thread's scratch, and malloc's spare pages.
#pragma once

#include <chrono>
#include <cstddef>

namespace tf {

// Working memory is kept between runs, because fresh pages are slow to fill. It goes when it was not needed for this
// long.
constexpr std::chrono::milliseconds trimPeriod{2500};

class Memory {
 public:
  Memory() = default;
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory() { release(); }

  // Grows to at least this size, and drops the contents if it has to. False when the system has no more.
  bool reserve(size_t bytes);
  void release();
  // Releases it if less than half was reserved since the last call.
  void releaseIfOversized();
  char* data() const { return data_; }

 private:
  char* data_ = nullptr;
  size_t bytes_ = 0, mostReserved_ = 0;
};

// Has malloc keep up to 256 MB of freed pages for reuse, in buffers of up to 32 MB.
void keepFreedPages();

// Hands the pages that malloc keeps for reuse back to the system.
void trimHeap();

// Asks for huge pages under the part of a range that can have them. Streaming through weights misses the TLB otherwise.
void adviseHugePages(char* data, size_t bytes);

}  // namespace tf
