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

}  // namespace tf
