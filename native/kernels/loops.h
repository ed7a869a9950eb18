// The loops that kernels are made of: over vectors with a tail, and over tiles on the thread pool.
#pragma once

#include "vector.h"

namespace tf::TF_ISA {

// Work is counted in simple operations on one element. A task of this much takes a few microseconds.
constexpr i64 workPerTask = 16384;

// More tasks than threads, so that a thread that is held up leaves its share to the others.
constexpr i64 tasksPerThread = 8;

// Ranges are cut at multiples of this: a whole cache line of float32, and a whole vector on every instruction set.
constexpr i64 cutMultiple = 16;

// Calls body(index, count). Without a tail the body is compiled once, not twice.
template <bool HasTail = true, class Body>
TF_INLINE void forVectors(i64 begin, i64 end, Body body) {
  i64 index = begin;
  for (; index + lanes <= end; index += lanes) body(index, lanes);
  if constexpr (HasTail) {
    if (index < end) body(index, int(end - index) % lanes);
  }
}

// Smaller operands are likely to be in the cache already. The CPU's own prefetcher keeps ahead of very short rows, and
// very long ones would push themselves out.
TF_INLINE bool prefetchesRows(i64 rows, i64 length) {
  return length >= 256 && length <= 8192 && rows * length >= 1 << 19;
}

TF_INLINE void prefetchToL2(const void* address) { __builtin_prefetch(address, 0, 2); }

// Calls body(index, scratch) for each task.
template <class Body>
TF_INLINE void parallelFor(const Call& call, i64 tasks, const Body& body) {
  const Task task = [](const void* context, i64 index, char* scratch) {
    (*static_cast<const Body*>(context))(index, scratch);
  };
  call.parallelFor(call, tasks, task, &body);
}

TF_INLINE i64 taskCount(const Call& call, double work) {
  const i64 most = call.threads == 1 ? 1 : call.threads * tasksPerThread;
  return work >= double(most * workPerTask) ? most : larger(1, i64(work) / workPerTask);
}

// Covers a grid with calls of body(firstRow, endRow, firstColumn, endColumn). Rows are cut only when they are few.
template <class Body>
TF_INLINE void parallelGrid(const Call& call, i64 rows, i64 columns, i64 workPerCell, const Body& body) {
  if (rows == 0 || columns == 0) return;
  const i64 tasks = taskCount(call, double(rows) * double(columns) * double(workPerCell));
  const i64 height = ceilDiv(rows, tasks);
  const i64 width = ceilDiv(ceilDiv(columns, ceilDiv(tasks, rows)), cutMultiple) * cutMultiple;
  const i64 across = ceilDiv(columns, width);
  parallelFor(call, ceilDiv(rows, height) * across, [&](i64 task, char*) {
    const i64 row = task / across * height, column = task % across * width;
    body(row, smaller(row + height, rows), column, smaller(column + width, columns));
  });
}

// A row this long is worth the whole pool.
constexpr i64 longRow = 1 << 16;

// Calls body(firstRow, endRow). A few long rows are taken in turn, and their own loops go parallel instead.
template <class Body>
TF_INLINE void parallelRows(const Call& call, i64 rows, i64 length, i64 workPerCell, const Body& body) {
  const bool splitRows = length >= longRow && rows < 2 * call.threads;
  parallelGrid(call, rows, 1, splitRows ? 0 : length * workPerCell,
               [&](i64 firstRow, i64 endRow, i64, i64) { body(firstRow, endRow); });
}

// Calls body(begin, end) on parts of one row.
template <class Body>
TF_INLINE void forRow(const Call& call, i64 length, const Body& body) {
  if (length < longRow) return body(0, length);
  parallelGrid(call, 1, length, 4, [&](i64, i64, i64 begin, i64 end) { body(begin, end); });
}

}  // namespace tf::TF_ISA
