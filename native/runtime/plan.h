// A flat list of kernel launches, decoded from the table that lib/runtime/plan.ts writes.
#pragma once

#include <atomic>
#include <cstddef>
#include <new>
#include <string>
#include <vector>

#include "../kernels/abi.h"
#include "memory.h"
#include "pool.h"

namespace tf {

struct Span {
  char* data;
  size_t bytes;
};

struct Outcome {
  Fault fault = Fault::none;
  i64 value = 0, limit = 0;
  // What a device's driver said, if the fault is no kernel's.
  std::string message{};
};

// What plans run on. One plan uses it at a time.
struct Workspace {
  // The scratch is reserved here, so that a plan with no arena cannot run out of memory.
  Workspace(Pool& sharedPool, CoreRunner coreRunner) : pool(sharedPool), runCore(coreRunner) {
    if (!scratch.reserve(scratchBytes)) throw std::bad_alloc();
  }

  Pool& pool;
  const CoreRunner runCore;
  Memory arena, scratch;
  std::atomic<bool> cancelled{false};
};

class Plan {
 public:
  Plan() = default;
  // Not copyable: operands point into its own vectors.
  Plan(Plan&&) = default;
  Plan& operator=(Plan&&) = default;

  // Replaces what it held, and reuses that memory. Throws std::invalid_argument unless the table is well formed and
  // every operand lies inside its buffer.
  void read(const double* table, size_t length, const std::vector<Span>& buffers, const std::vector<Kernel>& kernels);

  // Likewise for a device, which numbers its kernels itself and goes through the launches with what follows.
  void read(const double* table, size_t length, const std::vector<Span>& buffers, size_t kernelCount);
  void placeArena(Span arena);
  size_t steps() const { return launches_.size(); }
  size_t kernelAt(size_t step) const { return launches_[step].number; }
  // Only its operands, sizes and scalars are set.
  Call argumentsAt(size_t step) const;

  // Has the run write the clock here, in milliseconds: at its start, and after each launch.
  void recordTimes(double* times, size_t length);

  // Carries on after an error in the data, so that the results that do not depend on it are right.
  Outcome run(Workspace& workspace);

 private:
  class Reader;

  struct Launch {
    Kernel kernel;
    size_t number, firstOperand, firstSize, firstScalar;
    int operandCount, sizeCount, scalarCount;
  };

  struct ArenaPlace {
    size_t operand;
    i64 offset;
  };

  void readOperand(Reader& reader, const std::vector<Span>& buffers);

  i64 arenaBytes_ = 0;
  double* times_ = nullptr;
  std::vector<Launch> launches_;
  std::vector<Operand> operands_;
  std::vector<ArenaPlace> arenaPlaces_;
  std::vector<i64> integers_;
  std::vector<double> scalars_;
};

}  // namespace tf
