// Usage: fma-peak THREADS. Prints the float32 multiply-add rate of that many threads at once, in GFLOP/s.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

namespace {

// Each accumulator is one chain of dependent FMAs. There must be at least latency times ports of them, and all must
// stay in registers beside the two operands.
#if defined(__AVX512F__)
constexpr int kLanes = 16, kAccumulators = 24;
#elif defined(__AVX__)
constexpr int kLanes = 8, kAccumulators = 12;
#elif defined(__aarch64__)
constexpr int kLanes = 4, kAccumulators = 24;
#else
constexpr int kLanes = 4, kAccumulators = 12;
#endif

constexpr long kSteps = 25'000'000;
constexpr int kTrials = 15;

using Vector = float __attribute__((vector_size(kLanes * sizeof(float))));

// Hides a value from the optimiser, so that work is neither hoisted, merged nor dropped. Emits no instruction.
inline void Opaque(Vector& value) {
#if defined(__aarch64__)
  asm volatile("" : "+w"(value));
#else
  asm volatile("" : "+v"(value));
#endif
}

void MultiplyAdd() {
  Vector left = Vector{} + 1e-3f, right = Vector{} + 1e-4f;
  Vector sums[kAccumulators] = {};
  for (long step = 0; step < kSteps; ++step) {
#pragma GCC unroll 32
    for (int i = 0; i < kAccumulators; ++i) {
      Opaque(left);
      sums[i] += left * right;
    }
  }
#pragma GCC unroll 32
  for (int i = 0; i < kAccumulators; ++i) Opaque(sums[i]);
}

double MeasureGflops(int thread_count) {
  const auto start = std::chrono::steady_clock::now();
  std::vector<std::thread> threads;
  for (int i = 0; i < thread_count; ++i) threads.emplace_back(MultiplyAdd);
  for (std::thread& thread : threads) thread.join();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  return 2.0 * kLanes * kAccumulators * kSteps * thread_count / elapsed.count() / 1e9;
}

}  // namespace

int main(int argc, char** argv) {
  const int thread_count = argc == 2 ? std::atoi(argv[1]) : 0;
  if (thread_count < 1) {
    std::fputs("usage: fma-peak THREADS\n", stderr);
    return 2;
  }
  // Noise only ever slows a trial down, so the best one is the peak.
  double peak = 0;
  for (int trial = 0; trial < kTrials; ++trial) peak = std::max(peak, MeasureGflops(thread_count));
  std::printf("%.1f\n", peak);
}
