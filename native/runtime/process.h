// Runs a program, with no shell and at a low priority, from a thread of its own. Node's child_process forks on the
// JavaScript thread, which stalls the event loop in proportion to the memory in use.
#pragma once

#include <sys/types.h>

#include <atomic>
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

  bool finished() const { return finished_; }

  // Blocks until the program has ended.
  const Result& result();

 private:
  void supervise();
  int start(int outputPipe);
  void readOutput(int pipe);
  void stop();

  std::vector<std::string> arguments_, environment_;
  Result result_;
  std::mutex mutex_;
  pid_t child_ = 0;
  bool stopped_ = false;
  std::atomic<bool> finished_{false};
  std::thread supervisor_;
};

}  // namespace tf
