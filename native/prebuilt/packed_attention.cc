// Attention within each of several sequences that lie end to end, so that a batch needs no padding.
//
// `ends` is where each sequence ends, in int32. The other operands are [tokens, heads, features].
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

void attendWithin(const Call& call, const PackedAttentionArguments& args, i64 begin, i64 end, i64 head, char* scratch) {
  const i64 features = args.query.shape[2], shape[] = {1, 1, end - begin, features};
  i64 strides[4][4];
  const auto partOf = [&](const Operand& whole, i64* own) -> Operand {
    const i64* steps = whole.strides;
    own[0] = 0, own[1] = steps[1], own[2] = steps[0], own[3] = steps[2];
    return {whole.data + (begin * steps[0] + head * steps[1]) * bytesOf(whole), whole.dtype, 4, shape, own};
  };
  const Operand query = partOf(args.query, strides[0]), key = partOf(args.key, strides[1]);
  const Operand value = partOf(args.value, strides[2]), output = partOf(args.output, strides[3]);
  const double scale = 1 / __builtin_sqrt(double(features));
  kernel::attention(SerialCall(call, scratch), {.query = query,
                                                .key = key,
                                                .value = value,
                                                .mask = nullptr,
                                                .bias = nullptr,
                                                .output = output,
                                                .causal = false,
                                                .lead = 0,
                                                .written = Written::no,
                                                .scale = scale,
                                                .fill = 0});
}

}  // namespace

void kernel::packedAttention(const Call& call, const PackedAttentionArguments& args) {
  const Operand &query = args.query, &ends = args.ends;
  const auto fits = [&](const Operand& operand) {
    return sameShape(operand, query) && operand.dtype == DType::float32;
  };
  TF_REQUIRE(query.rank == 3 && ends.rank == 1 && ends.dtype == DType::int32);
  TF_REQUIRE(fits(query) && fits(args.key) && fits(args.value) && fits(args.output));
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
      if (begin < end) attendWithin(call, args, begin, end, part % heads, scratch);
    }
  });
}

}  // namespace tf::TF_ISA
