// The compute threads, one set for the whole process.
#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>

#include "../kernels/abi.h"

namespace tf {

class Pool {
 public:
  // The first call decides the size. The pool is never destroyed, so that exit() does not have to wait for a run.
  static Pool& shared(int threads);

  int threads() const { return threads_; }

  // The caller works too. It runs the tasks alone for as long as another caller has the pool.
  void run(i64 tasks, Task task, const void* context, char* scratch);

 private:
  // Each thread works through a range of its own from the front, which keeps its data in its cache, and then takes
  // from the back of the others'. Both ends are in one word, so a claim is one compare-and-swap.
  struct alignas(64) Range {
    std::atomic<u64> ends{0};
  };

  // Waits for a change of an atomic: by spinning briefly, and then asleep.
  class Signal {
   public:
    template <class Condition>
    void waitUntil(Condition holds);
    // False if `trimPeriod` passes first.
    template <class Condition>
    bool waitAWhile(Condition holds);
    void notify();

   private:
    std::atomic<int> sleepers_{0};
    std::mutex mutex_;
    std::condition_variable wake_;
  };

  explicit Pool(int threads);
  void startWorkers();
  void serve(int self);
  void share(i64 first, i64 end, Task task, const void* context, char* scratch);
  void work(int self, char* scratch);
  bool claim(int owner, bool fromFront, i64& index);

  const int threads_;
  const std::unique_ptr<Range[]> ranges_;
  std::atomic<bool> taken_{false};
  bool started_ = false;

  // Read only after a claim, which keeps the round from ending.
  Task task_ = nullptr;
  const void* context_ = nullptr;

  // Counts tasks, not threads, so that a worker that is asleep or preempted between tasks holds nobody up.
  alignas(64) std::atomic<i64> unfinished_{0};
  alignas(64) std::atomic<u64> round_{0};
  Signal roundStarted_, roundFinished_;
};

}  // namespace tf
