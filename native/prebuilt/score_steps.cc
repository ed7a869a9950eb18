// Attention with no generated code: the functions of its scores are interpreted, a tile at a time, on the prebuilt
// pointwise kernels. lib/lower/cpu/score-steps.ts writes the steps.
//
// A step is its kind, the dtype of its result, a detail, and the earlier steps that it takes. The last is the result.
#include "attention.h"

namespace tf::TF_ISA {
namespace {

struct Step {
  i64 kind, dtype, detail, operands[3];
};
static_assert(sizeof(Step) == scoreStepSizes * sizeof(i64));

struct Pointwise {
  void (*run)(const Call&, const PointwiseArguments&);
  int operands;
};
#define TF_LIST_KERNEL(name, inputs, types, style) {kernel::name, inputs},
constexpr Pointwise pointwiseKernels[] = {TF_POINTWISE_KERNELS(TF_LIST_KERNEL)};

List<Step> stepsIn(List<i64> sizes) {
  return {reinterpret_cast<const Step*>(sizes.items), sizes.count / scoreStepSizes};
}

bool isBelow(i64 value, i64 limit) { return value >= 0 && value < limit; }

// The pointwise kernels check their own dtypes.
bool isSound(const AttentionArguments& args, List<i64> sizes, bool isNeeded) {
  const List<Step> steps = stepsIn(sizes);
  if (sizes.count % scoreStepSizes != 0 || steps.count > maxScoreSteps || (steps.count > 0) != isNeeded) return false;
  for (int at = 0; at < steps.count; at++) {
    const auto& [kind, dtype, detail, operands] = steps[at];
    if (!isBelow(kind, i64(ScoreStep::count)) || !isBelow(dtype, i64(DType::count))) return false;
    const Step& step = steps[at];
    const auto takes = [&](int count) {
      for (int i = 0; i < count; i++) {
        if (!isBelow(step.operands[i], at)) return false;
      }
      return true;
    };
    const auto isPosition = [&](int i) { return DType(steps[step.operands[i]].dtype) == DType::int64; };
    bool fits;
    switch (ScoreStep(kind)) {
      case ScoreStep::score:
        fits = DType(dtype) == DType::float32;
        break;
      case ScoreStep::number:
        fits = DType(dtype) == DType::float64 && isBelow(detail, args.numbers.count);
        break;
      case ScoreStep::size:
        fits = DType(dtype) == DType::int64;
        break;
      case ScoreStep::cast:
        fits = takes(1);
        break;
      case ScoreStep::pointwise:
        fits = isBelow(detail, sizeof pointwiseKernels / sizeof(Pointwise)) && takes(pointwiseKernels[detail].operands);
        break;
      case ScoreStep::checkedIndex:
        fits = takes(2) && isPosition(0) && isPosition(1) && DType(dtype) == DType::int64 && detail > 0 &&
               detail < i64(Fault::count);
        break;
      case ScoreStep::load:
        fits = takes(1) && isPosition(0) && isBelow(detail, args.captured.count) && args.captured[detail].rank == 1 &&
               args.captured[detail].shape[0] > 0 && args.captured[detail].dtype == DType(dtype);
        break;
      default:
        fits = DType(dtype) == DType::int32;
    }
    if (!fits) return false;
  }
  return true;
}

// Runs a kernel inside a task, which may not start parallel work of its own.
Call serial(Call call) {
  call.threads = 1;
  call.parallelFor = [](const Call&, i64 tasks, Task task, const void* context) {
    for (i64 index = 0; index < tasks; index++) task(context, index, nullptr);
  };
  return call;
}

// A step's result. Where it is the same along the rows or the columns, that stride is 0 and it is computed once.
struct Result {
  char* data;
  i64 strides[2];
};

// For `columns` of a block's columns from `first` on.
void runSteps(const Call& call, const AttentionArguments& args, List<Step> steps, const ScoreBlock& block, i64 first,
              i64 columns) {
  Carver memory(block.scratch);
  Result* const results = memory.take<Result>(steps.count);
  const auto given = [](const void* data, i64 rowStride, i64 columnStride) -> Result {
    return {static_cast<char*>(const_cast<void*>(data)), {rowStride, columnStride}};
  };
  const Result values = given(static_cast<const float*>(block.values) + first, block.stride, 1);
  i64 shape[2];
  const auto operandOf = [&](i64 at) -> Operand {
    return {results[at].data, DType(steps[at].dtype), 2, shape, results[at].strides};
  };

  for (int at = 0; at < steps.count; at++) {
    const Step& step = steps[at];
    const auto makeRoom = [&](int operands) {
      bool varies[2] = {};
      for (int i = 0; i < 2 * operands; i++) varies[i % 2] |= results[step.operands[i / 2]].strides[i % 2] != 0;
      shape[0] = varies[0] ? block.endRow : 1, shape[1] = varies[1] ? columns : 1;
      results[at] = given(memory.take<i64>(shape[0] * shape[1]), varies[0] * shape[1], varies[1]);
      return operandOf(at);
    };
    // Calls body(position, element) for the first operand's elements.
    const auto forPositions = [&](auto body) TF_LAMBDA {
      const Result from = results[step.operands[0]];
      for (i64 row = 0, element = 0; row < shape[0]; row++) {
        const i64* const positions = reinterpret_cast<const i64*>(from.data) + row * from.strides[0];
        for (i64 column = 0; column < shape[1]; column++) body(positions[column * from.strides[1]], element++);
      }
    };
    switch (ScoreStep(step.kind)) {
      case ScoreStep::score:
        results[at] = values;
        break;
      case ScoreStep::batch:
        results[at] = given(&block.batch, 0, 0);
        break;
      case ScoreStep::head:
        results[at] = given(block.heads, 1, 0);
        break;
      case ScoreStep::query:
        results[at] = given(block.queries, 1, 0);
        break;
      case ScoreStep::key:
        results[at] = given(block.keys + first, block.keyStride, 1);
        break;
      case ScoreStep::number:
        results[at] = given(&args.numbers[step.detail], 0, 0);
        break;
      case ScoreStep::size:
        results[at] = given(&step.detail, 0, 0);
        break;
      case ScoreStep::cast:
        kernel::cast(call, {operandOf(step.operands[0]), makeRoom(1)});
        break;
      case ScoreStep::pointwise: {
        const Pointwise& pointwise = pointwiseKernels[step.detail];
        Operand inputs[3];
        for (int i = 0; i < pointwise.operands; i++) inputs[i] = operandOf(step.operands[i]);
        pointwise.run(call, {{inputs, pointwise.operands}, makeRoom(pointwise.operands)});
        break;
      }
      case ScoreStep::checkedIndex: {
        i64* const to = reinterpret_cast<i64*>(makeRoom(1).data);
        const i64 limit = *reinterpret_cast<const i64*>(results[step.operands[1]].data);
        forPositions(
            [&](i64 index, i64 element) { to[element] = op::checkedIndex(call, Fault(step.detail), index, limit); });
        break;
      }
      default: {
        const Operand& source = args.captured[step.detail];
        char* const to = makeRoom(1).data;
        withDType(source.dtype, [&](auto tag) {
          using Word = Stored<decltype(tag)::dtype>;
          forPositions([&](i64 position, i64 element) {
            const i64 offset = op::checkedIndex(call, Fault::badLaunch, position, source.shape[0]) * source.strides[0];
            reinterpret_cast<Word*>(to)[element] = reinterpret_cast<const Word*>(source.data)[offset];
          });
        });
      }
    }
  }
  shape[0] = block.endRow, shape[1] = columns;
  kernel::cast(call, {operandOf(steps.count - 1),
                      {values.data, block.masks ? DType::int32 : DType::float32, 2, shape, values.strides}});
}

void interpret(const Call& call, const ProductBlock& products) {
  const AttentionArguments& args = CallWith<AttentionArguments>::of(call);
  const ScoreBlock& block = static_cast<const ScoreBlock&>(products);
  const List<Step> steps = stepsIn(block.masks ? args.maskSteps : args.scoreSteps);
  // Each step has memory of its own, so a long function takes fewer columns at a time.
  const auto columnsFor = [](i64 count) constexpr {
    return (scoreScratchBytes / count - i64(sizeof(Result)) - 64) / (scoreRows * i64(sizeof(i64)));
  };
  static_assert(columnsFor(maxScoreSteps) > 0);
  const i64 most = columnsFor(steps.count), width = most < lanes ? most : most / lanes * lanes;
  const Call alone = serial(call);
  for (i64 first = 0; first < block.endColumn; first += width)
    runSteps(alone, args, steps, block, first, smaller(width, block.endColumn - first));
}

}  // namespace

void kernel::attention(const Call& call, const AttentionArguments& args) {
  TF_REQUIRE(isSound(args, args.maskSteps, args.maskFunction != MaskFunction::none));
  TF_REQUIRE(isSound(args, args.scoreSteps, args.scoreFunction));
  core::attention(CallWith<AttentionArguments>(call, args), args, interpret);
}

}  // namespace tf::TF_ISA
