// Attention within each of several sequences that lie end to end, so that a batch needs no padding.
//
// Operands: query, key and value, all [tokens, heads, features]; where each sequence ends, in int32; the output.
#include "kernels.h"

namespace tf::TF_ISA {
namespace {

// Runs a kernel inside a task, which may not start parallel work of its own.
struct SerialCall : Call {
  char* scratch;

  SerialCall(const Call& call, char* taskScratch) : Call(call), scratch(taskScratch) {
    threads = 1;
    parallelFor = [](const Call& self, i64 tasks, Task task, const void* context) {
      for (i64 index = 0; index < tasks; index++) task(context, index, static_cast<const SerialCall&>(self).scratch);
    };
  }
};

void attendWithin(const Call& call, i64 begin, i64 end, i64 head, char* scratch) {
  constexpr int count = 4, positions[count] = {0, 1, 2, 4};
  const i64 features = call.operands[0].shape[2], shape[] = {1, 1, end - begin, features};
  i64 strides[count][4];
  Operand operands[count];
  for (int i = 0; i < count; i++) {
    const Operand& whole = call.operands[positions[i]];
    const i64* steps = whole.strides;
    strides[i][0] = 0, strides[i][1] = steps[1], strides[i][2] = steps[0], strides[i][3] = steps[2];
    char* data = whole.data + (begin * steps[0] + head * steps[1]) * bytesOf(whole);
    operands[i] = {data, whole.dtype, 4, shape, strides[i]};
  }
  const i64 notCausal[] = {0, 0};
  const double scale = 1 / __builtin_sqrt(double(features));
  SerialCall part(call, scratch);
  part.operands = operands, part.operandCount = count;
  part.sizes = notCausal, part.sizeCount = 2;
  part.scalars = &scale, part.scalarCount = 1;
  kernel::attention(part);
}

}  // namespace

void kernel::packedAttention(const Call& call) {
  TF_REQUIRE(call.operandCount == 5);
  const Operand &query = call.operands[0], &ends = call.operands[3];
  TF_REQUIRE(query.rank == 3 && ends.rank == 1 && ends.dtype == DType::int32);
  for (int i = 0; i < call.operandCount; i++) {
    TF_REQUIRE(i == 3 || (sameShape(call.operands[i], query) && call.operands[i].dtype == DType::float32));
  }
  if (countOf(query, 3) == 0) return;
  const i64 sequences = larger(1, ends.shape[0]), tokens = query.shape[0], heads = query.shape[1];
  // Whatever the ends hold, each token is in a sequence and no sequence passes the last token.
  const auto endOf = [&](i64 sequence) -> i64 {
    if (sequence < 0) return 0;
    if (sequence == sequences - 1) return tokens;
    return smaller(larger(0, reinterpret_cast<const i32*>(ends.data)[sequence * ends.strides[0]]), tokens);
  };
  double scores = 0;
  for (i64 sequence = 0; sequence < sequences; sequence++) {
    const double length = double(endOf(sequence) - endOf(sequence - 1));
    scores += length * length;
  }

  // Sequences differ in cost, so each head of each is a task of its own where the work is worth sharing.
  const i64 parts = sequences * heads;
  const i64 perTask = taskCount(call, scores * double(heads) * double(query.shape[2] / 8 + 8)) == 1 ? parts : 1;
  parallelFor(call, parts / perTask, [&](i64 task, char* scratch) {
    for (i64 part = task * perTask; part < (task + 1) * perTask; part++) {
      const i64 sequence = part / heads, begin = endOf(sequence - 1), end = endOf(sequence);
      if (begin < end) attendWithin(call, begin, end, part % heads, scratch);
    }
  });
}

}  // namespace tf::TF_ISA
