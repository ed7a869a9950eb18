#include "plan.h"

#include <stdexcept>
#include <string>

#include "totals.h"

namespace tf {

struct Run {
  Workspace& workspace;
  std::atomic<bool> failed{false};
  Outcome outcome{};
  // A kernel has refused its operands, and written nothing.
  std::atomic<bool> refused{false};
  i64 refusedAt = 0;
};

namespace {

constexpr i64 maxInteger = i64{1} << 53;
constexpr i64 arenaBuffer = -1;

[[noreturn, gnu::cold]] void refuse(const char* problem, const char* more = "") {
  throw std::invalid_argument(std::string("malformed plan: ") + problem + more);
}

// The bytes from an operand's first element to the end of its last.
i64 extentOf(const Operand& operand) {
  i64 count = 1, last = 0;
  bool empty = false;
  for (int dim = 0; dim < operand.rank; dim++) {
    empty |= operand.shape[dim] == 0;
    if (operand.shape[dim] == 0) continue;
    i64 reach;
    if (__builtin_mul_overflow(count, operand.shape[dim], &count) || count > maxInteger ||
        __builtin_mul_overflow(operand.shape[dim] - 1, operand.strides[dim], &reach) || reach > maxInteger - last) {
      refuse("an operand is too large");
    }
    last += reach;
  }
  return empty ? 0 : (last + 1) * elementBytes[int(operand.dtype)];
}

void parallelFor(const Call& call, i64 tasks, Task task, const void* context) {
  Workspace& workspace = call.run->workspace;
  workspace.pool.run(tasks, task, context, workspace.scratch.data());
}

void fail(const Call& call, Fault fault, i64 value, i64 limit) {
  Run& run = *call.run;
  if (fault == Fault::badLaunch && !run.refused.exchange(true)) run.refusedAt = value;
  if (!run.failed.load(std::memory_order_relaxed) && !run.failed.exchange(true)) run.outcome = {fault, value, limit};
}

}  // namespace

class Plan::Reader {
 public:
  Reader(const double* table, size_t length) : next_(table), end_(table + length) {}

  bool done() const { return next_ == end_; }

  double number() {
    if (done()) refuse("the table ends early");
    return *next_++;
  }

  i64 integer(const char* what, i64 lowest, i64 highest) {
    const double value = number();
    if (!(value >= double(lowest) && value <= double(highest)) || double(i64(value)) != value) {
      refuse(what, " is out of range");
    }
    return i64(value);
  }

 private:
  const double* next_;
  const double* const end_;
};

void Plan::read(const double* table, size_t length, const std::vector<Span>& buffers,
                const std::vector<Kernel>& kernels) {
  read(table, length, buffers, kernels.size());
  for (Launch& launch : launches_) launch.kernel = kernels[launch.number];
}

void Plan::read(const double* table, size_t length, const std::vector<Span>& buffers, size_t kernelCount) {
  launches_.clear();
  operands_.clear();
  arenaPlaces_.clear();
  integers_.clear();
  scalars_.clear();
  times_ = nullptr;
  // Operands point into this, so it must never grow.
  integers_.reserve(length);
  Reader reader(table, length);
  arenaBytes_ = reader.integer("the arena's size", 0, maxInteger);
  while (!reader.done()) {
    Launch launch{};
    launch.number = reader.integer("a kernel's number", 0, i64(kernelCount) - 1);
    launch.operandCount = int(reader.integer("the number of operands", 0, 1 << 16));
    launch.sizeCount = int(reader.integer("the number of sizes", 0, 1 << 16));
    launch.scalarCount = int(reader.integer("the number of scalars", 0, 1 << 16));
    launch.firstOperand = operands_.size();
    for (int i = 0; i < launch.operandCount; i++) readOperand(reader, buffers);
    launch.firstSize = integers_.size();
    for (int i = 0; i < launch.sizeCount; i++) integers_.push_back(reader.integer("a size", -maxInteger, maxInteger));
    launch.firstScalar = scalars_.size();
    for (int i = 0; i < launch.scalarCount; i++) scalars_.push_back(reader.number());
    launches_.push_back(launch);
  }
}

void Plan::recordTimes(double* times, size_t length) {
  if (length != launches_.size() + 1) refuse("the times do not match the launches");
  times_ = times;
}

void Plan::readOperand(Reader& reader, const std::vector<Span>& buffers) {
  const i64 buffer = reader.integer("a buffer's number", arenaBuffer, i64(buffers.size()) - 1);
  const i64 offset = reader.integer("an offset", 0, maxInteger);
  Operand operand;
  operand.dtype = DType(reader.integer("a dtype", 0, i64(DType::count) - 1));
  operand.rank = int(reader.integer("a rank", 0, maxRank));
  const size_t first = integers_.size();
  for (int i = 0; i < 2 * operand.rank; i++) integers_.push_back(reader.integer("a size or stride", 0, maxInteger));
  operand.shape = integers_.data() + first;
  operand.strides = operand.shape + operand.rank;

  const Span span = buffer == arenaBuffer ? Span{nullptr, size_t(arenaBytes_)} : buffers[buffer];
  const i64 extent = extentOf(operand);
  if (extent > 0 && offset + extent > i64(span.bytes)) refuse("an operand reaches past its buffer");
  if (extent > 0 && (reinterpret_cast<u64>(span.data) + offset) % elementBytes[int(operand.dtype)] != 0) {
    refuse("an operand is not aligned");
  }
  alignas(8) static char nowhere[8];
  operand.data = extent == 0 || buffer == arenaBuffer ? nowhere : span.data + offset;
  if (extent > 0 && buffer == arenaBuffer) arenaPlaces_.push_back({operands_.size(), offset});
  operands_.push_back(operand);
}

void Plan::placeArena(Span arena) {
  if (i64(arena.bytes) < arenaBytes_) refuse("the arena is too small");
  for (const ArenaPlace& place : arenaPlaces_) operands_[place.operand].data = arena.data + place.offset;
}

Call Plan::argumentsAt(size_t step) const {
  const Launch& launch = launches_[step];
  Call call{};
  call.operands = operands_.data() + launch.firstOperand;
  call.sizes = integers_.data() + launch.firstSize;
  call.scalars = scalars_.data() + launch.firstScalar;
  call.operandCount = launch.operandCount;
  call.sizeCount = launch.sizeCount;
  call.scalarCount = launch.scalarCount;
  return call;
}

Outcome Plan::run(Workspace& workspace) {
  if (!workspace.arena.reserve(arenaBytes_)) return {Fault::outOfMemory, arenaBytes_, 0};
  placeArena({workspace.arena.data(), size_t(arenaBytes_)});

  Run run{workspace};
  double* nextTime = times_;
  const auto noteTime = [&] {
    if (nextTime != nullptr) *nextTime++ = double(nanosecondsNow()) / 1e6;
  };
  noteTime();
  for (size_t step = 0; step < steps() && !run.refused && !workspace.cancelled; step++) {
    Call call = argumentsAt(step);
    call.threads = workspace.pool.threads();
    call.parallelFor = parallelFor;
    call.fail = fail;
    call.runCore = workspace.runCore;
    call.run = &run;
    launches_[step].kernel(call);
    noteTime();
  }
  return run.refused ? Outcome{Fault::badLaunch, run.refusedAt, 0} : run.outcome;
}

}  // namespace tf
