#pragma once

#include "base.h"

namespace tf {

// How many of `count` positions pass, where all that do come first.
template <class Test>
TF_DEVICE i64 leadingCount(i64 count, Test passes) {
  i64 passed = 0;
  while (passed < count) {
    const i64 middle = (passed + count) / 2;
    if (passes(middle)) {
      passed = middle + 1;
    } else {
      count = middle;
    }
  }
  return passed;
}

// Where each of `count` values in a row belongs in that row of `sorted`. The tests are written so that NaN goes last.
template <bool Right, class T>
TF_DEVICE void searchRows(Faults*, const T* sorted, const T* values, i64* output, i64 rows, i64 length, i64 count) {
  for (i64 at = firstThread(); at < rows * count; at += allThreads()) {
    const T* const row = sorted + at / count * length;
    const T value = values[at];
    output[at] =
        leadingCount(length, [&](i64 middle) { return Right ? !(row[middle] > value) : !(row[middle] >= value); });
  }
}

}  // namespace tf
