// Native working memory: a queue's arena, and each thread's scratch.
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

// Asks for huge pages under the part of a range that can have them. Streaming through weights misses the TLB otherwise.
void adviseHugePages(char* data, size_t bytes);

}  // namespace tf
