// Usage: read-memory THREADS BYTES. Finds the fastest way for that many threads to read a buffer of that size, and
// prints it. Then, for each number on standard input, it reads so many bytes that way and prints a line.
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <thread>
#include <vector>

namespace {

#if defined(__AVX512F__)
constexpr long kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr long kVectorBytes = 32;
#else
constexpr long kVectorBytes = 16;
#endif

constexpr long kLineBytes = 64;
constexpr long kChunkBytes = 4 << 20;
constexpr int kTrials = 3;

using Vector = long __attribute__((vector_size(kVectorBytes)));

// Reads a chunk at so many places at once, and prefetches `ahead` bytes past each, unless that is 0.
template <int Streams>
void ReadChunk(const char* chunk, long ahead) {
  // An odd number of lines apart, so that the streams do not share the cache's sets.
  constexpr long kStreamBytes = kChunkBytes / Streams, kStride = kStreamBytes - kLineBytes;
  Vector folded = {};
  for (long at = 0; at < kStreamBytes; at += kLineBytes) {
#pragma GCC unroll 16
    for (int stream = 0; stream < Streams; ++stream) {
      const char* line = chunk + stream * kStride + at;
      if (ahead != 0) __builtin_prefetch(line + ahead);
      for (long part = 0; part < kLineBytes; part += kVectorBytes)
        folded ^= *reinterpret_cast<const Vector*>(line + part);
    }
  }
  [[maybe_unused]] volatile Vector kept = folded;
}

struct Pattern {
  void (*read)(const char*, long);
  int streams;
  long ahead;
};

struct Memory {
  const char* data;
  long chunks;
  int thread_count;

  // Goes round the buffer as often as it takes, and returns the seconds.
  double Read(const Pattern& pattern, long bytes) const {
    const auto start = std::chrono::steady_clock::now();
    std::atomic<long> next{0};
    const auto work = [&] {
      for (long chunk; (chunk = next++) < bytes / kChunkBytes;)
        pattern.read(data + chunk % chunks * kChunkBytes, pattern.ahead);
    };
    std::vector<std::thread> threads;
    for (int i = 1; i < thread_count; ++i) threads.emplace_back(work);
    work();
    for (std::thread& thread : threads) thread.join();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
};

Pattern FastestPattern(const Memory& memory) {
  std::vector<Pattern> patterns;
  for (long ahead : {0, 2048, 8192}) {
    patterns.insert(patterns.end(), {{ReadChunk<1>, 1, ahead},
                                     {ReadChunk<2>, 2, ahead / 2},
                                     {ReadChunk<4>, 4, ahead / 4},
                                     {ReadChunk<8>, 8, ahead / 8},
                                     {ReadChunk<16>, 16, ahead / 16}});
  }
  std::vector<double> seconds(patterns.size());
  for (int trial = 0; trial < kTrials; ++trial) {
    for (size_t i = 0; i < patterns.size(); ++i) {
      const double taken = memory.Read(patterns[i], memory.chunks * kChunkBytes);
      seconds[i] = trial == 0 ? taken : std::min(seconds[i], taken);
    }
  }
  return patterns[std::min_element(seconds.begin(), seconds.end()) - seconds.begin()];
}

}  // namespace

int main(int argc, char** argv) {
  const int thread_count = argc == 3 ? std::atoi(argv[1]) : 0;
  const long chunks = argc == 3 ? std::atol(argv[2]) / kChunkBytes : 0;
  if (thread_count < 1 || chunks < 1) {
    std::fputs("usage: read-memory THREADS BYTES\n", stderr);
    return 2;
  }
  // One chunk more, for the prefetches past the last.
  const long bytes = (chunks + 1) * kChunkBytes;
  void* data = std::aligned_alloc(kChunkBytes, bytes);
  if (data == nullptr) return std::perror("read-memory"), 1;
#if defined(MADV_HUGEPAGE)
  madvise(data, bytes, MADV_HUGEPAGE);
#endif
  // No two pages are equal, so that a hypervisor cannot merge them.
  std::iota(static_cast<long*>(data), static_cast<long*>(data) + bytes / sizeof(long), 0L);

  const Memory memory = {static_cast<char*>(data), chunks, thread_count};
  const Pattern fastest = FastestPattern(memory);
  std::printf("%d streams, %ld bytes ahead\n", fastest.streams, fastest.ahead);
  for (long wanted; std::fflush(stdout) == 0 && std::scanf("%ld", &wanted) == 1;)
    std::printf("%f\n", memory.Read(fastest, wanted));
}
