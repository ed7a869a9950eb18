// Draws a token from each row of logits. lib/ops/draw-tokens.ts describes the operands. No row is sorted: a cut is
// found by halving over the bits of the weights, which order as the weights do.
#include "kernels.h"

namespace tf::TF_ISA {
namespace {

constexpr i64 editColumns = i64(LogitEdit::count), bitsPerWord = 32;

// Or -1, for a number that names nothing below the limit.
i64 indexBelow(double value, i64 limit) { return value >= 0 && value < double(limit) ? i64(value) : -1; }

class Row {
 public:
  Row(const DrawTokensArguments& args, i64 row)
      : args_(args),
        length_(args.logits.shape[1]),
        runs_(ceilDiv(length_, drawRunLength)),
        settings_(reinterpret_cast<const double*>(args.settings.data) + row * i64(DrawSetting::count)),
        values_(reinterpret_cast<const float*>(args.logits.data) + row * length_),
        own_(reinterpret_cast<float*>(args.workspace.data) + row * args.workspace.shape[1]),
        peaks_(own_ + length_) {}

  i32 choose() {
    if (args_.edits) edit(*args_.edits);
    if (args_.masks) mask(*args_.masks);
    const float peak = findPeaks();
    if (!(peak < infinity)) return i32(drawNotFinite);
    if (peak == -infinity) return i32(drawRuledOut);
    const double temperature = setting(DrawSetting::temperature);
    if (!(temperature > 0)) return firstAt(peak);
    const F32 divisor = splat<F32>(float(temperature < __FLT_MAX__ ? temperature : __FLT_MAX__));
    replace([&](i64, F32 logits) TF_LAMBDA { return op::exp((logits - peak) / divisor); });
    findPeaks();
    cut();
    return pick(setting(DrawSetting::draw) * total_);
  }

 private:
  double setting(DrawSetting which) const { return settings_[int(which)]; }
  i64 endOf(i64 run) const { return smaller(length_, (run + 1) * drawRunLength); }

  template <class Change>
  TF_INLINE void replace(Change change) {
    forVectors(0, length_, [&](i64 at, int count) TF_LAMBDA {
      storeVector(own_ + at, change(at, loadVector<F32>(values_ + at, count)), count);
    });
    values_ = own_;
  }

  void edit(const Operand& edits) {
    const i64 first = indexBelow(setting(DrawSetting::firstEdit), edits.shape[0]);
    const i64 end = indexBelow(setting(DrawSetting::endEdit), edits.shape[0] + 1);
    if (first < 0 || end <= first) return;
    replace([](i64, F32 logits) TF_LAMBDA { return logits; });
    for (i64 at = first; at < end; at++) {
      const auto column = [&](LogitEdit which) {
        return reinterpret_cast<const double*>(edits.data)[at * editColumns + i64(which)];
      };
      const i64 token = indexBelow(column(LogitEdit::token), length_);
      if (token < 0) continue;
      const float factor = float(column(LogitEdit::factor)), biased = float(own_[token] + column(LogitEdit::before));
      const float penalised = factor == 0 ? 0 : biased < 0 ? biased * factor : biased / factor;
      own_[token] = float(penalised + column(LogitEdit::after));
    }
  }

  void mask(const Operand& masks) {
    const i64 row = indexBelow(setting(DrawSetting::mask), masks.shape[0]);
    if (row < 0) return;
    const i32* words = reinterpret_cast<const i32*>(masks.data) + row * masks.shape[1];
    replace([&](i64 at, F32 logits) TF_LAMBDA {
      const I32 bits = splat<I32>(words[at / bitsPerWord] >> at % bitsPerWord) & splat<I32>(1) << laneNumbers();
      return op::where(logits, splat<F32>(-infinity), bits != 0);
    });
  }

  // Returns the largest of all, or NaN.
  float findPeaks() {
    Total<Max, F32> all;
    for (i64 run = 0; run < runs_; run++) {
      Total<Max, F32> peak;
      forVectors(run * drawRunLength, endOf(run),
                 [&](i64 at, int count) TF_LAMBDA { peak.add(loadVector<F32>(values_ + at, count), count); });
      peaks_[run] = peak.acrossLanes()[0];
      all.merge(peak);
    }
    return all.acrossLanes()[0];
  }

  i32 firstAt(float peak) const {
    i64 run = 0;
    while (run < runs_ - 1 && peaks_[run] != peak) run++;
    i64 token = run * drawRunLength;
    while (token < length_ - 1 && values_[token] != peak) token++;
    return i32(token);
  }

  // Over the weights of a run that are at least `least`, and not 0.
  template <class Term>
  TF_INLINE double sumOfRun(i64 run, float least, Term term) const {
    if (!(peaks_[run] >= least)) return 0;
    Total<Sum, F64> sum;
    forVectors(run * drawRunLength, endOf(run), [&](i64 at, int count) TF_LAMBDA {
      const F32 weights = loadVector<F32>(values_ + at, count);
      sum.add(__builtin_convertvector(op::where(term(weights), F32{}, (weights >= least) & (weights > 0)), F64), count);
    });
    return sum.acrossLanes()[0];
  }

