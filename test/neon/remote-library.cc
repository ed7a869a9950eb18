// Takes the place of native/runtime/library.cc in an addon whose only instruction set is NEON. Each of its kernels
// forwards its launch to kernel-server.cc, so everything above the kernels is the real thing, at the host's speed.
#include <spawn.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <mutex>
#include <utility>

#include "../../native/runtime/library.h"
#include "channel.h"

namespace tf {
namespace {

constexpr size_t maxKernels = 8192;

Kernel forwarderOf(size_t kernel);

u64 extentOf(const Operand& operand) {
  i64 last = 0;
  for (int dim = 0; dim < operand.rank; dim++) {
    if (operand.shape[dim] == 0) return 0;
    last += (operand.shape[dim] - 1) * operand.strides[dim];
  }
  return (last + 1) * elementBytes[int(operand.dtype)];
}

// In the order of their addresses.
std::vector<Region> regionsOf(const Call& call) {
  std::vector<Region> spans, regions;
  for (int i = 0; i < call.operandCount; i++) spans.push_back({u64(call.operands[i].data), extentOf(call.operands[i])});
  std::sort(spans.begin(), spans.end(), [](const Region& a, const Region& b) { return a.address < b.address; });
  for (const Region& span : spans) {
    if (regions.empty() || span.address > regions.back().address + regions.back().bytes) regions.push_back(span);
    Region& last = regions.back();
    last.bytes = std::max(last.bytes, span.address + span.bytes - last.address);
  }
  return regions;
}

int startServer() {
  const char* command = getenv("TRACEFUSE_TEST_KERNEL_SERVER");
  int ends[2];
  if (command == nullptr || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) throw ChannelClosed();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  const char* arguments[] = {"qemu-aarch64", command, nullptr};
  pid_t child;
  const int error = posix_spawnp(&child, arguments[0], &actions, nullptr, const_cast<char**>(arguments), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (error != 0) throw std::runtime_error(std::string("cannot start qemu-aarch64: ") + strerror(error));
  return ends[0];
}

class Server {
 public:
  // Never destroyed, because a queue's thread may be in a launch at exit. The server ends when its socket closes.
  static Server& shared() {
    static Server& server = *new Server;
    return server;
  }

  const KernelSet* kernelSet() const { return &set_; }

  std::vector<Kernel> load(const std::string& path, const std::vector<std::string>& names) {
    const std::lock_guard<std::mutex> lock(mutex_);
    if (names_.size() + names.size() > maxKernels) throw std::runtime_error("too many kernels to forward");
    channel_.send(Request::load);
    channel_.sendText(path);
    channel_.send(u64(names.size()));
    for (const std::string& name : names) channel_.sendText(name);
    channel_.flush();
    if (const std::string error = channel_.receiveText(); !error.empty()) throw std::runtime_error(error);
    std::vector<Kernel> kernels;
    for (const std::string& name : names) kernels.push_back(add(name).kernel);
    return kernels;
  }

  void launch(size_t kernel, const Call& call) {
    const std::lock_guard<std::mutex> lock(mutex_);
    try {
      const std::vector<Region> regions = regionsOf(call);
      sendLaunch(kernel, call, regions);
      receiveResults(call, regions);
    } catch (const ChannelClosed&) {
      fprintf(stderr, "\nThe emulated process ended in the NEON kernel %s\n", names_[kernel].c_str());
      _exit(1);
    }
  }

 private:
  Server() : channel_(startServer()) {
    set_.panelWidth = int(channel_.receive<i64>());
    set_.count = int(channel_.receive<i64>());
    for (int i = 0; i < set_.count; i++) prebuilt_.push_back(add(channel_.receiveText()));
    set_.kernels = prebuilt_.data();
  }

  NamedKernel add(const std::string& name) {
    names_.push_back(name);
    return {names_.back().c_str(), forwarderOf(names_.size() - 1)};
  }

  void sendLaunch(size_t kernel, const Call& call, const std::vector<Region>& regions) {
    channel_.send(Request::launch);
    channel_.send(u64(kernel));
    channel_.send(i64(call.threads));
    channel_.sendList(call.sizes, call.sizeCount);
    channel_.sendList(call.scalars, call.scalarCount);
    channel_.sendList(regions.data(), regions.size());
    for (const Region& region : regions) channel_.sendBytes(reinterpret_cast<char*>(region.address), region.bytes);
    channel_.send(u64(call.operandCount));
    for (int i = 0; i < call.operandCount; i++) {
      const Operand& operand = call.operands[i];
      u64 region = regions.size() - 1;
      while (regions[region].address > u64(operand.data)) region--;
      channel_.send(PlacedOperand{region, u64(operand.data) - regions[region].address, operand.dtype});
      channel_.sendList(operand.shape, operand.rank);
      channel_.sendList(operand.strides, operand.rank);
    }
    channel_.flush();
  }

  void receiveResults(const Call& call, const std::vector<Region>& regions) {
    const Report report = channel_.receive<Report>();
    for (const Region& region : regions) {
      std::vector<char> result(region.bytes);
      channel_.receiveBytes(result.data(), result.size());
      // An input may be a read-only mapping.
      char* const data = reinterpret_cast<char*>(region.address);
      if (!std::equal(result.begin(), result.end(), data)) std::copy(result.begin(), result.end(), data);
    }
    if (report.fault != Fault::none) call.fail(call, report.fault, report.value, report.limit);
  }

  std::mutex mutex_;
  Channel channel_;
  std::deque<std::string> names_;
  std::vector<NamedKernel> prebuilt_;
  KernelSet set_{};
};

[[gnu::noinline]] void launchRemotely(size_t kernel, const Call& call) { Server::shared().launch(kernel, call); }

// A kernel is a bare function, so each number needs one of its own.
template <size_t kernel>
void forward(const Call& call) {
  launchRemotely(kernel, call);
}

template <size_t... kernels>
constexpr std::array<Kernel, maxKernels> forwarders(std::index_sequence<kernels...>) {
  return {forward<kernels>...};
}

Kernel forwarderOf(size_t kernel) {
  static constexpr std::array<Kernel, maxKernels> all = forwarders(std::make_index_sequence<maxKernels>());
  return all[kernel];
}

}  // namespace

std::vector<InstructionSet> supportedInstructionSets() { return {{"neon", Server::shared().kernelSet()}}; }

std::vector<Kernel> loadKernels(const std::string& path, const std::vector<std::string>& names) {
  const std::string self = "/proc/self/";
  const bool isOurs = path.compare(0, self.size(), self) == 0;
  return Server::shared().load(isOurs ? "/proc/" + std::to_string(getpid()) + path.substr(self.size() - 1) : path,
                               names);
}

// It is linked with -z nodelete.
void keepThisLibraryLoaded() {}

}  // namespace tf
