// What happens to a tile's scores between its two products: masks, the user's functions, and the softmax.
#pragma once

#include "attention.h"
#include "weights.h"

namespace tf::TF_ISA {

// The compiler has to have the value in a register here, and then knows nothing of it.
TF_INLINE void pin([[maybe_unused]] F32& value) {
#if defined(__x86_64__)
  asm volatile("" : "+v"(value));
#endif
}

// exp(x) for x <= 0, to a few units in the last place, in fewer steps than `exp`. It is exactly 1 at 0, and 0 far
// below. The vectors take each step together: one after the other, their long chains would fill the processor's window.
template <int Count>
TF_INLINE void toWeights(F32 (&x)[Count]) {
  // A minimax fit of 2^x from -0.5 to 0.5, from the highest term down.
  constexpr float terms[] = {1.326472737e-3f, 9.671512967e-3f, 5.550733746e-2f, 2.402224208e-1f, 6.931469776e-1f, 1.0f};
  F32 shifted[Count], series[Count];
  // Each constant is loaded once for all the vectors, since loads would otherwise be what limits the speed.
  const auto step = [](F32(&results)[Count], float number, auto compute) TF_LAMBDA {
    F32 constant = splat<F32>(number);
    pin(constant);
#pragma GCC unroll 8
    for (int i = 0; i < Count; i++) pin(results[i] = compute(i, constant));
  };
  step(x, 1.44269504f, [&](int i, F32 log2e) TF_LAMBDA { return x[i] * log2e; });
  step(x, -127, [&](int i, F32 lowest) TF_LAMBDA { return atLeast(x[i], lowest); });
  step(x, rounder + 127, [&](int i, F32 bias) TF_LAMBDA { return x[i] - ((shifted[i] = x[i] + bias) - bias); });
  step(series, terms[0], [&](int i, F32 term) TF_LAMBDA { return multiplyAdd(x[i], term, splat<F32>(terms[1])); });
#pragma GCC unroll 4
  for (int at = 2; at < 6; at++)
    step(series, terms[at], [&](int i, F32 term) TF_LAMBDA { return multiplyAdd(series[i], x[i], term); });
#pragma GCC unroll 8
  for (int i = 0; i < Count; i++) x[i] = series[i] * (F32)((U32)shifted[i] << 23);
}

// Of a row's weights: the score that they are relative to, in every lane, and their total in each lane.
struct Summary {
  F32 peak, totals;
};

// Weights are relative to the highest score. Until a key is seen, there is none.
TF_INLINE F32 shiftFor(F32 peak) { return peak == -infinity ? F32{} : peak; }

TF_INLINE F32 highestLane(F32 x) {
  if constexpr (lanes > 8) x = atLeast(x, swapLanes<8 % lanes>(x));
  if constexpr (lanes > 4) x = atLeast(x, swapLanes<4 % lanes>(x));
  x = atLeast(x, swapLanes<2>(x));
  return atLeast(x, swapLanes<1>(x));
}

// A mask tensor's part for one row and one block, as numbers to add. Rows that share it convert it once.
class MaskRow {
 public:
  explicit MaskRow(Carver& memory) : biases_(memory.take<float>(mostKeys)) {}

  void forget() { source_ = nullptr; }

  // Nothing if all are zero. Where a bool is not `shows`, its number is minus infinity.
  TF_INLINE const float* read(const Operand& mask, i64 offset, i64 keys, bool shows) {
    const char* const source = mask.data + offset * bytesOf(mask);
    if (source != source_) convert(mask, source_ = source, keys, shows);
    return isZero_ ? nullptr : biases_;
  }

 private:
  __attribute__((noinline)) void convert(const Operand& mask, const char* source, i64 keys, bool shows) {
    const i64 stride = mask.strides[3];
    I32 any = {};
    forVectors(0, keys, [&](i64 at, int count) TF_LAMBDA {
      const auto indexOf = [&](int lane) { return (at + lane) * stride; };
      const bool isDense = stride == 1 && count == lanes;
      F32 bias;
      if (mask.dtype == DType::boolean) {
        const i8* const flags = reinterpret_cast<const i8*>(source);
        const I32 isSet =
            isDense ? loadWeights<DType::int8>(flags + at) != 0 : loadLanes<DType::int8>(flags, count, indexOf) != 0;
        bias = ((shows ? ~isSet : isSet) & (laneNumbers() < count)) ? splat<F32>(-infinity) : F32{};
      } else {
        const float* const numbers = reinterpret_cast<const float*>(source);
        bias = isDense ? loadVector<F32>(numbers + at) : loadLanes<DType::float32>(numbers, count, indexOf);
      }
      any |= bias != 0;
      storeVector(biases_ + at, bias);
    });
    isZero_ = Total<Min, I32>{any}.acrossLanes()[0] == 0;
  }