  template <class Term>
  double sumFrom(float least, Term term) const {
    double sum = 0;
    for (i64 run = 0; run < runs_; run++) sum += sumOfRun(run, least, term);
    return sum;
  }

  struct Weight {
    TF_INLINE F32 operator()(F32 weights) const { return weights; }
  };

  void keepFrom(double weight) {
    if (weight > least_) least_ = float(weight < 1 ? weight : 1);
    total_ = sumFrom(least_, Weight{});
  }

  // Keeps the fewest largest weights whose terms reach the goal. Ties stay together.
  template <class Term>
  void keepUpTo(double goal, Term term) {
    const auto weightOf = [](u32 bits) { return F32(splat<U32>(bits))[0]; };
    u32 low = U32(splat<F32>(least_))[0], high = U32(splat<F32>(1))[0];
    while (low < high) {
      const u32 middle = high - (high - low) / 2;
      if (sumFrom(weightOf(middle), term) >= goal) {
        low = middle;
      } else {
        high = middle - 1;
      }
    }
    keepFrom(weightOf(low));
  }

  // Each cut works on what the one before it keeps, in transformers' order. The largest weight is 1.
  void cut() {
    const double topK = setting(DrawSetting::topK), topP = setting(DrawSetting::topP);
    const double minP = setting(DrawSetting::minP), epsilon = setting(DrawSetting::epsilonCutoff);
    const double eta = setting(DrawSetting::etaCutoff);
    if (topK < double(length_)) {
      keepUpTo(topK, [](F32) TF_LAMBDA { return splat<F32>(1); });
    } else {
      keepFrom(0);
    }
    if (topP < 1) keepUpTo(topP * total_, Weight{});
    if (minP > 0) keepFrom(minP);
    if (epsilon > 0) keepFrom(epsilon * total_);
    if (eta > 0) {
      const double mean = sumFrom(least_, [](F32 weights) TF_LAMBDA { return weights * op::log(weights); }) / total_;
      // The entropy is log(total) - mean.
      const double lowered = op::sqrt(splat<F32>(float(eta)))[0] * op::exp(splat<F32>(float(mean)))[0];
      keepFrom(lowered < eta * total_ ? lowered : eta * total_);
    }
  }

  // The token at which the running sum of the weights passes `left`.
  i32 pick(double left) const {
    i64 found = 0, chosen = 0;
    double within = left;
    for (i64 run = 0; run < runs_ && left >= 0; run++) {
      const double sum = sumOfRun(run, least_, Weight{});
      if (sum > 0) found = run, within = left;
      left -= sum;
    }
    for (i64 token = found * drawRunLength; token < endOf(found) && within >= 0; token++) {
      if (values_[token] >= least_ && values_[token] > 0) within -= values_[chosen = token];
    }
    return i32(chosen);
  }

  const DrawTokensArguments& args_;
  const i64 length_, runs_;
  const double* const settings_;
  // The logits, and later the weights.
  const float* values_;
  float *const own_, *const peaks_;
  float least_ = 0;
  double total_ = 0;
};

bool isMatrix(const Operand& operand, DType dtype, i64 columns) {
  return operand.rank == 2 && operand.dtype == dtype && operand.shape[1] == columns && isContiguous(operand);
}

}  // namespace

// The workspace has a row for each of the logits': room for a copy, and then for the largest of each run.
void kernel::drawTokens(const Call& call, const DrawTokensArguments& args) {
  const Operand &logits = args.logits, &output = args.output;
  TF_REQUIRE(logits.rank == 2);
  const i64 rows = logits.shape[0], length = logits.shape[1];
  TF_REQUIRE(length > 0 && length <= __INT32_MAX__ && isMatrix(logits, DType::float32, length));
  TF_REQUIRE(isMatrix(args.settings, DType::float64, i64(DrawSetting::count)) && args.settings.shape[0] == rows);
  TF_REQUIRE(isMatrix(args.workspace, DType::float32, length + ceilDiv(length, drawRunLength)));
  TF_REQUIRE(args.workspace.shape[0] == rows && (!args.edits || isMatrix(*args.edits, DType::float64, editColumns)));
  TF_REQUIRE(!args.masks || isMatrix(*args.masks, DType::int32, ceilDiv(length, bitsPerWord)));
  TF_REQUIRE(output.rank == 1 && output.dtype == DType::int32 && output.shape[0] >= rows && isContiguous(output));
  i32* const tokens = reinterpret_cast<i32*>(output.data);
  for (i64 at = rows; at < output.shape[0]; at++) tokens[at] = 0;
  parallelGrid(call, rows, 1, 8 * length, [&](i64 first, i64 end, i64, i64) {
    for (i64 row = first; row < end; row++) tokens[row] = Row(args, row).choose();
  });
}

}  // namespace tf::TF_ISA
