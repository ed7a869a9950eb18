// A stable merge sort that keeps the first `wanted` elements of each row. Blocks sort tiles in shared memory, and
// passes then merge the sorted runs. A run is cut to `wanted` items, so the passes of a `topk` have little to do.
#pragma once

#include "search.h"

namespace tf {

// No two items of a row are equal, so any way of sorting them is stable.
template <class Key>
struct alignas(2 * sizeof(Key)) SortItem {
  Key key, position;

  TF_DEVICE bool operator<(const SortItem& other) const {
    return key < other.key || (key == other.key && position < other.position);
  }
};

// An unsigned integer that has the value's order. NaN is above everything, and the two zeros are equal.
template <class Key, class T>
TF_DEVICE Key sortKeyOf(T value) {
  constexpr Key sign = Key(1) << (8 * sizeof(Key) - 1);
  if constexpr (isFloat<T>) {
    Key bits;
    if constexpr (isSame<T, float>) {
      bits = __float_as_uint(value);
    } else {
      bits = __double_as_longlong(value);
    }
    return value != value ? ~Key(0) : value < 0 ? ~bits : bits | sign;
  } else {
    return Key(value) ^ sign;
  }
}

// Rows that are sorted in runs of `run` elements, of which the first `wanted` are kept.
struct Runs {
  i64 length, wanted, run;

  TF_DEVICE i64 count() const { return ceilDiv(length, run); }
  TF_DEVICE i64 kept() const { return smaller(wanted, run); }
  TF_DEVICE i64 keptOf(i64 index) const { return smaller(kept(), length - index * run); }
  TF_DEVICE i64 itemsInRow() const { return (count() - 1) * kept() + keptOf(count() - 1); }

  // Where one run is the whole row, its positions are the result.
  template <class Item>
  TF_DEVICE void put(const Item& item, i64 row, i64 index, i64 rank, Item* items, i64* positions) const {
    if (rank >= keptOf(index)) return;
    if (length <= run) {
      positions[row * wanted + rank] = item.position;
    } else {
      items[row * itemsInRow() + index * kept() + rank] = item;
    }
  }
};

// A bitonic network over each `width` items, which is a power of two.
template <class Item>
TF_DEVICE void sortSegments(Item* items, int count, int width) {
  for (int size = 2; size <= width; size *= 2) {
    for (int distance = size / 2; distance > 0; distance /= 2) {
      for (int pair = threadIdx.x; pair < count / 2; pair += blockDim.x) {
        const int low = 2 * pair - (pair & (distance - 1)), high = low ^ (2 * distance == size ? size - 1 : distance);
        const Item first = items[low], second = items[high];
        if (second < first) items[low] = second, items[high] = first;
      }
      __syncthreads();
    }
  }
}

// A tile holds one piece of a long row, or several short rows.
template <DType D, class Key, int Tile>
TF_DEVICE void sortTiles(Faults*, const Stored<D>* input, i64* workspace, i64* positions, i64 rows, i64 length,
                         i64 wanted, i64 descending) {
  using Item = SortItem<Key>;
  __shared__ Item items[Tile];
  const Runs runs = {length, wanted, Tile};
  int bits = 0;
  while (1 << bits < smaller(length, Tile)) bits++;
  const int width = 1 << bits, inTile = Tile >> bits;
  const i64 pieces = runs.count(), tiles = ceilDiv(rows, inTile) * pieces;
  for (i64 tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
    const i64 firstRow = tile / pieces * inTile, piece = tile % pieces;
    const int count = int(smaller(rows - firstRow, inTile)) << bits;
    for (int at = threadIdx.x; at < count; at += blockDim.x) {
      const i64 position = piece * Tile + (at & (width - 1));
      Item item = {~Key(0), ~Key(0)};
      if (position < length) {
        const Key key = sortKeyOf<Key>(widen<D>(input[(firstRow + (at >> bits)) * length + position]));
        item = {descending ? ~key : key, Key(position)};
      }
      items[at] = item;
    }
    __syncthreads();
    sortSegments(items, count, width);
    // A thread reads the places that it fills next, so no barrier follows.
    for (int at = threadIdx.x; at < count; at += blockDim.x) {
      runs.put(items[at], firstRow + (at >> bits), piece, at & (width - 1), reinterpret_cast<Item*>(workspace),
               positions);
    }
  }
}

// Each item finds its rank among `Ways` runs by searching the others. Neighbours take nearly the same path.
template <class Key, int Ways>
TF_DEVICE void mergeRuns(Faults*, const i64* from, i64* to, i64* positions, i64 rows, i64 length, i64 wanted, i64 run) {
  using Item = SortItem<Key>;
  const Runs runs = {length, wanted, run}, merged = {length, wanted, run * Ways};
  const i64 inRow = runs.itemsInRow(), kept = runs.kept(), count = runs.count();
  for (i64 at = firstThread(); at < rows * inRow; at += allThreads()) {
    const i64 row = at / inRow, own = at % inRow / kept, first = own / Ways * Ways;
    const Item* const items = reinterpret_cast<const Item*>(from) + row * inRow;
    const Item item = items[at % inRow];
    i64 rank = at % inRow % kept;
    for (i64 other = first; other < smaller(first + Ways, count) && rank < wanted; other++) {
      if (other == own) continue;
      rank += leadingCount(runs.keptOf(other), [&](i64 index) { return items[other * kept + index] < item; });
    }
    merged.put(item, row, own / Ways, rank, reinterpret_cast<Item*>(to), positions);
  }
}

}  // namespace tf
