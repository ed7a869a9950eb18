#include "queue.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "totals.h"

namespace tf {
namespace {

constexpr i64 trimPeriodNanoseconds = std::chrono::nanoseconds(trimPeriod).count();

// Trimming the heap holds up malloc in other threads. So under load, this many times its duration pass until the next.
constexpr i64 heapTrimSpacing = 500;
constexpr i64 maxHeapTrimSpacing = std::chrono::nanoseconds(std::chrono::seconds(20)).count();

constexpr std::chrono::milliseconds longestOpenWait{50};

}  // namespace

Queue::Queue(Pool& pool, CoreRunner runCore, std::function<void()> notify)
    : workspace_(pool, runCore), notify_(std::move(notify)) {}

Queue::~Queue() {
  {
    std::lock_guard lock(mutex_);
    closing_ = true;
  }
  workspace_.cancelled = workspace_.aborted = true;
  workArrived_.notify_all();
  if (runner_.joinable()) runner_.join();
  for (Waiting& job : started_) job.onDevice->finish();
  totals.queuedJobs -= i64(waiting_.size() + started_.size());
}

// On submitting, where running out of memory can still be thrown.
void Queue::makeRoomForFailure() {
  const size_t mayFail = failures_.size() + (submitted_ - finished_) + 1;
  if (failures_.capacity() < mayFail) failures_.reserve(2 * mayFail);
}

u64 Queue::submit(Plan& plan, bool small) {
  std::unique_lock lock(mutex_);
  if (!small || plan.isOpenEnded() || finished_ != submitted_)
    return enqueue({std::move(plan), nullptr, nanosecondsNow()}, lock);
  makeRoomForFailure();
  const u64 job = ++submitted_;
  run(plan, lock);
  return job;
}

u64 Queue::submit(std::unique_ptr<DeviceJob> job) {
  std::unique_lock lock(mutex_);
  return enqueue({Plan(), std::move(job), nanosecondsNow()}, lock);
}

u64 Queue::enqueue(Waiting waiting, std::unique_lock<std::mutex>& lock) {
  if (!runner_.joinable()) runner_ = std::thread([this] { serve(); });
  makeRoomForFailure();
  const bool isOpenEnded = waiting.onDevice ? waiting.onDevice->isOpenEnded() : waiting.plan.isOpenEnded();
  waiting_.push_back(std::move(waiting));
  totals.queuedJobs++;
  const u64 job = waiting_.back().number = ++submitted_;
  if (isOpenEnded) lastOpenEnded_ = job;
  lock.unlock();
  workArrived_.notify_one();
  return job;
}

bool Queue::wait(u64 job) {
  std::unique_lock lock(mutex_);
  while (finished_ < std::min(job, submitted_)) {
    if (finished_ < lastOpenEnded_) {
      workArrived_.notify_one();
      const u64 awaited = std::min(job, lastOpenEnded_);
      if (!jobFinished_.wait_for(lock, longestOpenWait, [&] { return finished_ >= awaited; })) return false;
    } else if (running_) {
      jobFinished_.wait(lock);
    } else {
      runNext(lock);
    }
  }
  if (hasWork()) workArrived_.notify_one();
  return true;
}

void Queue::abort(u64 first, u64 last) {
  std::lock_guard lock(mutex_);
  if (first <= current_ && current_ <= last) workspace_.aborted = true;
  for (Waiting& job : waiting_) job.isAborted |= first <= job.number && job.number <= last;
}

void Queue::makeCurrent(const Waiting& job) {
  current_ = job.number;
  workspace_.aborted = job.isAborted;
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

void Queue::retain(std::shared_ptr<void> memory) {
  std::lock_guard lock(mutex_);
  if (finished_ < submitted_) retained_.emplace_back(submitted_, std::move(memory));
}

// Starts the next job, so that the device has work ahead of it, or else ends the oldest.
void Queue::advanceDevice(std::unique_lock<std::mutex>& lock) {
  // To start a loop is to run it, so it would keep the jobs before it from ending.
  const bool mayStart = !waiting_.empty() && waiting_.front().onDevice &&
                        started_.size() < (waiting_.front().onDevice->isOpenEnded() ? 1 : DeviceJob::maxStarted);
  Waiting* const next = mayStart ? &waiting_.front() : nullptr;
  Waiting* const oldest = started_.empty() ? nullptr : &started_.front();
  if (next != nullptr) makeCurrent(*next);
  running_ = true;
  lock.unlock();
  if (next != nullptr && (oldest == nullptr || !oldest->onDevice->hasEnded())) {
    const i64 now = nanosecondsNow();
    totals.waitNanoseconds += now - std::exchange(next->since, now);
    next->onDevice->start(workspace_.aborted);
    lock.lock();
    running_ = false;
    started_.splice(started_.end(), waiting_, waiting_.begin());
    return;
  }
  Outcome outcome = oldest->onDevice->finish();
  oldest->onDevice.reset();
  const i64 began = std::max(oldest->since, deviceBusyUntil_);
  deviceBusyUntil_ = nanosecondsNow();
  totals.runNanoseconds += deviceBusyUntil_ - began;
  totals.queuedJobs--;
  lock.lock();
  started_.pop_front();
  noteFinished(std::move(outcome));
}

void Queue::runNext(std::unique_lock<std::mutex>& lock) {
  if (!started_.empty() || waiting_.front().onDevice) return advanceDevice(lock);
  Waiting next = std::move(waiting_.front());
  waiting_.pop_front();
  makeCurrent(next);
  totals.waitNanoseconds += run(next.plan, lock) - next.since;
  totals.queuedJobs--;
}

i64 Queue::run(Plan& plan, std::unique_lock<std::mutex>& lock) {
  running_ = true;
  lock.unlock();
  const i64 start = nanosecondsNow();
  Outcome outcome = plan.run(workspace_);
  const i64 end = nanosecondsNow();
  totals.runNanoseconds += end - start;
  // Here, because the queue's own thread may never find the arena free.
  if (end >= nextArenaTrim_) {
    workspace_.arena.releaseIfOversized();
    nextArenaTrim_ = end + trimPeriodNanoseconds;
  }
  lock.lock();
  noteFinished(std::move(outcome));
  return start;
}

void Queue::noteFinished(Outcome outcome) {
  totals.finishedJobs++;
  running_ = false;
  finished_++;
  if (outcome.fault != Fault::none) failures_.push_back({finished_, std::move(outcome)});
  while (!retained_.empty() && retained_.front().first <= finished_) retained_.pop_front();
  jobFinished_.notify_all();
  if (awaited_ != 0 && finished_ >= awaited_) {
    awaited_ = 0;
    notify_();
  }
}

void Queue::trim(bool isIdle, std::unique_lock<std::mutex>& lock) {
  if (isIdle) workspace_.arena.release();
  // Nobody may have asked after the last jobs, whose buffers are then still held.
  notify_();
  const i64 start = nanosecondsNow();
  if (!isIdle && start < nextHeapTrim_) return;
  lock.unlock();
  trimHeap();
  nextHeapTrim_ = start + std::min(heapTrimSpacing * (nanosecondsNow() - start), maxHeapTrimSpacing);
  lock.lock();
}

void Queue::serve() {
  using Clock = std::chrono::steady_clock;
  std::unique_lock lock(mutex_);
  Clock::time_point nextTrim = Clock::now() + trimPeriod;
  for (u64 finishedAtTrim = 0; !closing_;) {
    if (Clock::now() >= nextTrim) {
      const bool isIdle = submitted_ == std::exchange(finishedAtTrim, finished_);
      trim(isIdle, lock);
      if (isIdle && submitted_ == finishedAtTrim && !closing_) workArrived_.wait(lock);
      nextTrim = Clock::now() + trimPeriod;
    } else if (hasWork() && !running_) {
      runNext(lock);
    } else {
      workArrived_.wait_until(lock, nextTrim);
    }
  }
}

}  // namespace tf
