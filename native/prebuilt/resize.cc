// Linear and cubic interpolation along the middle dimension of [outer, length, inner].
#include "kernels.h"

namespace tf::TF_ISA {
namespace {

// The weights of one output fit a thread's scratch memory.
constexpr i64 maxFilterTaps = 1 << 16;
static_assert(2 * maxShrink < maxFilterTaps / 2 - 1);

struct Taps {
  i64 first, count;
};

// `Real` is the type that PyTorch computes positions in, whose rounding shows in the result.
template <class Real>
class Filter {
 public:
  explicit Filter(const ResizeArguments& args)
      : cubic_(args.cubic), alignCorners_(args.alignCorners), antialias_(args.antialias), length_(args.input.shape[1]) {
    const i64 outputs = args.output.shape[1];
    const double factor = args.factor;
    if (alignCorners_)
      step_ = outputs > 1 ? Real(length_ - 1) / Real(outputs - 1) : 0;
    else
      step_ = factor > 0 ? Real(1 / factor) : Real(length_) / Real(outputs);
    radius_ = (cubic_ ? 2 : 1) * (antialias_ && step_ > 1 ? step_ : 1);
  }

  bool isValid() const { return radius_ < maxFilterTaps / 2 - 1 && step_ <= Real(0x1p32); }
  i64 mostTaps() const { return 2 * i64(radius_) + 3; }

  Taps weigh(i64 output, Real* weights) const {
    return antialias_ ? weighArea(output, weights) : weighPoint(output, weights);
  }

