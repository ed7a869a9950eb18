// The outer loop of a generated kernel that scatters rows. Each row of the result belongs to one task, which meets its
// values in their order, so any number of threads gives the same bits.
#pragma once

#include "loops.h"

namespace tf::TF_ISA {

// Past its first lines, the processor fetches a row by itself.
template <class T>
TF_INLINE void prefetchRow(const T* row, i64 length) {
  const u64 start = reinterpret_cast<u64>(row), end = start + smaller(length * sizeof(T), 512);
  for (u64 line = start / 64 * 64; line < end; line += 64) __builtin_prefetch(reinterpret_cast<const void*>(line));
}

// The rows that one task takes.
struct Ownership {
  u64 task, tasks;

  // Runs of rows share cache lines, so they go together. A hash deals them out evenly, wherever the busy ones lie.
  TF_INLINE bool includes(i64 row) const { return (u32((row >> 4) * 0x9e3779b9) * tasks >> 32) == task; }

  // Calls body(step) for each step whose targetOf(step) is this task's, and prefetch(step) some steps earlier. Those
  // steps are listed first, since a branch on each would be unpredictable.
  template <class TargetOf, class Prefetch, class Body>
  TF_INLINE void forEach(i64 steps, TargetOf targetOf, Prefetch prefetch, Body body) const {
    constexpr i64 listed = 1024, ahead = 8;
    i64 own[listed];
    for (i64 start = 0; start < steps; start += listed) {
      i64 count = 0;
      for (i64 step = start, end = smaller(start + listed, steps); step < end; step++) {
        own[count] = step;
        count += includes(targetOf(step));
      }
      for (i64 at = -ahead; at < count; at++) {
        if (at + ahead < count) prefetch(own[at + ahead]);
        if (at >= 0) body(own[at]);
      }
    }
  }
};

// Calls body(ownership). Every task reads all the indices, so there are no more tasks than threads.
template <class Body>
TF_INLINE void parallelScatter(const Call& call, i64 steps, i64 length, i64 workPerCell, const Body& body) {
  const i64 tasks = smaller(taskCount(call, double(steps) * double(length) * double(workPerCell)), call.threads);
  parallelFor(call, tasks, [&](i64 task, char*) { body(Ownership{u64(task), u64(tasks)}); });
}

}  // namespace tf::TF_ISA
