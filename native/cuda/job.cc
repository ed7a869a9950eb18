#include "job.h"

#include <algorithm>
#include <climits>
#include <stdexcept>

#include "../runtime/totals.h"

namespace tf::cuda {
namespace {

// Parameters end at 4 KB.
constexpr int maxParameters = 512;
constexpr int gridSizes = 2;
constexpr i64 maxThreads = 1024;

void require(bool holds, const char* problem) {
  if (!holds) throw std::invalid_argument(std::string("malformed plan: ") + problem);
}

bool isEmpty(const Operand& operand) { return std::count(operand.shape, operand.shape + operand.rank, 0) > 0; }

DevicePointer addressOf(const Operand& operand) { return isEmpty(operand) ? 0 : DevicePointer(operand.data); }

size_t denseBytes(const Operand& operand) {
  if (isEmpty(operand)) return 0;
  i64 length = 1;
  for (int dim = operand.rank; dim-- > 0; length *= operand.shape[dim]) {
    require(operand.shape[dim] == 1 || operand.strides[dim] == length, "an operand is not contiguous");
  }
  return length * elementBytes[int(operand.dtype)];
}

// Puts some work on the stream, with an event after it.
class StreamJob : public DeviceJob {
 public:
  StreamJob(std::shared_ptr<Device> device, std::vector<BufferPart> buffers)
      : device_(std::move(device)), buffers_(std::move(buffers)) {}

  void start() noexcept override {
    attempt([&] {
      device_->enter();
      slot_ = device_->nextSlot();
      // What was launched before a failure still runs, and may write to the slot.
      attempt([&] { enqueue(); });
      TF_DRIVER(cuEventRecord, slot_.ended, device_->stream());
      isRecorded_ = true;
    });
    buffers_.clear();
  }

  bool hasEnded() noexcept override {
    Status status = success;
    attempt([&] {
      device_->enter();
      if (isRecorded_) status = driver().cuEventQuery(slot_.ended);
    });
    return status != errorNotReady;
  }

  Outcome finish() noexcept override {
    attempt([&] {
      device_->enter();
      if (isRecorded_) TF_DRIVER(cuEventSynchronize, slot_.ended);
      if (outcome_.fault != Fault::none) return;
      conclude();
      const i32 kind = slot_.fault->kind;
      if (kind < 0 || kind >= i32(Fault::count)) throw std::runtime_error("a kernel reported an unknown fault");
      outcome_ = {Fault(kind), slot_.fault->value, slot_.fault->limit};
    });
    return std::move(outcome_);
  }

 protected:
  virtual void enqueue() = 0;
  virtual void conclude() {}

  const std::shared_ptr<Device> device_;
  std::vector<BufferPart> buffers_;
  Slot slot_{};

 private:
  template <class Work>
  void attempt(Work work) noexcept {
    try {
      work();
    } catch (const std::exception& error) {
      if (outcome_.fault != Fault::none) return;
      outcome_.fault = Fault::badLaunch;
      try {
        outcome_.message = error.what();
      } catch (const std::bad_alloc&) {
        outcome_.fault = Fault::outOfMemory;
      }
    }
  }

  Outcome outcome_;
  bool isRecorded_ = false;
};

class Transfer final : public StreamJob {
 public:
  Transfer(std::shared_ptr<Device> device, Span host, BufferPart part, bool toDevice)
      : StreamJob(std::move(device), {part}), host_(host), toDevice_(toDevice) {
    if (host.bytes != part.bytes) throw std::invalid_argument("the two sides of a transfer differ in length");
  }

 private:
  void enqueue() override {
    if (toDevice_) return device_->staging().upload(buffers_[0].address(), host_.data, host_.bytes);
    device_->staging().download(host_.data, buffers_[0].address(), host_.bytes);
  }

  const Span host_;
  const bool toDevice_;
};

class PlanRun final : public StreamJob {
 public:
  PlanRun(std::shared_ptr<Device> device, const std::vector<LazyKernel>& kernels, RunRequest request)
      : StreamJob(std::move(device), std::move(request.buffers)), times_(request.times) {
    require(!buffers_.empty(), "there is no arena");
    std::vector<Span> spans;
    for (const BufferPart& part : buffers_) spans.push_back({reinterpret_cast<char*>(part.address()), part.bytes});
    const Span arena = spans.back();
    spans.pop_back();
    plan_.read(request.table, request.length, spans, size_t(BuiltIn::count) + kernels.size());
    plan_.placeArena(arena);
    if (times_ != nullptr) plan_.recordTimes(times_, request.timesLength);
    for (size_t step = 0; step < plan_.steps(); step++) {
      const size_t kernel = plan_.kernelAt(step), first = size_t(BuiltIn::count);
      kernels_.push_back(kernel < first ? LazyKernel{} : kernels[kernel - first]);
      validate(BuiltIn(std::min(kernel, first)), plan_.argumentsAt(step));
    }
  }

