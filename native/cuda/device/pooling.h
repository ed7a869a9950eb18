// Pools over the two middle dimensions of a contiguous [outer, height, width, inner], with a thread for each result.
#pragma once

#include "reduce.h"

namespace tf {

// The positions that one output reads along one axis, and their share of an average's divisor.
struct PoolSpan {
  i64 first, end, divisor;
};

struct PoolAxis {
  i64 length, outputs, taps, stride, padding, dilation;

  TF_DEVICE PoolSpan spanOf(Pooling kind, i64 output) const {
    if (kind == Pooling::adaptive) {
      const i64 first = output * length / outputs, end = ceilDiv((output + 1) * length, outputs);
      return {first, end, end - first};
    }
    const i64 start = output * stride - padding, end = smaller(start + taps * dilation, length);
    const i64 first = start >= 0 ? start : start + ceilDiv(-start, dilation) * dilation;
    if (kind == Pooling::max) return {first, end, 1};
    const i64 padded = smaller(taps, length + padding - start);
    return {first, end, larger(1, kind == Pooling::average ? ceilDiv(end - first, dilation) : padded)};
  }
};

template <Pooling Kind, class T>
TF_DEVICE void pool(const T* input, T* output, i64 outer, i64 inner, PoolAxis down, PoolAxis across) {
  for (i64 at = firstThread(); at < outer * down.outputs * across.outputs * inner; at += allThreads()) {
    const i64 pixel = at / inner, line = pixel / across.outputs;
    const PoolSpan rows = down.spanOf(Kind, line % down.outputs), columns = across.spanOf(Kind, pixel % across.outputs);
    const i64 image = line / down.outputs * down.length * across.length * inner + at % inner;
    T total = Kind == Pooling::max ? Max::identity<T>() : 0;
    for (i64 y = rows.first; y < rows.end; y += down.dilation) {
      for (i64 x = columns.first; x < columns.end; x += across.dilation) {
        const T value = input[image + (y * across.length + x) * inner];
        total = Kind == Pooling::max ? op::maximum(total, value) : op::add(total, value);
      }
    }
    output[at] = Kind == Pooling::max ? total : total / T(rows.divisor * columns.divisor);
  }
}

}  // namespace tf
