#include "queue.h"

#include <algorithm>
#include <chrono>
#include <utility>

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
}

u64 Queue::submit(Plan plan, bool small) {
  std::unique_lock lock(mutex_);
  const bool inPlace = small && finished_ == submitted_;
  if (!inPlace && !runner_.joinable()) runner_ = std::thread([this] { serve(); });
  // Room for the failure is made here, where running out of memory can still be thrown.
  failures_.reserve(failures_.size() + waiting_.size() + 2);
  waiting_.push_back(std::move(plan));
  const u64 job = ++submitted_;
  if (inPlace) {
    runNext(lock);
  } else {
    lock.unlock();
    workArrived_.notify_one();
  }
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

void Queue::runNext(std::unique_lock<std::mutex>& lock) {
  Plan plan = std::move(waiting_.front());
  waiting_.pop_front();
  running_ = true;
  lock.unlock();
  const Outcome outcome = plan.run(workspace_);
  lock.lock();
  running_ = false;
  finished_++;
  if (outcome.fault != Fault::none) failures_.push_back({finished_, outcome});
  jobFinished_.notify_all();
  if (awaited_ != 0 && finished_ >= awaited_) {
    awaited_ = 0;
    notify_();
  }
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
      workspace_.arena.release();
      trimmedAt = seen;
    }
  }
}

}  // namespace tf
