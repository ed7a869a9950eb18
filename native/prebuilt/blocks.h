// How the cores of matmul and convolution share their blocks among the threads.
#pragma once

#include "common.h"

namespace tf::TF_ISA {

constexpr i64 multiplyAddsPerTask = 1 << 18;

// The length of the parts when `length` is cut evenly into as few as are at most `most` long.
inline i64 evenPart(i64 length, i64 most) { return ceilDiv(length, larger(1, ceilDiv(length, larger(1, most)))); }

// One of `parts` ranges that cover `length`, and whose lengths differ by at most one.
inline Range evenShare(i64 length, i64 parts, i64 index) {
  const auto start = [&](i64 part) { return part * (length / parts) + smaller(part, length % parts); };
  return {start(index), start(index + 1)};
}

// A size or a position in a batch of images.
struct Box {
  i64 images, rows, columns;

  i64 count() const { return images * rows * columns; }

  // At most `most` cells, in whole rows and whole images where they fit, so that its cells are consecutive.
  Box partOf(i64 most) const {
    return {evenPart(images, most / columns / rows), evenPart(rows, most / columns), evenPart(columns, most)};
  }

  i64 countParts(Box part) const {
    return ceilDiv(images, part.images) * ceilDiv(rows, part.rows) * ceilDiv(columns, part.columns);
  }

  Box cornerOf(Box part, i64 index) const {
    const i64 across = ceilDiv(columns, part.columns), down = ceilDiv(rows, part.rows);
    return {index / across / down * part.images, index / across % down * part.rows, index % across * part.columns};
  }

  // What lies inside of the part at a corner.
  Box clip(Box part, Box corner) const {
    return {smaller(part.images, images - corner.images), smaller(part.rows, rows - corner.rows),
            smaller(part.columns, columns - corner.columns)};
  }
};

// Calls body(block, scratch) for each block. `wanted` is the number of tasks that the work is worth.
template <class Body>
TF_INLINE void parallelBlocks(const Call& call, i64 blocks, i64 wanted, const Body& body) {
  const i64 perTask = wanted == 1 ? blocks : larger(1, blocks / (wanted * 16));
  parallelFor(call, ceilDiv(blocks, perTask), [&](i64 task, char* scratch) {
    const i64 end = smaller(blocks, (task + 1) * perTask);
    for (i64 block = task * perTask; block < end; block++) body(block, scratch);
  });
}

}  // namespace tf::TF_ISA
