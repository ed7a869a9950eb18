#include "queue.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "totals.h"

namespace tf {
namespace {

// The arena is kept between runs, because fresh pages are slow to fill, and returned after this long without one.
constexpr std::chrono::seconds idleTime{5};

}  // namespace

Queue::Queue(Pool& pool, MatmulCore matmul, std::function<void()> notify)
    : workspace_(pool, matmul), notify_(std::move(notify)) {}

Queue::~Queue() {
  {
    std::lock_guard lock(mutex_);
    closing_ = true;
  }
  workspace_.cancelled = true;
  workArrived_.notify_all();
  if (runner_.joinable()) runner_.join();
  totals.queuedJobs -= i64(waiting_.size());
}

u64 Queue::submit(Plan& plan, bool small) {
  std::unique_lock lock(mutex_);
  const bool inPlace = small && finished_ == submitted_;
  if (!inPlace && !runner_.joinable()) runner_ = std::thread([this] { serve(); });
  // Room for the failure is made here, where running out of memory can still be thrown.
  const size_t mayFail = failures_.size() + waiting_.size() + 2;
  if (failures_.capacity() < mayFail) failures_.reserve(2 * mayFail);
  if (inPlace) {
    const u64 job = ++submitted_;
    run(plan, lock);
    return job;
  }
  waiting_.push_back({std::move(plan), nanosecondsNow()});
  totals.queuedJobs++;
  const u64 job = ++submitted_;
  lock.unlock();
  workArrived_.notify_one();
  return job;
}

void Queue::wait(u64 job) {
  std::unique_lock lock(mutex_);
  while (finished_ < std::min(job, submitted_)) {
    if (running_) {
      jobFinished_.wait(lock);
    } else {
      runNext(lock);
    }
  }
  if (!waiting_.empty()) workArrived_.notify_one();
}

void Queue::notifyAt(u64 job) {
  std::lock_guard lock(mutex_);
  if (finished_ >= job) return notify_();
  awaited_ = awaited_ == 0 ? job : std::min(awaited_, job);
}

u64 Queue::poll(std::vector<Failure>& failures) {
  std::lock_guard lock(mutex_);
  failures.insert(failures.end(), failures_.begin(), failures_.end());
  failures_.clear();
  return finished_;
}

u64 Queue::finished() {
  std::lock_guard lock(mutex_);
  return finished_;
}

void Queue::runNext(std::unique_lock<std::mutex>& lock) {
  Waiting next = std::move(waiting_.front());
  waiting_.pop_front();
  totals.waitNanoseconds += run(next.plan, lock) - next.since;
  totals.queuedJobs--;
}

i64 Queue::run(Plan& plan, std::unique_lock<std::mutex>& lock) {
  running_ = true;
  lock.unlock();
  const i64 start = nanosecondsNow();
  const Outcome outcome = plan.run(workspace_);
  totals.runNanoseconds += nanosecondsNow() - start;
  totals.finishedJobs++;
  lock.lock();
  running_ = false;
  finished_++;
  if (outcome.fault != Fault::none) failures_.push_back({finished_, outcome});
  jobFinished_.notify_all();
  if (awaited_ != 0 && finished_ >= awaited_) {
    awaited_ = 0;
    notify_();
  }
  return start;
}

void Queue::trim(std::unique_lock<std::mutex>& lock) {
  workspace_.arena.release();
  // Nobody may have asked after the last jobs, whose buffers are then still held.
  notify_();
  lock.unlock();
  trimHeap();
  lock.lock();
}

void Queue::serve() {
  std::unique_lock lock(mutex_);
  for (u64 trimmedAt = 0; !closing_;) {
    const u64 seen = submitted_;
    if (!waiting_.empty() && !running_) {
      runNext(lock);
    } else if (trimmedAt == seen) {
      workArrived_.wait(lock);
    } else if (workArrived_.wait_for(lock, idleTime) == std::cv_status::timeout && finished_ == seen &&
               submitted_ == seen) {
      trim(lock);
      trimmedAt = seen;
    }
  }
}

}  // namespace tf
