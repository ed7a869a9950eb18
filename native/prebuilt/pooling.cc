// Pools over the two middle dimensions of [outer, height, width, inner]. For a channels-last image the inner one is the
// channels, which fill the lanes. For a planar image it is 1, and the outer one has the channels.
#include "kernels.h"
#include "window.h"

namespace tf::TF_ISA {
namespace {

// The positions that one output reads along one axis, and their share of an average's divisor.
struct Span {
  i64 first, count, divisor;
};

constexpr i64 maxSpans = scratchBytes / sizeof(Span);

Span spanOf(Pooling kind, const Window& window, i64 output, i64 length, i64 outputs) {
  if (kind == Pooling::adaptive) {
    const i64 first = output * length / outputs, count = ceilDiv((output + 1) * length, outputs) - first;
    return {first, count, count};
  }
  const i64 start = window.start(output);
  const auto [begin, end] = stepsInside(start, window.dilation, window.taps, length);
  const i64 padded = smaller(window.taps, length + window.padding - start);
  return {begin == end ? 0 : start + begin * window.dilation, end - begin,
          larger(1, kind == Pooling::averageWithPadding ? padded : end - begin)};
}

// `V` is a vector or one element, and `read` gives the one at an offset.
template <bool Max, class V, class T, class Read>
TF_INLINE V poolWindow(const Span& down, const Span& across, i64 lineStep, i64 step, Read read) {
  V total = {};
  if constexpr (Max) total += lowestValue<Vector<T>>()[0];
  for (i64 y = 0; y < down.count; y++) {
    for (i64 x = 0; x < across.count; x++) {
      const V value = read(y * lineStep + x * step);
      if constexpr (Max) {
        total = value > total ? value : total;
        total = value != value ? value : total;
      } else {
        total += value;
      }
    }
  }
  return Max ? total : total / T(down.divisor * across.divisor);
}

template <class T, bool Max>
void poolAs(const Call& call, const PoolArguments& args, Window down, Window across) {
  const Pooling kind = args.kind;
  const Operand &input = args.input, &output = args.output;
  const i64 rows = output.shape[1], columns = output.shape[2], inner = output.shape[3], lines = output.shape[0] * rows;
  const i64 lineStep = input.strides[1] * down.dilation, step = input.strides[2] * across.dilation;
  const double work = double(countOf(input, 4)) + 4 * double(countOf(output, 4));
  const i64 tasks = taskCount(call, work), height = ceilDiv(lines, tasks);
  const i64 width = smaller(maxSpans, ceilDiv(columns, ceilDiv(tasks, lines))), parts = ceilDiv(columns, width);

  parallelFor(call, ceilDiv(lines, height) * parts, [&](i64 task, char* scratch) {
    const i64 firstColumn = task % parts * width, count = smaller(width, columns - firstColumn);
    Span* const spans = reinterpret_cast<Span*>(scratch);
    for (i64 at = 0; at < count; at++) spans[at] = spanOf(kind, across, firstColumn + at, input.shape[2], columns);
    for (i64 line = task / parts * height, end = smaller(lines, line + height); line < end; line++) {
      const Span vertical = spanOf(kind, down, line % rows, input.shape[1], rows);
      const T* const top =
          reinterpret_cast<const T*>(input.data) + line / rows * input.strides[0] + vertical.first * input.strides[1];
      T* to = reinterpret_cast<T*>(output.data) + (line * columns + firstColumn) * inner;
      for (i64 at = 0; at < count; at++, to += inner) {
        const Span horizontal = spans[at];
        const T* const corner = top + horizontal.first * input.strides[2];
        if (inner == 1) {
          *to = poolWindow<Max, T, T>(vertical, horizontal, lineStep, step,
                                      [&](i64 offset) TF_LAMBDA { return corner[offset]; });
          continue;
        }
        forVectors(0, inner, [&](i64 channel, int live) TF_LAMBDA {
          const auto read = [&](i64 offset)
                                TF_LAMBDA { return loadVector<Vector<T>>(corner + offset + channel, live); };
          storeVector(to + channel, poolWindow<Max, Vector<T>, T>(vertical, horizontal, lineStep, step, read), live);
        });
      }
    }
  });
}

}  // namespace

void kernel::pool(const Call& call, const PoolArguments& args) {
  const Operand &input = args.input, &output = args.output;
  TF_REQUIRE(input.rank == 4 && output.rank == 4 && input.dtype == output.dtype && isContiguous(output));
  TF_REQUIRE(input.shape[0] == output.shape[0] && input.shape[3] == output.shape[3] && isDenseAlong(input, 3));
  const Pooling kind = args.kind;
  Window down = Window::along(0, args), across = Window::along(1, args);
  TF_REQUIRE(down.isValid() && across.isValid());
  if (kind == Pooling::adaptive) down.dilation = across.dilation = 1;
  if (countOf(output, 4) == 0) return;
  for (int dim = 1; dim < 3; dim++) TF_REQUIRE(input.shape[dim] <= maxWindowSize && output.shape[dim] <= maxWindowSize);

  const auto run = [&](auto element) {
    if (kind == Pooling::max) return poolAs<decltype(element), true>(call, args, down, across);
    poolAs<decltype(element), false>(call, args, down, across);
  };
  if (input.dtype == DType::float32) return run(float{});
  if (input.dtype == DType::float64) return run(double{});
  TF_REQUIRE(input.dtype == DType::int64);
  run(i64{});
}

}  // namespace tf::TF_ISA
