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
#include <system_error>
#include <utility>

namespace tf {
namespace {

constexpr size_t maxOutputBytes = 16 << 10;
constexpr int exitCheckMilliseconds = 100;
constexpr int niceness = 10;

std::vector<char*> pointersTo(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

void check(int error) {
  if (error != 0) throw std::system_error(error, std::generic_category());
}

struct Pipe {
  // Another thread's child must not inherit it, or it would stay open after ours has ended.
  Pipe() {
#if defined(__linux__)
    if (pipe2(ends, O_CLOEXEC) != 0) check(errno);
#else
    if (pipe(ends) != 0) check(errno);
    for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
#endif
  }
  Pipe(const Pipe&) = delete;
  ~Pipe() {
    close(ends[0]);
    closeWriting();
  }

  void closeWriting() {
    if (ends[1] >= 0) close(std::exchange(ends[1], -1));
  }

  int ends[2];
};

// In a process group of its own, so that one signal reaches its children too. A stream that is -1 is /dev/null.
int spawn(pid_t& child, char* const* arguments, char* const* environment, int input, int output) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    const int from = stream == STDIN_FILENO ? input : output;
    from < 0 ? posix_spawn_file_actions_addopen(&files, stream, "/dev/null", O_RDWR, 0)
             : posix_spawn_file_actions_adddup2(&files, from, stream);
  }

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setpgroup(&attributes, 0);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

  const int error = posix_spawn(&child, arguments[0], &files, &attributes, arguments, environment);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

int reap(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

// It leaves the child to be reaped, so that its number, and its group's, cannot go to another process yet.
bool hasExited(pid_t child, bool block) {
  siginfo_t info{};
  while (waitid(P_PID, child, &info, WEXITED | WNOWAIT | (block ? 0 : WNOHANG)) != 0) {
    if (errno != EINTR) return true;
  }
  return info.si_pid != 0;
}

// A shell that kills a process group once its input closes, which the system sees to when this process is killed.
// PR_SET_PDEATHSIG would not reach the program's children.
class Watchdog {
 public:
  Watchdog() {
    std::vector<std::string> command{"/bin/sh", "-c", "read group && { read rest; kill -s KILL -- -$group; }"};
    char* const noVariables[] = {nullptr};
    const int error = spawn(shell_, pointersTo(command).data(), noVariables, input_.ends[0], -1);
    if (error != ENOENT) check(error);
    if (error != 0) shell_ = 0;
  }

  ~Watchdog() {
    if (shell_ == 0) return;
    kill(shell_, SIGKILL);
    reap(shell_);
  }

  void watch(pid_t group) {
    const std::string line = std::to_string(group) + "\n";
    // An empty pipe takes a short line whole.
    [[maybe_unused]] const ssize_t written = write(input_.ends[1], line.data(), line.size());
  }

 private:
  Pipe input_;
  pid_t shell_ = 0;
};

}  // namespace

Process::Process(std::vector<std::string> arguments, std::vector<std::string> environment, std::function<void()> onExit)
    : arguments_(std::move(arguments)), environment_(std::move(environment)) {
  result_.output.reserve(maxOutputBytes);
  supervisor_ = std::thread([this, onExit = std::move(onExit)] {
    try {
      supervise();
    } catch (const std::system_error& error) {
      result_.startError = error.code().value();
    } catch (const std::bad_alloc&) {
      result_.startError = ENOMEM;
    }
    {
      std::lock_guard lock(mutex_);
      finished_ = true;
    }
    ended_.notify_all();
    onExit();
  });
}

Process::~Process() {
  stop();
  result();
}

bool Process::endsWithin(std::chrono::milliseconds time) {
  std::unique_lock lock(mutex_);
  return finished_ || (time.count() > 0 && ended_.wait_for(lock, time, [this] { return finished_; }));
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
#if defined(__linux__)
  // On Linux this lowers the calling thread alone, and the child inherits it from its first instruction.
  setpriority(PRIO_PROCESS, 0, std::max(niceness, getpriority(PRIO_PROCESS, 0)));
#endif
  pid_t child;
  {
    Watchdog watchdog;
    Pipe output;
    child = start(output.ends[1]);
    watchdog.watch(child);
    output.closeWriting();
    readOutput(output.ends[0], child);
    hasExited(child, true);
    // For what it has left running.
    stop();
    std::lock_guard lock(mutex_);
    child_ = 0;
  }
  result_.status = reap(child);
}

pid_t Process::start(int outputPipe) {
  const std::vector<char*> arguments = pointersTo(arguments_), environment = pointersTo(environment_);
  std::lock_guard lock(mutex_);
  if (stopped_) check(ECANCELED);
  pid_t child = 0;
  check(spawn(child, arguments.data(), environment.data(), -1, outputPipe));
#if !defined(__linux__)
  setpriority(PRIO_PGRP, child, niceness);
#endif
  return child_ = child;
}

// The pipe stays open after the program's end if it has left a child running.
void Process::readOutput(int pipe, pid_t child) {
  for (char chunk[4096];;) {
    const bool isOver = hasExited(child, false);
    if (isOver && result_.output.size() == maxOutputBytes) return;
    pollfd awaited = {pipe, POLLIN, 0};
    const int ready = poll(&awaited, 1, isOver ? 0 : exitCheckMilliseconds);
    if (ready == 0 && isOver) return;
    if (ready == 0) continue;
    const ssize_t bytes = ready < 0 ? -1 : read(pipe, chunk, sizeof chunk);
    if (bytes < 0 && errno == EINTR) continue;
    if (bytes <= 0) return;
    result_.output.append(chunk, std::min(size_t(bytes), maxOutputBytes - result_.output.size()));
  }
}

}  // namespace tf