  float* const biases_;
  const char* source_ = nullptr;
  bool isZero_ = false;
};

// What the mask function has said of a tile and a block. All zeros is that it has not been asked.
struct Sight {
  enum : u16 { unknown, none, some, all } kind;
  // With `some`: the columns outside which it hides every key.
  u16 begin, end;
};

class ScoreTile {
 public:
  // A row of scores for each query, and then of weights.
  float* const scores;
  // From the first of the block's keys that a row sees to the last, and the whole vectors that hold those.
  Range seen = {}, columns = {};

  ScoreTile(const Call& call, const AttentionCoreArguments& args, Epilogue epilogue, Carver& memory)
      : scores(memory.take<float>(scoreRows * mostKeys)),
        call_(call),
        args_(args),
        epilogue_(epilogue),
        visible_(memory.take<i32>(scoreRows * mostKeys)),
        ownKeys_(memory.take<i32>(scoreRows * mostKeys)),
        sharedKeys_(memory.take<i32>(mostKeys)),
        scratch_(memory.take<char>(hasFunction() ? scoreScratchBytes : 0)),
        mask_(memory),
        bias_(memory) {}

  void moveTo(const Sequence& sequence, i64 from, i64 keys) {
    sequence_ = &sequence, from_ = from, keys_ = keys;
    mask_.forget(), bias_.forget();
    if (!hasFunction()) return;
    const I32 last = splat<I32>(from + keys - 1);
    for (i64 at = 0; at < keys; at += lanes)
      storeVector(sharedKeys_ + at, op::minimum(laneNumbers() + i32(from + at), last));
  }

  // Takes the rows that have these heads and positions. Returns whether they see any of the block's keys.
  TF_INLINE bool look(const i32* heads, const i32* positions, int rows, Sight& sight) {
    heads_ = heads, positions_ = positions, rows_ = rows, isListed_ = false;
    narrowTo({windowOf(0).begin, windowOf(rows - 1).end});
    if (seen.begin >= seen.end || sight.kind == Sight::none) return false;
    if (args_.maskFunction == MaskFunction::none || sight.kind == Sight::all) return true;
    if (sight.kind == Sight::some) narrowTo({larger(seen.begin, sight.begin), smaller(seen.end, sight.end)});
    sight = askMaskFunction();
    return sight.kind != Sight::none;
  }

  TF_INLINE void modify() {
    if (args_.mask)
      applyMask(mask_, *args_.mask,
                args_.written == Written::fillWhereTrue || args_.written == Written::fillWhereFalse);
    if (args_.bias) applyMask(bias_, *args_.bias, false);
    const bool isWhole = windowOf(rows_ - 1).begin <= columns.begin && windowOf(0).end >= columns.end;
    if (args_.scoreFunction) askScoreFunction(isWhole && !isListed_);
    if (isListed_) return hideUnlisted();
    if (!isWhole) hideOutsideWindows();
  }

  // Turns the scores into weights. Each row's `Summary` goes to `summaries`, at this stride in floats.
  __attribute__((noinline)) void weigh(float* summaries, i64 stride) const {
    float* first = scores + columns.begin;
    const i64 count = columns.end - columns.begin;
    const int rows = rows_;
    withRows(rows, [&](auto known) TF_LAMBDA { findPeaks<decltype(known)::value>(first, count, summaries, stride); });
    for (int row = 0; row < rows; row++, first += mostKeys) {
      Summary& summary = *reinterpret_cast<Summary*>(summaries + row * stride);
      const F32 shift = shiftFor(summary.peak);
      F32 totals = {};
      const auto weighRun = [&](float* at, auto vectors) TF_LAMBDA {
        F32 run[decltype(vectors)::value];
#pragma GCC unroll 4
        for (int v = 0; v < vectors.value; v++) run[v] = loadVector<F32>(at + v * lanes) - shift;
        toWeights(run);
#pragma GCC unroll 4
        for (int v = 0; v < vectors.value; v++) storeVector(at + v * lanes, run[v]), totals += run[v];
      };
      float *at = first, *const end = first + count;
      for (; end - at >= 4 * lanes; at += 4 * lanes) weighRun(at, Constant<4>{});
      if (end - at >= 2 * lanes) weighRun(at, Constant<2>{}), at += 2 * lanes;
      if (at < end) weighRun(at, Constant<1>{});
      summary.totals = totals;
    }
  }

