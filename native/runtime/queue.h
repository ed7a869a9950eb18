// Runs one JavaScript thread's plans in order. Jobs are numbered from 1.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "plan.h"

namespace tf {

class Queue {
 public:
  struct Failure {
    u64 job;
    Outcome outcome;
  };

  // `notify` may be called on any thread, and must not call back in. It is also called after a while with no work.
  Queue(Pool& pool, MatmulCore matmul, std::function<void()> notify);

  // Drops the jobs that have not started, and ends the running one at its next launch.
  ~Queue();

  // A small plan on an idle queue has run when this returns: handing it over would cost more than it does. Any other
  // is moved from.
  u64 submit(Plan& plan, bool small);

  // Blocks until the job has finished. The caller runs jobs itself when no other thread does.
  void wait(u64 job);

  // Asks for one notification, once the job has finished.
  void notifyAt(u64 job);

  // The number of finished jobs. Those among them that failed since the last call are added to `failures`.
  u64 poll(std::vector<Failure>& failures);

  u64 finished();

 private:
  struct Waiting {
    Plan plan;
    i64 since;
  };

  void serve();
  // Returns when it began.
  i64 run(Plan& plan, std::unique_lock<std::mutex>& lock);
  void trim(std::unique_lock<std::mutex>& lock);
  void runNext(std::unique_lock<std::mutex>& lock);

  Workspace workspace_;
  const std::function<void()> notify_;
  std::mutex mutex_;
  std::condition_variable workArrived_, jobFinished_;
  std::deque<Waiting> waiting_;
  std::vector<Failure> failures_;
  u64 submitted_ = 0, finished_ = 0, awaited_ = 0;
  bool running_ = false, closing_ = false;
  std::thread runner_;
};

}  // namespace tf
