#include "memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <utility>

#include "totals.h"

#if defined(__GLIBC__)
#include <malloc.h>
#endif

#if defined(TF_SANITIZE)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(address, bytes)
#endif

namespace tf {
namespace {

constexpr size_t hugePage = 2 << 20;

}  // namespace

bool Memory::reserve(size_t bytes) {
  if (bytes > bytes_) {
    release();
    // Mapped, not from malloc, so that releasing it really returns it. Pages that stay untouched cost nothing.
    const size_t rounded = (bytes + bytes / 4 + hugePage - 1) / hugePage * hugePage;
    void* mapped = mmap(nullptr, rounded, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return false;
    data_ = static_cast<char*>(mapped);
    bytes_ = rounded;
    totals.workingBytes += bytes_;
    if (bytes > hugePage / 2) adviseHugePages(data_, bytes_);
  }
  mostReserved_ = std::max(mostReserved_, bytes);
  ASAN_UNPOISON_MEMORY_REGION(data_, bytes);
  ASAN_POISON_MEMORY_REGION(data_ + bytes, bytes_ - bytes);
  return true;
}

void Memory::release() {
  if (data_ == nullptr) return;
  ASAN_UNPOISON_MEMORY_REGION(data_, bytes_);
  munmap(data_, bytes_);
  totals.workingBytes -= bytes_;
  data_ = nullptr;
  bytes_ = 0;
}

void Memory::releaseIfOversized() {
  if (std::max(std::exchange(mostReserved_, 0), hugePage) < bytes_ / 2) release();
}

void keepFreedPages() {
#if defined(__GLIBC__)
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
#endif
}

void trimHeap() {
#if defined(__GLIBC__)
  malloc_trim(0);
#endif
}

void adviseHugePages([[maybe_unused]] char* data, [[maybe_unused]] size_t bytes) {
#if defined(MADV_HUGEPAGE)
  const uintptr_t address = reinterpret_cast<uintptr_t>(data);
  const uintptr_t begin = (address + hugePage - 1) / hugePage * hugePage, end = (address + bytes) / hugePage * hugePage;
  if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
#endif
}

}  // namespace tf
