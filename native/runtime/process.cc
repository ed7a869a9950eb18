#include "process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

namespace tf {
namespace {

constexpr size_t maxOutputBytes = 16 << 10;
constexpr int maxSilenceMilliseconds = 10 * 60 * 1000;
constexpr int niceness = 10;

std::vector<char*> pointersTo(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// Another thread's child must not inherit the pipe, or it would stay open after ours has ended.
int openPipe(int ends[2]) {
#if defined(__linux__)
  return pipe2(ends, O_CLOEXEC);
#else
  if (pipe(ends) != 0) return -1;
  fcntl(ends[0], F_SETFD, FD_CLOEXEC);
  fcntl(ends[1], F_SETFD, FD_CLOEXEC);
  return 0;
#endif
}

}  // namespace

Process::Process(std::vector<std::string> arguments, std::vector<std::string> environment, std::function<void()> onExit)
    : arguments_(std::move(arguments)), environment_(std::move(environment)) {
  result_.output.reserve(maxOutputBytes);
  supervisor_ = std::thread([this, onExit = std::move(onExit)] {
    supervise();
    finished_ = true;
    onExit();
  });
}

Process::~Process() {
  stop();
  result();
}

const Process::Result& Process::result() {
  if (supervisor_.joinable()) supervisor_.join();
  return result_;
}

void Process::stop() {
  std::lock_guard lock(mutex_);
  stopped_ = true;
  if (child_ != 0) kill(-child_, SIGKILL);
}

void Process::supervise() {
  int ends[2];
  if (openPipe(ends) != 0) {
    result_.startError = errno;
    return;
  }
  try {
    result_.startError = start(ends[1]);
  } catch (const std::bad_alloc&) {
    result_.startError = ENOMEM;
  }
  close(ends[1]);
  if (result_.startError == 0) readOutput(ends[0]);
  close(ends[0]);
  if (result_.startError != 0) return;

  // Once the child is reaped its number may go to another process, so stop() must not see it any more.
  std::unique_lock lock(mutex_);
  const pid_t child = std::exchange(child_, 0);
  lock.unlock();
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  result_.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

int Process::start(int outputPipe) {
  const std::vector<char*> arguments = pointersTo(arguments_), environment = pointersTo(environment_);
  std::lock_guard lock(mutex_);
  if (stopped_) return ECANCELED;
#if defined(__linux__)
  // On Linux this lowers the calling thread alone, and the child inherits it from its first instruction.
  setpriority(PRIO_PROCESS, 0, std::max(niceness, getpriority(PRIO_PROCESS, 0)));
#endif

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&files, outputPipe, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, outputPipe, STDERR_FILENO);

  // A group of its own, so that stop() reaches the compiler's children too.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setpgroup(&attributes, 0);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0], &files, &attributes, arguments.data(), environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) return error;
  child_ = child;
#if !defined(__linux__)
  setpriority(PRIO_PGRP, child, niceness);
#endif
  return 0;
}

void Process::readOutput(int pipe) {
  for (char chunk[4096];;) {
    pollfd awaited = {pipe, POLLIN, 0};
    const int ready = poll(&awaited, 1, maxSilenceMilliseconds);
    if (ready == 0) return stop();
    const ssize_t bytes = ready < 0 ? -1 : read(pipe, chunk, sizeof chunk);
    if (bytes < 0 && errno == EINTR) continue;
    if (bytes <= 0) return;
    result_.output.append(chunk, std::min(size_t(bytes), maxOutputBytes - result_.output.size()));
  }
}

}  // namespace tf
