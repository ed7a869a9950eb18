// Work for a device that keeps its own order. The queue starts several such jobs, and only then waits for the oldest.
#pragma once

#include "plan.h"

namespace tf {

class DeviceJob {
 public:
  // No more are ever between their start and their end.
  static constexpr size_t maxStarted = 256;

  virtual ~DeviceJob() = default;

  // Whatever it reads or writes of the host's tensors, it has done when this returns. So has it steered its
  // loops, which stop once `aborted` is set.
  virtual void start(const std::atomic<bool>& aborted) noexcept = 0;
  virtual bool isOpenEnded() const noexcept { return false; }
  virtual bool hasEnded() noexcept = 0;
  // Blocks until it has ended.
  virtual Outcome finish() noexcept = 0;
};

}  // namespace tf
