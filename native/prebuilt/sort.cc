// The positions of each row's first k elements in sorted order. A row streams through a buffer of about 2k items, which
// is sorted and cut back to k whenever it fills. Its last item then turns away most of the row, a block at a time.
// With k as long as the row, that is one radix sort. The order is stable, so it does not depend on the threads.
#include "kernels.h"

namespace tf::TF_ISA {
namespace {

constexpr i64 blockLength = 64;
constexpr i64 longestInsertion = 48;
constexpr int digitValues = 256;
constexpr int maxParts = 16;

// A part of a row that is shorter than this is not worth another thread.
constexpr i64 itemsPerPart = 16384;

// Elements become integers that have their order.
template <class Key>
struct Item {
  Key key;
  u32 position;
};

// NaN is above everything, and the two zeros are equal.
template <class V>
TF_INLINE auto keysOf(V values) {
  if constexpr (isFloat<V>) {
    using Keys = decltype(values < values);
    const Keys highest = highestValue<Keys>(), bits = (Keys)(values + 0);
    return values != values ? highest : bits ^ (bits >> (8 * sizeof bits[0] - 1) & highest);
  } else {
    return values;
  }
}

// Writes up to a block of keys, and returns the lowest.
template <class Key>
using KeyReader = Key (*)(const char* row, i64 begin, i64 length, bool descending, Key* keys);

template <DType D, class Key>
Key readKeys(const char* row, i64 begin, i64 length, bool descending, Key* keys) {
  const auto* from = reinterpret_cast<const Stored<D>*>(row) + begin;
  Total<Min, Vector<Key>> lowest;
  forVectors(0, length, [&](i64 at, int count) TF_LAMBDA {
    const Vector<Key> next = (Vector<Key>)keysOf(load<D>(from + at, count)) ^ -Key(descending);
    storeVector(keys + at, next);
    lowest.add(next, count);
  });
  return lowest.acrossLanes()[0];
}

template <class Key>
void insertionSort(Item<Key>* items, i64 count) {
  for (i64 next = 1; next < count; next++) {
    const Item<Key> item = items[next];
    i64 at = next;
    for (; at > 0 && item.key < items[at - 1].key; at--) items[at] = items[at - 1];
    items[at] = item;
  }
}

// Items, and as much room again for sorting them.
template <class Key>
struct Buffer {
  Item<Key>*items, *spare;

  Buffer(char* memory, i64 capacity) : items(reinterpret_cast<Item<Key>*>(memory)), spare(items + capacity) {}

  // By bytes, from the lowest up. Only code that is outside any task may ask for more than one thread.
  void sort(const Call& call, i64 count, int threads) {
    if (count <= longestInsertion) return insertionSort(items, count);
    const i64 parts = larger(1, smaller(smaller(threads, maxParts), count / itemsPerPart));
    const i64 width = ceilDiv(count, parts);
    const auto forParts = [&](const auto& body) {
      const auto run = [&](i64 part, char*) { body(part, part * width, smaller((part + 1) * width, count)); };
      parts == 1 ? run(0, nullptr) : parallelFor(call, parts, run);
    };
    Key differing = 0;
    for (i64 at = 1; at < count; at++) differing |= items[at].key ^ items[0].key;

    for (int shift = 0; shift < int(8 * sizeof(Key)); shift += 8) {
      if (u8(differing >> shift) == 0) continue;
      const u8 sign = shift == 8 * sizeof(Key) - 8 ? 0x80 : 0;
      const Item<Key>* from = items;
      Item<Key>* to = spare;
      u32 places[maxParts][digitValues];
      forParts([&, from, shift](i64 part, i64 begin, i64 end) {
        u32* const own = places[part];
        __builtin_memset(own, 0, sizeof *places);
        for (i64 at = begin; at < end; at++) own[u8(from[at].key >> shift)]++;
      });
      u32 next = 0;
      for (int digit = 0; digit < digitValues; digit++) {
        for (i64 part = 0; part < parts; part++) {
          const u32 found = places[part][digit ^ sign];
          places[part][digit ^ sign] = next;
          next += found;
        }
      }
      forParts([&](i64 part, i64 begin, i64 end) { distribute(from + begin, from + end, shift, places[part], to); });
      spare = items;
      items = to;
    }
  }

 private:
  static void distribute(const Item<Key>* from, const Item<Key>* end, int shift, u32* places, Item<Key>* to) {
    for (; from < end; from++) to[places[u8(from->key >> shift)]++] = *from;
  }
};

template <class Key>
struct Selection {
  const Call& call;
  KeyReader<Key> read;
  i64 k, capacity;
  bool descending;

