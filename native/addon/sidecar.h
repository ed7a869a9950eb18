// A helper program that lives as long as its object, or the JavaScript thread that made it. Node's child_process would
// fork on that thread, has no blocking read, and leaves a zombie behind when a worker ends.
#pragma once

#include <fcntl.h>
#include <napi.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "arguments.h"

namespace tf {

class Sidecar : public Napi::ObjectWrap<Sidecar> {
 public:
  static Napi::Function define(Napi::Env env) {
    return DefineClass(env, "Sidecar",
                       {InstanceMethod<&Sidecar::takeInput>("takeInput"), InstanceMethod<&Sidecar::output>("output"),
                        InstanceMethod<&Sidecar::stop>("stop")});
  }

  explicit Sidecar(const Napi::CallbackInfo& info) : ObjectWrap(info) {
    std::vector<std::string> command = toList(info[0], "the command", toText);
    std::vector<std::string> environment = toList(info[1], "the environment", toText);
    if (command.empty()) refuseArgument(info.Env(), "the command", "a program and its arguments");
    Descriptor theirs[streams];
    int error = 0;
    for (int i = 0; i < streams && error == 0; i++) error = connect(ours_[i], theirs[i]);
    if (error == 0) error = spawn(pointersTo(command), pointersTo(environment), theirs);
    if (error != 0) throw Napi::Error::New(info.Env(), "cannot start " + command[0] + ": " + std::strerror(error));
  }

  ~Sidecar() override { end(); }

 private:
  static constexpr int streams = 3;

  struct Descriptor {
    int number = -1;
    ~Descriptor() { reset(); }
    void reset() {
      if (number >= 0) close(std::exchange(number, -1));
    }
  };

  static std::vector<char*> pointersTo(std::vector<std::string>& strings) {
    std::vector<char*> pointers;
    for (std::string& text : strings) pointers.push_back(text.data());
    pointers.push_back(nullptr);
    return pointers;
  }

  // No other child may inherit an end, or the socket would stay open after this process has gone.
  static int connect(Descriptor& ours, Descriptor& theirs) {
    int ends[2];
#if defined(__linux__)
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return errno;
#else
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) return errno;
    for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
#endif
    ours.number = ends[0];
    theirs.number = ends[1];
    return 0;
  }

  int spawn(const std::vector<char*>& command, const std::vector<char*>& environment, const Descriptor* theirs) {
    // Nobody reads its errors until it has ended, so writing them must not block it.
    fcntl(theirs[STDERR_FILENO].number, F_SETFL, O_NONBLOCK);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    for (int i = 0; i < streams; i++) posix_spawn_file_actions_adddup2(&files, theirs[i].number, i);

    // In a group of its own it misses the terminal's Ctrl-C, and serves a parent that finishes its work first.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);

    pid_t child = 0;
    const int error = posix_spawn(&child, command[0], &files, &attributes, command.data(), environment.data());
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    if (error == 0) child_ = child;
    return error;
  }

  int end() {
    int status = 0;
    if (child_ == 0) return status;
    kill(child_, SIGKILL);
    while (waitpid(child_, &status, 0) < 0 && errno == EINTR) {
    }
    child_ = 0;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }

  Napi::Value takeInput(const Napi::CallbackInfo& info) {
    return Napi::Number::New(info.Env(), std::exchange(ours_[STDIN_FILENO].number, -1));
  }

  Napi::Value output(const Napi::CallbackInfo& info) {
    return Napi::Number::New(info.Env(), ours_[STDOUT_FILENO].number);
  }

  Napi::Value stop(const Napi::CallbackInfo& info) {
    Napi::Object result = Napi::Object::New(info.Env());
    result.Set("status", end());
    char errors[4096];
    const ssize_t bytes = recv(ours_[STDERR_FILENO].number, errors, sizeof errors, MSG_DONTWAIT);
    result.Set("errors", std::string(errors, bytes < 0 ? 0 : size_t(bytes)));
    for (Descriptor& descriptor : ours_) descriptor.reset();
    return result;
  }

  Descriptor ours_[streams];
  pid_t child_ = 0;
};

}  // namespace tf