 private:
  template <int Rows>
  static TF_INLINE void findPeaks(const float* scores, i64 count, float* summaries, i64 stride) {
    F32 peaks[Rows];
#pragma GCC unroll 8
    for (int row = 0; row < Rows; row++) peaks[row] = splat<F32>(-infinity);
    for (i64 at = 0; at < count; at += lanes) {
#pragma GCC unroll 8
      for (int row = 0; row < Rows; row++)
        peaks[row] = atLeast(peaks[row], loadVector<F32>(scores + row * mostKeys + at));
    }
#pragma GCC unroll 8
    for (int row = 0; row < Rows; row++)
      reinterpret_cast<Summary*>(summaries + row * stride)->peak = highestLane(peaks[row]);
  }

  bool hasFunction() const { return args_.scoreFunction || args_.maskFunction != MaskFunction::none; }

  // Among the block's keys. It may be empty.
  TF_INLINE Range windowOf(int row) const {
    const i64 own = positions_[row] - from_;
    return {smaller(larger(0, own - args_.before), keys_), larger(0, smaller(keys_, own + args_.after + 1))};
  }

  TF_INLINE static I32 isIn(Range window, i64 at) {
    const I32 keys = laneNumbers() + i32(at);
    return (keys >= i32(window.begin)) & (keys < i32(window.end));
  }

  TF_INLINE void narrowTo(Range keys) { seen = keys, columns = {keys.begin & -i64(lanes), inVectors(keys.end)}; }

  // Calls body(row, at) for each vector of scores.
  template <class Body>
  TF_INLINE void forScores(Body body) const {
    const auto [begin, end] = columns;
    for (int row = 0, rows = rows_; row < rows; row++) {
      for (i64 at = begin; at < end; at += lanes) body(row * mostKeys + at);
    }
  }

  void callFunction(void* values, bool masks, const i32* heads, const i32* queries, const i32* keys,
                    i64 keyStride) const {
    const ProductBlock block = {
        static_cast<const i32*>(values) + columns.begin, mostKeys, 0, rows_, 0, columns.end - columns.begin};
    epilogue_(call_, ScoreBlock{block, masks, i32(sequence_->number), heads, queries, keys + columns.begin, keyStride,
                                scratch_});
  }

  __attribute__((noinline)) Sight askMaskFunction() {
    callFunction(visible_, true, heads_, positions_, sharedKeys_, 0);
    const auto isAny = [](I32 flags) TF_LAMBDA { return Total<Min, I32>{flags != 0}.acrossLanes()[0] != 0; };
    const auto shownIn = [&](i64 begin, i64 end) TF_LAMBDA {
      I32 shown = {};
      for (int row = 0; row < rows_; row++) {
        for (i64 at = begin; at < end; at += lanes) shown |= loadVector<I32>(visible_ + row * mostKeys + at);
      }
      return isAny(shown);
    };
    // Most tiles of a sparse mask end here.
    if (!shownIn(columns.begin, columns.end)) return {Sight::none, 0, 0};
    I32 hides = {}, shows = {};
    const auto [begin, end] = columns;
    for (int row = 0; row < rows_; row++) {
      const Range window = windowOf(row);
      const bool isWhole = window.begin <= begin && window.end >= end;
      i32* const own = visible_ + row * mostKeys;
      for (i64 at = begin; at < end; at += lanes) {
        const I32 inside = isWhole ? splat<I32>(-1) : isIn(window, at), hidden = loadVector<I32>(own + at) == 0;
        storeVector(own + at, inside & ~hidden);
        hides |= inside & hidden, shows |= inside & ~hidden;
      }
    }
    if (!isAny(shows)) return {Sight::none, 0, 0};
    if (!isAny(hides)) return {Sight::all, 0, 0};
    Range kept = columns;
    while (!shownIn(kept.begin, kept.begin + lanes)) kept.begin += lanes;
    while (!shownIn(kept.end - lanes, kept.end)) kept.end -= lanes;
    narrowTo({larger(seen.begin, kept.begin), smaller(seen.end, kept.end)});
    isListed_ = true;
    return {Sight::some, u16(kept.begin), u16(kept.end)};
  }

