// Reductions with one in each lane. A block of columns is walked a few rows at a time, which reads memory in order.
// As along rows, the order of the additions depends on the length alone.
#pragma once

#include "reduce.h"

namespace tf::TF_ISA {

constexpr i64 rowsPerStep = 16;

// A column this long is cut into parts, which the whole pool can take.
constexpr i64 longColumn = 1024;
constexpr int columnParts = 16;

// The totals of `Width` columns. Only those in use are ever set.
template <class Totals, int Width>
struct Columns {
  Columns() {}
  union {
    Totals at[Width / lanes];
  };
};

// Calls body(batch, firstColumn, endColumn) on blocks of at most `width` columns.
template <class Body>
TF_INLINE void parallelColumns(const Call& call, i64 batches, i64 length, i64 columns, i64 width, i64 workPerCell,
                               const Body& body) {
  const bool splitColumns = length >= longColumn && batches * ceilDiv(columns, width) < 2 * call.threads;
  parallelGrid(call, batches, columns, splitColumns ? 0 : length * workPerCell,
               [&](i64 firstBatch, i64 endBatch, i64 first, i64 end) {
                 for (i64 batch = firstBatch; batch < endBatch; batch++) {
                   for (i64 column = first; column < end; column += width)
                     body(batch, column, smaller(column + width, end));
                 }
               });
}

// Calls body(part, begin, end) on the parts of a long column.
template <class Body>
TF_INLINE void forColumnParts(const Call& call, i64 length, i64 columns, const Body& body) {
  const i64 height = ceilDiv(length, columnParts);
  parallelGrid(call, columnParts, 1, height * larger(columns, lanes), [&](i64 first, i64 end, i64, i64) {
    for (i64 part = first; part < end; part++) body(part, part * height, smaller((part + 1) * height, length));
  });
}

// Calls body(column, count, begin, end) until every vector of columns has had every row.
template <bool HasTail, class Body>
TF_INLINE void walkColumns(i64 first, i64 end, i64 firstRow, i64 endRow, Body body) {
  for (i64 row = firstRow; row < endRow; row += rowsPerStep) {
    const i64 last = smaller(row + rowsPerStep, endRow);
    forVectors<HasTail>(first, end, [&](i64 column, int count) TF_LAMBDA { body(column, count, row, last); });
  }
}

template <bool HasTail, class Body>
TF_INLINE void forColumns(const Call& call, i64 first, i64 end, i64 length, const Body& body) {
  const auto walk = [&](i64, i64 firstRow, i64 endRow)
                        __attribute__((noinline)) { walkColumns<HasTail>(first, end, firstRow, endRow, body); };
  length < longColumn ? walk(0, 0, length) : forColumnParts(call, length, end - first, walk);
}

template <class Totals>
TF_INLINE void mergeColumns(Totals* totals, const Totals* other, i64 columns) {
  for (i64 vector = 0; vector * lanes < columns; vector++) totals[vector].merge(other[vector]);
}

// In halves, like `reducePairwise`.
template <bool HasTail, int Width, class Totals, class Partial>
void reduceColumnRange(Totals* totals, i64 first, i64 end, i64 firstRow, i64 endRow, const Partial& partial) {
  if (endRow - firstRow > rowsPerStep * 64) {
    const i64 middle = (firstRow + endRow) / 2;
    Columns<Totals, Width> lower;
    reduceColumnRange<HasTail, Width>(totals, first, end, firstRow, middle, partial);
    reduceColumnRange<HasTail, Width>(lower.at, first, end, middle, endRow, partial);
    return mergeColumns(totals, lower.at, end - first);
  }
  for (i64 vector = 0; vector * lanes < end - first; vector++) totals[vector] = Totals{};
  walkColumns<HasTail>(first, end, firstRow, endRow, [=](i64 column, int count, i64 from, i64 to) TF_LAMBDA {
    totals[u64(column - first) / lanes].merge(partial(column, count, from, to));
  });
}

// partial(column, count, begin, end) gives the totals of some rows. Returns those of all, for each vector of columns.
template <bool HasTail, class Totals, int Width, class Partial>
TF_INLINE const Totals* reduceColumns(const Call& call, Columns<Totals, Width>& result, i64 first, i64 end, i64 length,
                                      const Partial& partial) {
  if (length < longColumn) {
    reduceColumnRange<HasTail, Width>(result.at, first, end, 0, length, partial);
    return result.at;
  }
  Columns<Totals, Width> others[columnParts - 1];
  forColumnParts(call, length, end - first, [&](i64 part, i64 firstRow, i64 endRow) {
    reduceColumnRange<HasTail, Width>(part == 0 ? result.at : others[part - 1].at, first, end, firstRow, endRow,
                                      partial);
  });
  for (const auto& other : others) mergeColumns(result.at, other.at, end - first);
  return result.at;
}

}  // namespace tf::TF_ISA
