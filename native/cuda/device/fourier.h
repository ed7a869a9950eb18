// Fourier transforms of rows, with a block of threads for each row. Every pass goes from one array to another, and a
// thread computes whole outputs (Stockham). A length with a large factor becomes a convolution with a chirp
// (Bluestein).
#pragma once

#include "pointwise.h"

namespace tf {

template <class T>
struct Complex {
  T re, im;

  TF_DEVICE Complex conjugate() const { return {re, -im}; }
  TF_DEVICE Complex operator*(Complex other) const {
    return {re * other.re - im * other.im, re * other.im + im * other.re};
  }
};

template <class T>
TF_DEVICE Complex<T> rootOfUnity(i64 step, i64 steps) {
  const double angle = 6.28318530717958647693 * double(2 * step > steps ? step - steps : step) / double(steps);
  return {T(op::cos(angle)), T(2 * step == steps ? 0 : -op::sin(angle))};
}

// The tables hold `room` roots, and for a convolution the chirp's `room` bins and the chirp.
template <class T>
struct Fft {
  int length, room;
  Complex<T>*roots, *response, *chirp;

  TF_DEVICE Fft(i64 points, T* tables) : length(int(points)), room(int(points)) {
    int rest = length;
    for (int factor = 2; factor <= maxFftRadix; factor++) {
      while (rest % factor == 0) rest /= factor;
    }
    if (rest > 1) {
      for (room = 4; room < 2 * length - 1;) room *= 2;
      if (room / 4 * 3 >= 2 * length - 1) room = room / 4 * 3;
    }
    roots = reinterpret_cast<Complex<T>*>(tables), response = roots + room, chirp = response + room;
  }

  // The whole block calls it. The arrays change places, so that the result is in `values`.
  TF_DEVICE void run(Complex<T>*& values, Complex<T>*& spare) const {
    __syncthreads();
    for (int done = 1, radix; done < room; done *= radix) {
      for (radix = room / done % 4 == 0 ? 4 : 2; room / done % radix != 0;) radix++;
      const int period = done * radix;
      for (int at = threadIdx.x; at < room; at += blockDim.x) {
        const Complex<T>* const first = values + at / period * done + at % done;
        Complex<T> sum = *first;
        for (int term = 1; term < radix; term++) {
          const Complex<T> next = first[term * (room / radix)] * roots[term * (at % period) % period * (room / period)];
          sum = {sum.re + next.re, sum.im + next.im};
        }
        spare[at] = sum;
      }
      Complex<T>* const written = spare;
      spare = values, values = written;
      __syncthreads();
    }
  }
};

// For one block.
template <class T>
TF_DEVICE void fillFftTables(Faults*, T* arrays, T* tables, i64 length) {
  const Fft<T> fft(length, tables);
  for (int at = threadIdx.x; at < fft.room; at += blockDim.x) fft.roots[at] = rootOfUnity<T>(at, fft.room);
  if (fft.room == length) return;
  Complex<T>*values = reinterpret_cast<Complex<T>*>(arrays), *spare = values + fft.room;
  for (int at = threadIdx.x; at < fft.room; at += blockDim.x) {
    const i64 distance = smaller(at, fft.room - at);
    const Complex<T> root = rootOfUnity<T>(distance * distance % (2 * length), 2 * length);
    if (at < length) fft.chirp[at] = root;
    values[at] = distance < length ? root.conjugate() : Complex<T>{};
  }
  fft.run(values, spare);
  for (int at = threadIdx.x; at < fft.room; at += blockDim.x)
    fft.response[at] = {values[at].re / T(fft.room), values[at].im / T(fft.room)};
}

// Of [batch, rows, elements, parts].
struct FourierLayout {
  i64 elements, batchStride, rowStride, stride, partStride;
};

// The operands are those of the CPU's kernel. An inverse transform is the conjugate of that of the conjugate.
template <bool FromReal, bool ToReal, bool Inverse, class T>
TF_DEVICE void transformRows(const T* input, const T* window, T* tables, T* arrays, T* output, i64 length, i64 batches,
                             i64 rows, FourierLayout from, FourierLayout to) {
  const Fft<T> fft(length, tables);
  const bool convolves = fft.room != length;
  Complex<T>*values = reinterpret_cast<Complex<T>*>(arrays) + 2 * i64(fft.room) * blockIdx.x,
  *spare = values + fft.room;
  for (i64 row = blockIdx.x; row < batches * rows; row += gridDim.x) {
    const T* const in = input + row / rows * from.batchStride + row % rows * from.rowStride;
    for (int at = threadIdx.x; at < fft.room; at += blockDim.x) {
      const bool isMirrored = ToReal && 2 * at > length;
      const i64 source = isMirrored ? length - at : at;
      Complex<T> value = {};
      if (at < length && source < from.elements) {
        value.re = window ? in[source * from.stride] * window[at] : in[source * from.stride];
        if (!FromReal && !(ToReal && (at == 0 || 2 * at == length)))
          value.im = in[source * from.stride + from.partStride];
        if (Inverse && !isMirrored) value = value.conjugate();
        if (convolves) value = value * fft.chirp[at];
      }
      values[at] = value;
    }
    fft.run(values, spare);
    if (convolves) {
      for (int at = threadIdx.x; at < fft.room; at += blockDim.x)
        values[at] = (values[at] * fft.response[at]).conjugate();
      fft.run(values, spare);
    }
    T* const out = output + row / rows * to.batchStride + row % rows * to.rowStride;
    for (int at = threadIdx.x; at < to.elements; at += blockDim.x) {
      const Complex<T> value = convolves ? values[at].conjugate() * fft.chirp[at] : values[at];
      out[at * to.stride] = value.re;
      const bool isReal = FromReal && (at == 0 || 2 * at == length);
      if (!ToReal) out[at * to.stride + to.partStride] = isReal ? 0 : Inverse ? -value.im : value.im;
    }
    __syncthreads();
  }
}

}  // namespace tf
