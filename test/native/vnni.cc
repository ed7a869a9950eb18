// Runs the integer matmul's AVX-VNNI code on a CPU that has only AVX2, which no emulator at hand does. Each vpdpbusd
// traps, and is then carried out on the saved registers as Intel's manual defines it.
#include <signal.h>
#include <ucontext.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

#include "../../native/prebuilt/integer_matmul.cc"

using namespace tf;
using namespace tf::TF_ISA;

namespace {

// Where XSAVE keeps the lower and upper halves of the vector registers, and the bits that say which it has written.
constexpr int halvesAt[] = {160, 576}, writtenAt = 512;

void emulate(int, siginfo_t*, void* context) {
  mcontext_t& machine = static_cast<ucontext_t*>(context)->uc_mcontext;
  const u8* code = reinterpret_cast<const u8*>(machine.gregs[REG_RIP]);
  // VEX.256.66.0F38.W0 50 /r, between registers.
  if (code[0] != 0xc4 || (code[1] & 0x1f) != 2 || (code[2] & 0x87) != 5 || code[3] != 0x50 || code[4] < 0xc0) abort();
  const int sums = (code[4] >> 3 & 7) | (~code[1] >> 4 & 8), unsignedBytes = ~code[2] >> 3 & 15;
  const int signedBytes = (code[4] & 7) | (~code[1] >> 2 & 8);
  u8* saved = reinterpret_cast<u8*>(machine.fpregs);
  for (int half = 0; half < 2; half++) {
    u8* registers = saved + halvesAt[half];
    if (!(saved[writtenAt] >> (1 + half) & 1)) continue;
    for (int at = 0; at < 16; at++) {
      reinterpret_cast<i32*>(registers + 16 * sums)[at / 4] +=
          registers[16 * unsignedBytes + at] * i8(registers[16 * signedBytes + at]);
    }
  }
  machine.gregs[REG_RIP] += 5;
}

void runInTurn(const Call&, i64 tasks, Task task, const void* context) {
  alignas(64) static char scratch[scratchBytes];
  for (i64 index = 0; index < tasks; index++) task(context, index, scratch);
}

bool isExact(i64 rows, i64 depth, i64 columns) {
  std::vector<u8> left(rows * depth);
  std::vector<i8> right(depth * columns);
  std::vector<i32> out(rows * columns), expected(rows * columns);
  for (u8& value : left) value = u8(rand());
  for (i8& value : right) value = i8(rand());
  for (i64 at = 0; at < rows * columns; at++) {
    for (i64 level = 0; level < depth; level++)
      expected[at] += left[at / columns * depth + level] * right[level * columns + at % columns];
  }
  const i64 shapes[][2] = {{rows, depth}, {depth, columns}, {rows, columns}};
  const i64 strides[][2] = {{depth, 1}, {columns, 1}};
  const Operand operands[] = {{reinterpret_cast<char*>(left.data()), DType::uint8, 2, shapes[0], strides[0]},
                              {reinterpret_cast<char*>(right.data()), DType::int8, 2, shapes[1], strides[1]},
                              {reinterpret_cast<char*>(out.data()), DType::int32, 2, shapes[2], strides[1]}};
  const Call call = {nullptr, nullptr, nullptr, 0, 0, 0, 1, runInTurn, nullptr, nullptr, nullptr};
  const IntegerMatmulArguments args = {{operands[0], operands[1], false, columns}, operands[2]};
  const StoringCall storing(call, args);
  IntegerProduct<QuadDots>(storing, args, storeBlock).run();
  return out == expected;
}

}  // namespace

int main() {
  struct sigaction action = {};
  action.sa_sigaction = emulate;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGILL, &action, nullptr);
  const i64 cases[][3] = {{1, 1, 1}, {2, 2, 16}, {3, 3, 5}, {4, 32, 17}, {5, 37, 200}, {13, 1030, 20}, {200, 9, 3}};
  for (const auto& [rows, depth, columns] : cases) puts(isExact(rows, depth, columns) ? "exact" : "wrong");
}
