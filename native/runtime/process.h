// Runs a program, with no shell and at a low priority, from a thread of its own. Node's child_process forks on the
// JavaScript thread, which stalls the event loop in proportion to the memory in use.
// The program and its children end when this process does, even if that is killed.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace tf {

class Process {
 public:
  struct Result {
    // The errno, when the program could not be started.
    int startError = 0;
    // The exit status, or 128 plus the signal.
    int status = 0;
    // The start of what it wrote to either stream.
    std::string output;
  };

  Process(std::vector<std::string> arguments, std::vector<std::string> environment, std::function<void()> onExit);

  // Ends the program and its children, if they still run.
  ~Process();

  // Whether the program has ended, or does within this time.
  bool endsWithin(std::chrono::milliseconds time);

  // Blocks until the program has ended.
  const Result& result();

 private:
  void supervise();
  pid_t start(int outputPipe);
  void readOutput(int pipe, pid_t child);
  void stop();

  std::vector<std::string> arguments_, environment_;
  Result result_;
  std::mutex mutex_;
  std::condition_variable ended_;
  pid_t child_ = 0;
  bool stopped_ = false, finished_ = false;
  std::thread supervisor_;
};

}  // namespace tf
