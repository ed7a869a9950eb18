// Reductions. The order of the additions depends on the length alone, so any number of threads gives the same bits.
#pragma once

#include "loops.h"
#include "pointwise.h"

namespace tf::TF_ISA {

template <class V>
TF_INLINE V highestValue() {
  if constexpr (isFloat<V>) {
    return splat<V>(infinity);
  } else {
    return splat<V>(isSame<V, I32> ? __INT32_MAX__ : __INT64_MAX__);
  }
}

template <class V>
TF_INLINE V lowestValue() {
  return isFloat<V> ? -highestValue<V>() : -highestValue<V>() - 1;
}

#define TF_REDUCTION(Name, combination, start) \
  struct Name {                                \
    template <class V>                         \
    static TF_INLINE V identity() {            \
      return start;                            \
    }                                          \
    template <class V>                         \
    static TF_INLINE V combine(V a, V b) {     \
      return op::combination(a, b);            \
    }                                          \
  };
TF_REDUCTION(Sum, add, V{})
TF_REDUCTION(Prod, mul, splat<V>(1))
TF_REDUCTION(Max, maximum, lowestValue<V>())
TF_REDUCTION(Min, minimum, highestValue<V>())
#undef TF_REDUCTION

// Lane i takes lane i ^ Distance.
template <int Distance, class V>
TF_INLINE V swapLanes(V value) {
#if defined(__clang__)
  return fromLanes<V>(lanes, [&](int lane) TF_LAMBDA { return value[lane ^ Distance]; });
#else
  return __builtin_shuffle(value, __builtin_convertvector(laneNumbers() ^ Distance, decltype(value < value)));
#endif
}

template <class Reduction, class V>
struct Total {
  V value = Reduction::template identity<V>();

  // Padding lanes hold the identity, not zero: zero would win a min over positive values.
  TF_INLINE void add(V next, int count = lanes) {
    if (count != lanes) next = op::where(next, Reduction::template identity<V>(), laneNumbers() < count);
    value = Reduction::combine(value, next);
  }

  TF_INLINE void merge(const Total& other) { add(other.value); }

  // The total of all lanes, in every lane.
  TF_INLINE V acrossLanes() const { return splat<V>(fold<lanes / 2>(value)[0]); }

 private:
  template <int Distance>
  static TF_INLINE V fold(V partial) {
    if constexpr (Distance == 0) {
      return partial;
    } else {
      return fold<Distance / 2>(Reduction::combine(partial, swapLanes<Distance>(partial)));
    }
  }
};

// Sums in halves down to `run` elements: a running float32 sum stops growing at 2^24 times its terms.
template <class Totals, class Partial>
Totals reducePairwise(i64 begin, i64 end, i64 run, const Partial& partial) {
  if (end - begin <= run) return partial(begin, end);
  const i64 middle = begin + ceilDiv((end - begin) / 2, cutMultiple) * cutMultiple;
  Totals totals = reducePairwise<Totals>(begin, middle, run, partial);
  totals.merge(reducePairwise<Totals>(middle, end, run, partial));
  return totals;
}

constexpr i64 vectorsPerRun = 256;

// For a loop whose lanes lie along the reduced row.
template <class Totals, class Partial>
TF_INLINE Totals reduceRow(const Call& call, i64 length, const Partial& partial) {
  constexpr i64 run = vectorsPerRun * lanes;
  if (length <= run) return partial(0, length);
  if (length < longRow) return reducePairwise<Totals>(0, length, run, partial);
  constexpr int parts = 32;
  const i64 width = ceilDiv(length, parts * cutMultiple) * cutMultiple;
  Totals totals[parts];
  parallelFor(call, parts, [&](i64 part, char*) {
    totals[part] = reducePairwise<Totals>(part * width, smaller((part + 1) * width, length), run, partial);
  });
  for (int part = 1; part < parts; part++) totals[0].merge(totals[part]);
  return totals[0];
}

}  // namespace tf::TF_ISA
