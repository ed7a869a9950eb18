// Native memory: a queue's arena, each thread's scratch, and mapped files.
#pragma once

#include <cstddef>

namespace tf {

class Memory {
 public:
  Memory() = default;
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory() { release(); }

  // Grows to at least this size, and drops the contents if it has to. False when the system has no more.
  bool reserve(size_t bytes);
  void release();
  char* data() const { return data_; }

 private:
  char* data_ = nullptr;
  size_t bytes_ = 0;
};

// A part of a file, read-only.
class Mapping {
 public:
  // Throws std::runtime_error, also when the file does not have these bytes.
  Mapping(int descriptor, size_t position, size_t bytes);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  char* data() const { return pages_ + lead_; }

 private:
  // From the start of the first page.
  const size_t lead_, bytes_;
  char* pages_;
};

// Has malloc keep up to 256 MB of freed pages for reuse, in buffers of up to 32 MB.
void keepFreedPages();

// Hands the pages that malloc keeps for reuse back to the system.
void trimHeap();

// Asks for huge pages under the part of a range that can have them. Streaming through weights misses the TLB otherwise.
void adviseHugePages(char* data, size_t bytes);

}  // namespace tf