  // Leaves the first k of a range, which has at least that many, at the start of the buffer.
  void select(const char* row, i64 begin, i64 end, Buffer<Key>& buffer, int threads) const {
    alignas(64) Key keys[blockLength];
    i64 count = 0;
    bool full = false;
    Key worst = 0;
    for (i64 start = begin; start < end; start += blockLength) {
      const i64 length = smaller(blockLength, end - start);
      if (count + length > capacity) {
        buffer.sort(call, count, threads);
        count = k;
        full = true;
        worst = buffer.items[k - 1].key;
      }
      // An element that only equals the worst comes later, and so loses.
      if (read(row, start, length, descending, keys) >= worst && full) continue;
      Item<Key>* const items = buffer.items;
      for (i64 at = 0; at < length; at++) {
        items[count] = {keys[at], u32(start + at)};
        count += !full | (keys[at] < worst);
      }
    }
    buffer.sort(call, count, threads);
  }

  void write(const Buffer<Key>& buffer, i64* out) const {
    for (i64 at = 0; at < k; at++) out[at] = buffer.items[at].position;
  }
};

template <class Key>
void sortAs(const Call& call, const SortedPositionsArguments& args, KeyReader<Key> read) {
  const Operand &input = args.input, &workspace = args.workspace, &output = args.output;
  const i64 rows = input.shape[0], length = input.shape[1], k = output.shape[1];
  const i64 capacity = smaller(length, 2 * k + blockLength);
  const i64 workspaceCapacity = workspace.shape[0] * bytesOf(workspace) / i64(2 * sizeof(Item<Key>));
  TF_REQUIRE(capacity <= workspaceCapacity);
  const Selection<Key> selection = {call, read, k, capacity, args.descending};
  const auto rowAt = [&](i64 row) { return input.data + row * input.strides[0] * bytesOf(input); };
  i64* const out = reinterpret_cast<i64*>(output.data);

  const bool fitsScratch = 2 * capacity * i64(sizeof(Item<Key>)) <= scratchBytes;
  if (fitsScratch && (rows >= call.threads || length < 2 * itemsPerPart)) {
    const i64 height = ceilDiv(rows, taskCount(call, double(rows) * double(length + 32 * capacity)));
    return parallelFor(call, ceilDiv(rows, height), [&](i64 task, char* scratch) {
      for (i64 row = task * height; row < smaller((task + 1) * height, rows); row++) {
        Buffer<Key> buffer(scratch, capacity);
        selection.select(rowAt(row), 0, length, buffer, 1);
        selection.write(buffer, out + row * k);
      }
    });
  }

  // Few or large rows are taken in turn. For a small k each thread selects from a part, and the winners are sorted.
  const i64 parts = smaller(smaller(call.threads, workspaceCapacity / k), length / larger(itemsPerPart, 4 * k));
  for (i64 row = 0; row < rows; row++) {
    Buffer<Key> buffer(workspace.data, workspaceCapacity);
    if (fitsScratch && parts > 1) {
      parallelFor(call, parts, [&](i64 part, char* scratch) {
        Buffer<Key> own(scratch, capacity);
        selection.select(rowAt(row), length * part / parts, length * (part + 1) / parts, own, 1);
        __builtin_memcpy(buffer.items + part * k, own.items, k * sizeof *own.items);
      });
      buffer.sort(call, parts * k, call.threads);
    } else {
      selection.select(rowAt(row), 0, length, buffer, call.threads);
    }
    selection.write(buffer, out + row * k);
  }
}

}  // namespace

// The input is [rows, length], and the output [rows, k].
// The workspace is int64, and holds twice the lesser of length and 2k + 64 items. An item is one word, or two for a
// 64-bit dtype.
void kernel::sortedPositions(const Call& call, const SortedPositionsArguments& args) {
  const Operand &input = args.input, &workspace = args.workspace, &output = args.output;
  TF_REQUIRE(input.rank == 2 && isDenseAlong(input, 1) && input.shape[1] <= i64(__UINT32_MAX__));
  TF_REQUIRE(workspace.rank == 1 && workspace.dtype == DType::int64 && isContiguous(workspace));
  TF_REQUIRE(output.rank == 2 && output.dtype == DType::int64 && isContiguous(output));
  TF_REQUIRE(output.shape[0] == input.shape[0] && output.shape[1] <= input.shape[1]);
  if (countOf(output, 2) == 0) return;
  withDType(input.dtype, [&](auto tag) {
    constexpr DType D = decltype(tag)::dtype;
    if constexpr (sizeof(Element<D>) == 8) {
      sortAs<i64>(call, args, readKeys<D, i64>);
    } else {
      sortAs<i32>(call, args, readKeys<D, i32>);
    }
  });
}

}  // namespace tf::TF_ISA
