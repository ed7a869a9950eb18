// An arm64 program that runs the launches of remote-library.cc, on the real pool and the real NEON kernels.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <mutex>

#include "../../native/runtime/library.h"
#include "../../native/runtime/memory.h"
#include "../../native/runtime/pool.h"
#include "channel.h"

namespace tf {

// library.cc lists it, but it is not worth compiling here.
namespace baseline {
extern const KernelSet kernelSet{};
}

struct Run {
  Pool& pool;
  char* scratch;
  std::mutex mutex{};
  Report report{};
};

namespace {

// A region's copy, as aligned as the original, between sentinels that show a write past either end.
class Copy {
 public:
  explicit Copy(const Region& region) : storage_(region.bytes + 3 * margin, sentinel), bytes_(region.bytes) {
    start_ = margin + (region.address - u64(storage_.data())) % margin;
  }

  char* data() { return storage_.data() + start_; }
  size_t bytes() const { return bytes_; }

  bool isIntact() const {
    const auto untouched = [](char byte) { return byte == sentinel; };
    return std::all_of(storage_.begin(), storage_.begin() + start_, untouched) &&
           std::all_of(storage_.begin() + start_ + bytes_, storage_.end(), untouched);
  }

 private:
  static constexpr size_t margin = 64;
  static constexpr char sentinel = 0x5a;

  std::vector<char> storage_;
  size_t start_, bytes_;
};

void parallelFor(const Call& call, i64 tasks, Task task, const void* context) {
  call.run->pool.run(tasks, task, context, call.run->scratch);
}

void fail(const Call& call, Fault fault, i64 value, i64 limit) {
  const std::lock_guard<std::mutex> lock(call.run->mutex);
  if (call.run->report.fault == Fault::none) call.run->report = {fault, value, limit};
}

class Server {
 public:
  Server() {
    if (!scratch_.reserve(scratchBytes)) throw std::bad_alloc();
    channel_.send(i64(set_.panelWidth));
    channel_.send(i64(set_.count));
    for (int i = 0; i < set_.count; i++) {
      channel_.sendText(set_.kernels[i].name);
      kernels_.push_back(set_.kernels[i].kernel);
    }
  }

  [[noreturn]] void serve() {
    for (;;) {
      channel_.flush();
      channel_.receive<Request>() == Request::load ? load() : launch();
    }
  }

 private:
  void load() {
    const std::string path = channel_.receiveText();
    std::vector<std::string> names(channel_.receive<u64>());
    for (std::string& name : names) name = channel_.receiveText();
    try {
      for (Kernel kernel : loadKernels(path, names)) kernels_.push_back(kernel);
      channel_.sendText("");
    } catch (const std::runtime_error& error) {
      channel_.sendText(error.what());
    }
  }

  void launch() {
    const Kernel kernel = kernels_.at(channel_.receive<u64>());
    Run run{Pool::shared(int(channel_.receive<i64>())), scratch_.data()};
    const std::vector<i64> sizes = channel_.receiveList<i64>();
    const std::vector<double> scalars = channel_.receiveList<double>();
    std::deque<Copy> copies;
    for (const Region& region : channel_.receiveList<Region>()) {
      channel_.receiveBytes(copies.emplace_back(region).data(), region.bytes);
    }
    std::deque<std::vector<i64>> lists;
    std::vector<Operand> operands(channel_.receive<u64>());
    for (Operand& operand : operands) {
      const PlacedOperand placed = channel_.receive<PlacedOperand>();
      const std::vector<i64>& shape = lists.emplace_back(channel_.receiveList<i64>());
      const std::vector<i64>& strides = lists.emplace_back(channel_.receiveList<i64>());
      operand = {copies[placed.region].data() + placed.offset, placed.dtype, int(shape.size()), shape.data(),
                 strides.data()};
    }

    kernel({operands.data(), sizes.data(), scalars.data(), int(operands.size()), int(sizes.size()), int(scalars.size()),
            run.pool.threads(), parallelFor, fail, set_.runCore, &run});

    channel_.send(run.report);
    for (Copy& copy : copies) {
      if (!copy.isIntact()) throw std::runtime_error("a kernel wrote outside its operands");
      channel_.sendBytes(copy.data(), copy.bytes());
    }
  }

  Channel channel_{STDIN_FILENO};
  const KernelSet& set_ = *supportedInstructionSets().front().kernels;
  std::vector<Kernel> kernels_;
  Memory scratch_;
};

}  // namespace
}  // namespace tf

int main() {
  try {
    tf::Server().serve();
  } catch (const tf::ChannelClosed&) {
    return 0;
  } catch (const std::exception& error) {
    fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