 private:
  static void validate(BuiltIn kind, const Call& call) {
    if (kind == BuiltIn::cublasLt) {
      cublasLt();
      Product{call};
    } else if (kind == BuiltIn::memcpy) {
      require(call.operandCount == 2 && denseBytes(call.operands[0]) == denseBytes(call.operands[1]),
              "a copy needs two operands of one length");
    } else if (kind == BuiltIn::memset) {
      require(call.operandCount == 1, "a memset needs one operand");
      denseBytes(call.operands[0]);
    } else {
      require(call.sizeCount >= gridSizes, "a kernel has no grid");
      require(call.sizes[0] >= 0 && call.sizes[0] <= INT_MAX, "a kernel's blocks are out of range");
      require(call.sizes[1] >= 1 && call.sizes[1] <= maxThreads, "a kernel's threads are out of range");
      require(1 + call.operandCount + call.sizeCount - gridSizes + call.scalarCount <= maxParameters,
              "a kernel has too many parameters");
    }
  }

  void launch(Function function, const Call& call) {
    if (call.sizes[0] == 0) return;
    DevicePointer addresses[maxParameters];
    void* parameters[maxParameters];
    void** next = parameters;
    *next++ = &slot_.faultOnDevice;
    for (int i = 0; i < call.operandCount; i++) *next++ = &(addresses[i] = addressOf(call.operands[i]));
    for (int i = gridSizes; i < call.sizeCount; i++) *next++ = const_cast<i64*>(call.sizes + i);
    for (int i = 0; i < call.scalarCount; i++) *next++ = const_cast<double*>(call.scalars + i);
    TF_DRIVER(cuLaunchKernel, function, unsigned(call.sizes[0]), 1, 1, unsigned(call.sizes[1]), 1, 1, 0,
              device_->stream(), parameters, nullptr);
  }

  void launch(BuiltIn kind, const Call& call) {
    if (kind == BuiltIn::cublasLt) return device_->multiplier().multiply(Product(call));
    const Operand& output = call.operands[call.operandCount - 1];
    const size_t bytes = denseBytes(output);
    if (bytes == 0) return;
    if (kind == BuiltIn::memset) return TF_DRIVER(cuMemsetD8Async, addressOf(output), 0, bytes, device_->stream());
    TF_DRIVER(cuMemcpyDtoDAsync, addressOf(output), addressOf(call.operands[0]), bytes, device_->stream());
  }

  void markTime() {
    if (times_ == nullptr) return;
    marks_.push_back(makeEvent(true));
    TF_DRIVER(cuEventRecord, marks_.back().get(), device_->stream());
  }

  void enqueue() override {
    // First, so that a module that does not load leaves all buffers as they were.
    std::vector<Function> functions;
    for (const auto [module, index] : kernels_) functions.push_back(module ? module->function(index) : nullptr);
    if (times_ != nullptr) times_[0] = double(nanosecondsNow()) / 1e6;
    markTime();
    for (size_t step = 0; step < plan_.steps(); step++) {
      const Call call = plan_.argumentsAt(step);
      functions[step] ? launch(functions[step], call) : launch(BuiltIn(plan_.kernelAt(step)), call);
      markTime();
    }
  }

  void conclude() override {
    for (size_t mark = 1; mark < marks_.size(); mark++) {
      float milliseconds;
      TF_DRIVER(cuEventElapsedTime, &milliseconds, marks_[mark - 1].get(), marks_[mark].get());
      times_[mark] = times_[mark - 1] + milliseconds;
    }
  }

  Plan plan_;
  // For each launch, with no module where it is built in.
  std::vector<LazyKernel> kernels_;
  double* const times_;
  std::vector<Owned<Event>> marks_;
};

}  // namespace

std::unique_ptr<DeviceJob> makeRun(std::shared_ptr<Device> device, const std::vector<LazyKernel>& kernels,
                                   RunRequest request) {
  return std::make_unique<PlanRun>(std::move(device), kernels, std::move(request));
}

std::unique_ptr<DeviceJob> makeTransfer(std::shared_ptr<Device> device, Span host, BufferPart part, bool toDevice) {
  return std::make_unique<Transfer>(std::move(device), host, std::move(part), toDevice);
}

}  // namespace tf::cuda