  // The function may look up its arguments in a table that has no entry for a hidden key. So in place of a hidden pair
  // of a query and a key it gets a visible one.
  __attribute__((noinline)) void askScoreFunction(bool isWhole) {
    if (isWhole) return callFunction(scores, false, heads_, positions_, sharedKeys_, 0);
    i64 firstSeen[scoreRows];
    int sighted = 0;
    const auto [begin, end] = columns;
    for (int row = 0; row < rows_; row++) {
      const Range window = windowOf(row);
      i64 first = larger(begin, window.begin);
      const i64 last = smaller(end, window.end);
      while (isListed_ && first < last && visible_[row * mostKeys + first] == 0) first++;
      firstSeen[row] = first < last ? first : -1;
      if (first < last) sighted = row;
    }
    i32 heads[scoreRows], queries[scoreRows];
    for (int row = 0; row < rows_; row++) {
      const int source = firstSeen[row] < 0 ? sighted : row;
      heads[row] = heads_[source], queries[row] = positions_[source];
      const I32 standIn = splat<I32>(from_ + firstSeen[source]);
      const Range window = windowOf(row);
      const i32 *const listed = isListed_ ? visible_ + row * mostKeys : nullptr, *const keys = sharedKeys_;
      i32* const own = ownKeys_ + row * mostKeys;
      for (i64 at = begin; at < end; at += lanes) {
        const I32 visible = listed ? loadVector<I32>(listed + at) : isIn(window, at);
        storeVector(own + at, visible < 0 ? loadVector<I32>(keys + at) : standIn);
      }
    }
    callFunction(scores, false, heads, queries, ownKeys_, mostKeys);
  }

  void hideUnlisted() const {
    float* const all = scores;
    const i32* const visible = visible_;
    forScores([&](i64 at) TF_LAMBDA {
      storeVector(all + at, loadVector<I32>(visible + at) < 0 ? loadVector<F32>(all + at) : splat<F32>(-infinity));
    });
  }

  void hideOutsideWindows() const {
    for (int row = 0; row < rows_; row++) {
      const Range window = windowOf(row);
      const auto hide = [&](i64 at) TF_LAMBDA {
        float* const own = scores + row * mostKeys + at;
        storeVector(own, isIn(window, at) ? loadVector<F32>(own) : splat<F32>(-infinity));
      };
      for (i64 at = columns.begin; at < window.begin && at < columns.end; at += lanes) hide(at);
      for (i64 at = larger(columns.begin, window.end & -i64(lanes)); at < columns.end; at += lanes) hide(at);
    }
  }

  void applyMask(MaskRow& converted, const Operand& mask, bool fills) const {
    const i64* const strides = mask.strides;
    const i64 corner = sequence_->batch * strides[0] - sequence_->lead * strides[2] + from_ * strides[3];
    const F32 fill = splat<F32>(args_.fill);
    const auto [begin, end] = columns;
    for (int row = 0; row < rows_; row++) {
      const i64 offset = corner + heads_[row] * strides[1] + positions_[row] * strides[2];
      const float* const biases = converted.read(mask, offset, keys_, args_.written != Written::fillWhereTrue);
      if (biases == nullptr) continue;
      float* const own = scores + row * mostKeys;
      for (i64 at = begin; at < end; at += lanes) {
        const F32 score = loadVector<F32>(own + at), bias = loadVector<F32>(biases + at);
        storeVector(own + at, fills ? (bias == 0 ? score : fill) : score + bias);
      }
    }
  }

  const Call& call_;
  const AttentionCoreArguments& args_;
  const Epilogue epilogue_;
  i32 *const visible_, *const ownKeys_, *const sharedKeys_;
  char* const scratch_;
  MaskRow mask_, bias_;
  const Sequence* sequence_ = nullptr;
  i64 from_ = 0, keys_ = 0;
  const i32 *heads_ = nullptr, *positions_ = nullptr;
  int rows_ = 0;
  // `visible_` says which keys are seen.
  bool isListed_ = false;
};

}  // namespace tf::TF_ISA
