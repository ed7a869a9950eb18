// Fourier transforms of rows, a vector of rows at a time. A real row of even length goes through a complex transform of
// half that length, with its even elements as the real parts and its odd ones as the imaginary parts.
#include "../kernels/transpose.h"
#include "fft.h"
#include "kernels.h"

namespace tf::TF_ISA {
namespace {

// Some rows of an operand. A row's numbers are counted through, so a complex element is two of them.
template <class T>
struct Rows {
  T* first;
  i64 count, rowStride, stride, partStride;
  int isComplex;

  Rows(const Operand& operand, i64 batch, i64 row, i64 most)
      : first(reinterpret_cast<T*>(operand.data) + batch * operand.strides[0] + row * operand.strides[1]),
        count(smaller(most, operand.shape[1] - row)),
        rowStride(operand.strides[1]),
        stride(operand.strides[2]),
        partStride(operand.strides[3]),
        isComplex(operand.shape[3] == 2) {}

  TF_INLINE T* at(i64 number) const {
    return first + (number >> isComplex) * stride + (number & isComplex) * partStride;
  }
  bool areDense() const { return isComplex ? stride == 2 && partStride == 1 : stride == 1; }
};

// Lanes past the last row repeat it.
template <class T, class V>
void readRows(const Rows<T> rows, V* to, i64 numbers) {
  constexpr int width = sizeof(V) / sizeof(T);
  i64 offsets[width], done = 0;
  for (int lane = 0; lane < width; lane++) offsets[lane] = smaller(lane, rows.count - 1) * rows.rowStride;
  if (rows.rowStride == 1 && rows.count == width) {
    for (; done < numbers; done++) to[done] = loadVector<V>(rows.at(done));
  }
  if constexpr (isSame<V, F32>) {
    for (; rows.areDense() && done + lanes <= numbers; done += lanes) {
      F32 square[lanes];
#pragma GCC unroll 16
      for (int lane = 0; lane < lanes; lane++) square[lane] = loadVector<F32>(rows.first + offsets[lane] + done);
      transposeSquare(square);
#pragma GCC unroll 16
      for (int at = 0; at < lanes; at++) to[done + at] = square[at];
    }
  }
  for (; done < numbers; done++) {
    for (int lane = 0; lane < width; lane++) reinterpret_cast<T*>(to + done)[lane] = rows.at(done)[offsets[lane]];
  }
}

template <class T, class V>
void writeRows(const Rows<T> rows, const V* from, i64 numbers) {
  constexpr int width = sizeof(V) / sizeof(T);
  i64 done = 0;
  if (rows.rowStride == 1 && rows.count == width) {
    for (; done < numbers; done++) {
      // Each number goes to a line of its own, too many for the processor to see which the next rows will need.
      prefetchToL2(reinterpret_cast<const void*>(reinterpret_cast<u64>(rows.at(done)) + 2 * sizeof(V)));
      storeVector(rows.at(done), from[done]);
    }
  }
  if constexpr (isSame<V, F32>) {
    for (; rows.areDense() && done + lanes <= numbers; done += lanes) {
      F32 square[lanes];
#pragma GCC unroll 16
      for (int at = 0; at < lanes; at++) square[at] = from[done + at];
      transposeSquare(square);
      for (int lane = 0; lane < rows.count; lane++)
        storeVector(rows.first + lane * rows.rowStride + done, square[lane]);
    }
  }
  for (; done < numbers; done++) {
    for (int lane = 0; lane < rows.count; lane++)
      rows.at(done)[lane * rows.rowStride] = reinterpret_cast<const T*>(from + done)[lane];
  }
}

// Whether a real row goes through a transform of half its length.
bool isHalved(const FourierArguments& args) {
  const bool fromReal = args.input.shape[3] == 1, toReal = args.output.shape[3] == 1;
  return args.length % 2 == 0 && (toReal || (fromReal && args.output.shape[2] == args.length / 2 + 1));
}

template <class T>
class Transform {
 public:
  Transform(const FourierArguments& args, Bump workspace)
      : args_(args),
        halved_(isHalved(args)),
        points_(halved_ ? args.length / 2 : args.length),
        room_(Fft<T>::roomFor(points_) + 1),
        arrays_(workspace.take<Complex<T>>(2 * room_)),
        fft_(points_, workspace, arrays_),
        roots_(workspace.take<Complex<T>>(points_ / 2 + 1)) {
    if (halved_) fillRoots(roots_, points_ / 2 + 1, args.length);
  }

  void run(const Call& call) const {
    using Wide = Vector<T, sizeof(F32) / sizeof(T)>;
    if (args_.output.shape[1] > 1 && fitsScratch<Wide>()) return runAs<Wide>(call);
    runAs<T>(call);
  }

 private:
  template <class V>
  bool fitsScratch() const {
    return 2 * room_ * i64(sizeof(Complex<V>)) <= scratchBytes;
  }

  // Rows that are too long for a thread's scratch memory take turns in the workspace.
  template <class V>
  void runAs(const Call& call) const {
    constexpr i64 width = sizeof(V) / sizeof(T);
    const i64 across = ceilDiv(args_.output.shape[1], width), groups = args_.output.shape[0] * across;
    const i64 tasks = fitsScratch<V>() ? smaller(groups, taskCount(call, 64 * double(groups) * double(room_))) : 1;
    parallelFor(call, tasks, [&](i64 task, char* scratch) {
      auto* const arrays = fitsScratch<V>() ? reinterpret_cast<Complex<V>*>(scratch)  //
                                            : reinterpret_cast<Complex<V>*>(arrays_);
      for (i64 group = groups * task / tasks; group < groups * (task + 1) / tasks; group++) {
        const i64 batch = group / across, row = group % across * width;
        read(Rows<T>(args_.input, batch, row, width), arrays, arrays + room_);
        fft_.run(arrays, arrays + room_);
        write(Rows<T>(args_.output, batch, row, width), arrays, arrays + room_);
      }
    });
  }