 private:
  Real weightAt(Real distance) const {
    const Real x = distance < 0 ? -distance : distance, a = antialias_ ? -0.5 : -0.75;
    if (!cubic_) return x < 1 ? 1 - x : 0;
    if (x < 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
    return x < 2 ? ((a * x - 5 * a) * x + 8 * a) * x - 4 * a : 0;
  }

  i64 clamped(i64 position) const { return larger(0, smaller(position, length_ - 1)); }

  // Taps past an end read the last element, so their weights are added to its own.
  Taps weighPoint(i64 output, Real* weights) const {
    Real position = alignCorners_ ? step_ * Real(output) : step_ * (Real(output) + Real(0.5)) - Real(0.5);
    if (!cubic_ && position < 0) position = 0;
    const i64 below = position < 0 ? -1 : position < Real(length_) ? i64(position) : length_ - 1, radius = i64(radius_);
    const Real fraction = position - Real(below) < 1 ? position - Real(below) : 1;
    const i64 first = clamped(below - radius + 1), count = clamped(below + radius) - first + 1;
    for (i64 tap = 0; tap < count; tap++) weights[tap] = 0;
    for (i64 tap = 1 - radius; tap <= radius; tap++)
      weights[clamped(below + tap) - first] += weightAt(Real(tap) - fraction);
    return {first, count};
  }

  // When shrinking, the filter is stretched to cover all of the input. Taps past an end are dropped.
  Taps weighArea(i64 output, Real* weights) const {
    const Real centre = Real(step_ * (double(output) + 0.5)), squeeze = step_ > 1 ? Real(1.0 / step_) : 1;
    const auto edge = [&](Real at) {
      return at < Real(length_) ? larger(0, smaller(i64(at + 0.5), length_)) : length_;
    };
    const i64 first = edge(centre - radius_), count = smaller(edge(centre + radius_) - first, mostTaps());
    Real total = 0;
    for (i64 tap = 0; tap < count; tap++)
      total += weights[tap] = weightAt(Real((Real(first + tap) - centre + 0.5) * squeeze));
    for (i64 tap = 0; tap < count && total != 0; tap++) weights[tap] /= total;
    return {first, count};
  }

  const bool cubic_, alignCorners_, antialias_;
  const i64 length_;
  Real step_, radius_;
};

// PyTorch resizes bytes in fixed point, with as many bits as keep the largest weight in an int16.
int fractionBits(const Call& call, const Filter<double>& filter, i64 outputs) {
  double largest = 0;
  parallelFor(call, 1, [&](i64, char* scratch) {
    double* const weights = reinterpret_cast<double*>(scratch);
    for (i64 output = 0; output < outputs; output++) {
      const i64 count = filter.weigh(output, weights).count;
      for (i64 tap = 0; tap < count; tap++) largest = weights[tap] > largest ? weights[tap] : largest;
    }
  });
  int bits = 1;
  while (bits < 22 && 0.5 + largest * (2 << bits) < 1 << 15) bits++;
  return bits;
}

// `V` is a vector or one element, and `read` gives the one under a tap.
template <DType D, class V, class Real, class Read>
TF_INLINE V blend(const Real* weights, i64 count, int bits, Read read) {
  V total = {};
  for (i64 tap = 0; tap < count; tap++) total += read(tap) * Element<D>(weights[tap]);
  if constexpr (D == DType::uint8) {
    total = (total + (1 << (bits - 1))) >> bits;
    total = total < 0 ? 0 : total > 255 ? 255 : total;
  }
  return total;
}

template <DType D, class Real>
void resizeAs(const Call& call, const ResizeArguments& args) {
  const Filter<Real> filter(args);
  TF_REQUIRE(filter.isValid());
  int bits = 0;
  if constexpr (D == DType::uint8) bits = fractionBits(call, filter, args.output.shape[1]);
  const Operand &input = args.input, &output = args.output;
  const i64 lines = output.shape[0], outputs = output.shape[1], inner = output.shape[2], step = input.strides[1];
  const i64 most = filter.mostTaps(), fitting = scratchBytes / (sizeof(Taps) + most * sizeof(Real));
  const i64 tasks = taskCount(call, double(countOf(output, 3)) * double(most)), height = ceilDiv(lines, tasks);
  const i64 width = smaller(fitting, ceilDiv(outputs, ceilDiv(tasks, lines))), parts = ceilDiv(outputs, width);

  parallelFor(call, ceilDiv(lines, height) * parts, [&](i64 task, char* scratch) {
    const i64 firstOutput = task % parts * width, count = smaller(width, outputs - firstOutput);
    Taps* const allTaps = reinterpret_cast<Taps*>(scratch);
    Real* const allWeights = reinterpret_cast<Real*>(allTaps + count);
    for (i64 at = 0; at < count; at++) {
      Real* const weights = allWeights + at * most;
      allTaps[at] = filter.weigh(firstOutput + at, weights);
      for (i64 tap = 0; D == DType::uint8 && tap < allTaps[at].count; tap++)
        weights[tap] = Real(i32(weights[tap] * Real(1 << bits) + (weights[tap] < 0 ? -0.5 : 0.5)));
    }
    for (i64 line = task / parts * height, end = smaller(lines, line + height); line < end; line++) {
      Stored<D>* to = reinterpret_cast<Stored<D>*>(output.data) + (line * outputs + firstOutput) * inner;
      for (i64 at = 0; at < count; at++, to += inner) {
        const Taps taps = allTaps[at];
        const Real* const weights = allWeights + at * most;
        const Stored<D>* const from =
            reinterpret_cast<const Stored<D>*>(input.data) + line * input.strides[0] + taps.first * step;
        const auto blendElement = [&](i64 channel) TF_LAMBDA {
          const auto read = [&](i64 tap) TF_LAMBDA { return from[tap * step + channel]; };
          to[channel] = Stored<D>(blend<D, Element<D>>(weights, taps.count, bits, read));
        };
        if (inner < 4) {
          for (i64 channel = 0; channel < inner; channel++) blendElement(channel);
          continue;
        }
        forVectors(0, inner, [&](i64 channel, int live) TF_LAMBDA {
          const auto read = [&](i64 tap) TF_LAMBDA { return load<D>(from + tap * step + channel, live); };
          store<D>(to + channel, blend<D, Computed<D>>(weights, taps.count, bits, read), live);
        });
      }
    }
  });
}

}  // namespace

// With a factor of 0, the scale follows from the lengths.
void kernel::resize(const Call& call, const ResizeArguments& args) {
  const Operand &input = args.input, &output = args.output;
  TF_REQUIRE(input.rank == 3 && output.rank == 3 && input.dtype == output.dtype && isContiguous(output));
  TF_REQUIRE(input.shape[0] == output.shape[0] && input.shape[2] == output.shape[2] && isDenseAlong(input, 2));
  if (countOf(output, 3) == 0) return;
  TF_REQUIRE(input.shape[1] > 0);
  if (input.dtype == DType::float32) return resizeAs<DType::float32, float>(call, args);
  if (input.dtype == DType::float64) return resizeAs<DType::float64, double>(call, args);
  TF_REQUIRE(input.dtype == DType::uint8);
  resizeAs<DType::uint8, double>(call, args);
}

}  // namespace tf::TF_ISA