  // An inverse transform is the conjugate of that of the conjugate.
  template <class V>
  void read(const Rows<T>& rows, Complex<V>* values, Complex<V>* spare) const {
    const i64 length = args_.length, points = points_;
    const bool toReal = args_.output.shape[3] == 1;
    const i64 wanted = (toReal ? length / 2 + 1 : length) << rows.isComplex;
    const i64 given = smaller(wanted, args_.input.shape[2] << rows.isComplex);
    V* const numbers = reinterpret_cast<V*>(halved_ || rows.isComplex ? values : spare);
    readRows(rows, numbers, given);
    for (i64 at = given; at < wanted; at++) numbers[at] = V{};
    if (args_.window) {
      const T* const window = reinterpret_cast<const T*>(args_.window->data);
      for (i64 at = 0; at < length; at++) numbers[at] *= window[at];
    }
    if (!rows.isComplex) {
      for (i64 at = 0; at < length && !halved_; at++) values[at] = {numbers[at], V{}};
    } else if (halved_) {
      values[0] = {values[0].re + values[points].re, values[points].re - values[0].re};
      for (i64 low = 1, high = points - 1; low <= high; low++, high--) {
        const Complex<V> a = values[low].conjugate(), b = values[high];
        const Complex<V> even = a + b, odd = ((a - b) * roots_[low]).timesMinusI();
        values[low] = even + odd, values[high] = (even - odd).conjugate();
      }
    } else if (args_.inverse) {
      if (toReal) values[0].im = V{};
      for (i64 at = wanted / 2; at < length; at++) values[at] = values[length - at].conjugate();
      for (i64 at = 0; at < length; at++) values[at].im = -values[at].im;
    }
  }

  template <class V>
  void write(const Rows<T>& rows, const Complex<V>* values, Complex<V>* results) const {
    const i64 count = args_.output.shape[2], points = points_;
    const u32* const positions = fft_.positions();
    const Complex<T>* const roots = roots_;
    const auto bin = [&](i64 at) TF_LAMBDA { return values[positions[at]]; };
    V* const numbers = reinterpret_cast<V*>(results);
    if (halved_ && rows.isComplex) {
      results[0] = {values[0].re + values[0].im, V{}}, results[points] = {values[0].re - values[0].im, V{}};
      for (i64 low = 1, high = points - 1; low <= high; low++, high--) {
        const Complex<V> a = bin(low), b = bin(high).conjugate();
        const Complex<V> even = (a + b).scaled(T(0.5)), odd = ((a - b).scaled(T(0.5)) * roots[low]).timesMinusI();
        results[low] = even + odd, results[high] = (even - odd).conjugate();
      }
    } else if (halved_ || rows.isComplex) {
      for (i64 at = 0; at < smaller(count, points); at++) results[at] = args_.inverse ? bin(at).conjugate() : bin(at);
      if (args_.input.shape[3] == 1) results[0].im = V{};
    } else {
      for (i64 at = 0; at < count; at++) numbers[at] = bin(at).re;
    }
    writeRows(rows, numbers, count << rows.isComplex);
  }

  const FourierArguments& args_;
  const bool halved_;
  const i64 points_, room_;
  Complex<T>* const arrays_;
  const Fft<T> fft_;
  Complex<T>* const roots_;
};

}  // namespace

// The input and the output are [batch, rows, elements, parts], where a real one has 1 part and a complex one 2. The
// input is cut or padded with zeros to `length`, and the output has the first bins. A real output is that of an inverse
// transform, whose input is the first half of a symmetric spectrum. The window multiplies a real input. The workspace
// has the dtype of the rest, and `fftWorkspace` elements for each point and for one more.
void kernel::fourier(const Call& call, const FourierArguments& args) {
  const Operand &input = args.input, &workspace = args.workspace, &output = args.output;
  const i64 length = args.length;
  TF_REQUIRE(input.rank == 4 && output.rank == 4 && sameLeadingDims(input, output, 2));
  TF_REQUIRE(u64(input.shape[3] - 1) < 2 && u64(output.shape[3] - 1) < 2);
  TF_REQUIRE(args.inverse ? input.shape[3] == 2 : output.shape[3] == 2);
  TF_REQUIRE(length >= 1 && length <= maxFftLength && output.shape[2] <= length);
  TF_REQUIRE(input.dtype == output.dtype && workspace.dtype == output.dtype);
  TF_REQUIRE(workspace.rank == 1 && isContiguous(workspace) && workspace.shape[0] >= fftWorkspace * (length + 1));
  if (const Operand* window = args.window) {
    TF_REQUIRE(input.shape[3] == 1 && window->dtype == output.dtype);
    TF_REQUIRE(window->rank == 1 && window->shape[0] == length && isContiguous(*window));
  }
  TF_REQUIRE(output.dtype == DType::float32 || output.dtype == DType::float64);
  if (countOf(output, 4) == 0) return;
  if (output.dtype == DType::float32) return Transform<float>(args, Bump(workspace.data)).run(call);
  Transform<double>(args, Bump(workspace.data)).run(call);
}

}  // namespace tf::TF_ISA
