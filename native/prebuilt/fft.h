// A complex Fourier transform of any length. Its values are vectors, with a row of the input in each lane, so all the
// arithmetic is that of one row. There are no fused multiply-adds: a row gets the same bits whatever runs beside it.
#pragma once

#include "common.h"

namespace tf::TF_ISA {

template <class V>
struct Complex {
  V re, im;

  TF_INLINE Complex operator+(Complex other) const { return {re + other.re, im + other.im}; }
  TF_INLINE Complex operator-(Complex other) const { return {re - other.re, im - other.im}; }
  TF_INLINE Complex conjugate() const { return {re, -im}; }
  TF_INLINE Complex timesMinusI() const { return {im, -re}; }

  template <class T>
  TF_INLINE Complex scaled(T factor) const {
    return {re * factor, im * factor};
  }

  template <class T>
  TF_INLINE Complex operator*(Complex<T> other) const {
    return {re * other.re - im * other.im, re * other.im + im * other.re};
  }
};

// exp(-2 pi i step / steps). Whole quarters are taken off first, so that they come out exact.
inline Complex<double> rootOfUnity(i64 step, i64 steps) {
  const i64 quarters = (8 * step + steps) / (2 * steps);
  const double angle = 1.57079632679489661923 * double(4 * step - quarters * steps) / double(steps);
  Complex<double> root = {__builtin_cos(angle), -__builtin_sin(angle)};
  for (i64 turn = 0; turn < quarters % 4; turn++) root = root.timesMinusI();
  return root;
}

// The first `count` of those roots. Most are the product of two, which costs a tenth of a sine and a cosine.
template <class T>
void fillRoots(Complex<T>* roots, i64 count, i64 steps) {
  const i64 run = isSame<T, float> ? 32 : 1;
  Complex<double> fine[32];
  for (i64 at = 0; at < smaller(run, count); at++) fine[at] = rootOfUnity(at, steps);
  for (i64 start = 0; start < count; start += run) {
    const Complex<double> coarse = rootOfUnity(start, steps);
    for (i64 at = 0; at < smaller(run, count - start); at++) {
      const Complex<double> root = coarse * fine[at];
      roots[start + at] = {T(root.re), T(root.im)};
    }
  }
}

// The transform of `Radix` values, in place.
template <class T, int Radix, class C>
TF_INLINE void butterfly(C (&x)[Radix]) {
  if constexpr (Radix == 2) {
    const C sum = x[0] + x[1];
    x[1] = x[0] - x[1], x[0] = sum;
  } else if constexpr (Radix == 3) {
    const C sum = x[1] + x[2], middle = x[0] - sum.scaled(T(0.5));
    const C side = (x[1] - x[2]).scaled(T(0.86602540378443864676)).timesMinusI();
    x[0] = x[0] + sum, x[1] = middle + side, x[2] = middle - side;
  } else if constexpr (Radix == 4) {
    const C a = x[0] + x[2], b = x[0] - x[2], c = x[1] + x[3], d = (x[1] - x[3]).timesMinusI();
    x[0] = a + c, x[1] = b + d, x[2] = a - c, x[3] = b - d;
  } else if constexpr (Radix == 5) {
    constexpr T cos1 = T(0.30901699437494742410), cos2 = T(-0.80901699437494742410);
    constexpr T sin1 = T(0.95105651629515357212), sin2 = T(0.58778525229247312917);
    const C sum1 = x[1] + x[4], sum2 = x[2] + x[3], gap1 = x[1] - x[4], gap2 = x[2] - x[3];
    const C middle1 = x[0] + sum1.scaled(cos1) + sum2.scaled(cos2);
    const C middle2 = x[0] + sum1.scaled(cos2) + sum2.scaled(cos1);
    const C side1 = (gap1.scaled(sin1) + gap2.scaled(sin2)).timesMinusI();
    const C side2 = (gap1.scaled(sin2) - gap2.scaled(sin1)).timesMinusI();
    x[0] = x[0] + sum1 + sum2;
    x[1] = middle1 + side1, x[4] = middle1 - side1, x[2] = middle2 + side2, x[3] = middle2 - side2;
  } else {
    static_assert(Radix == 8);
    constexpr T diagonal = T(0.70710678118654752440);
    C even[4] = {x[0], x[2], x[4], x[6]}, odd[4] = {x[1], x[3], x[5], x[7]};
    butterfly<T>(even), butterfly<T>(odd);
    odd[1] = (odd[1] + odd[1].timesMinusI()).scaled(diagonal);
    odd[2] = odd[2].timesMinusI();
    odd[3] = (odd[3].timesMinusI() - odd[3]).scaled(diagonal);
#pragma GCC unroll 4
    for (int at = 0; at < 4; at++) x[at] = even[at] + odd[at], x[at + 4] = even[at] - odd[at];
  }
}

// Hands out consecutive arrays.
class Bump {
 public:
  explicit Bump(char* memory) : next_(memory) {}

  template <class Item>
  Item* take(i64 count) {
    next_ += -reinterpret_cast<u64>(next_) % alignof(Item);
    return reinterpret_cast<Item*>(next_ += count * sizeof(Item)) - count;
  }

 private:
  char* next_;
};

// Decimation in frequency, in place, for a length with small factors alone. Bin k ends up at `positions()[k]`.
template <class T>
class MixedRadix {
 public:
  static bool takes(i64 length) {
    for (i64 factor = 2; factor <= maxFftRadix; factor++) {
      while (length % factor == 0) length /= factor;
    }
    return length == 1;
  }

  MixedRadix(i64 length, Bump& tables)
      : length_(length), roots_(tables.take<Complex<T>>(length)), positions_(tables.take<u32>(length)) {
    fillRoots(roots_, length, length);
    positions_[0] = 0;
    for (i64 span = length, bins = 1; span > 1; bins *= radices_[levels_++]) {
      const i64 radix = radices_[levels_] = radixFor(span);
      span /= radix;
      for (i64 at = bins; at < bins * radix; at++) positions_[at] = positions_[at - bins] + u32(span);
    }
  }

  i64 length() const { return length_; }
  const u32* positions() const { return positions_; }

  template <class V>
  void run(Complex<V>* values) const {
    runFrom(0, values, length_);
  }

 private:
  // A block of this size goes through all its remaining levels while it is in the first-level cache.
  static constexpr i64 cachedBytes = 16 << 10;

  // Eights come last, where there are no twiddles to hold in registers and their values lie side by side.
  static i64 radixFor(i64 span) {
    for (i64 factor = 3; factor <= maxFftRadix; factor += 2) {
      if (span % factor == 0) return factor;
    }
    return span <= 8 ? span : 4;
  }

  template <class V>
  void runFrom(int level, Complex<V>* values, i64 length) const {
    if (length * i64(sizeof *values) > cachedBytes) {
      const i64 span = length / radices_[level];
      pass(radices_[level], values, length, length);
      for (i64 at = 0; at < length; at += span) runFrom(level + 1, values + at, span);
      return;
    }
    for (i64 block = length; level < levels_; block /= radices_[level++]) pass(radices_[level], values, block, length);
  }

  // One level of each block among `count` values.
  template <class V>
  void pass(i64 radix, Complex<V>* values, i64 block, i64 count) const {
    switch (radix) {
      case 2:
        return passOf<2>(values, block, count);
      case 3:
        return passOf<3>(values, block, count);
      case 4:
        return passOf<4>(values, block, count);
      case 5:
        return passOf<5>(values, block, count);
      case 8:
        return passOf<8>(values, block, count);
      default:
        return passOfPrime(radix, values, block, count);
    }
  }

  template <int Radix, class V>
  __attribute__((noinline)) void passOf(Complex<V>* values, i64 block, i64 count) const {
    const i64 span = block / Radix, step = length_ / block;
    const Complex<T>* const roots = roots_;
    const auto combine = [&](Complex<V>* first, i64 turn) TF_LAMBDA {
      Complex<V> x[Radix];
#pragma GCC unroll 8
      for (int at = 0; at < Radix; at++) x[at] = first[at * span];
      butterfly<T>(x);
#pragma GCC unroll 8
      for (int at = 0; at < Radix; at++) first[at * span] = at == 0 || turn == 0 ? x[at] : x[at] * roots[at * turn];
    };
    for (Complex<V>* const end = values + count; values < end; values += block) {
      combine(values, 0);
      if constexpr (Radix != 8) {
        for (i64 at = 1; at < span; at++) combine(values + at, larger(at * step, 1));
      }
    }
  }

  template <class V>
  __attribute__((noinline)) void passOfPrime(i64 radix, Complex<V>* values, i64 block, i64 count) const {
    const i64 span = block / radix, step = length_ / block, root = length_ / radix;
    Complex<V> x[maxFftRadix];
    for (i64 start = 0; start < count; start += block) {
      for (i64 offset = 0; offset < span; offset++) {
        Complex<V>* const first = values + start + offset;
        for (i64 at = 0; at < radix; at++) x[at] = first[at * span];
        for (i64 bin = 0; bin < radix; bin++) {
          Complex<V> sum = x[0];
          for (i64 at = 1, turn = bin; at < radix; at++, turn += bin - (turn + bin >= radix ? radix : 0))
            sum = sum + x[at] * roots_[turn * root];
          first[bin * span] = sum * roots_[bin * offset * step];
        }
      }
    }
  }

  const i64 length_;
  Complex<T>* const roots_;
  u32* const positions_;
  i64 radices_[32];
  int levels_ = 0;
};

// A length with a large factor becomes a convolution with a chirp, at a longer length that has none (Bluestein).
template <class T>
class Fft {
 public:
  // Of each of the two arrays that `run` takes. It is less than three times the length.
  static i64 roomFor(i64 length) {
    if (MixedRadix<T>::takes(length)) return length;
    i64 room = 4;
    while (room < 2 * length - 1) room *= 2;
    return room / 4 * 3 >= 2 * length - 1 ? room / 4 * 3 : room;
  }

  // `spare` has the room of one array of scalars.
  Fft(i64 length, Bump& tables, Complex<T>* spare) : length_(length), radix_(roomFor(length), tables) {
    const i64 room = radix_.length();
    if (room == length) return;
    chirp_ = tables.take<Complex<T>>(length);
    response_ = tables.take<Complex<T>>(room);
    for (i64 at = 0; at < room; at++) spare[at] = {};
    for (i64 at = 0; at < length; at++) {
      const Complex<double> root = rootOfUnity(at * at % (2 * length), 2 * length);
      chirp_[at] = {T(root.re), T(root.im)};
      spare[at] = spare[(room - at) % room] = chirp_[at].conjugate();
    }
    radix_.run(spare);
    for (i64 at = 0; at < room; at++) response_[at] = spare[positions()[at]].scaled(T(1) / T(room));
  }

  // Leaves bin k at `values[positions()[k]]`.
  template <class V>
  void run(Complex<V>* values, Complex<V>* spare) const {
    if (chirp_ == nullptr) return radix_.run(values);
    const i64 room = radix_.length();
    const u32* const position = positions();
    for (i64 at = 0; at < room; at++) spare[at] = at < length_ ? values[at] * chirp_[at] : Complex<V>{};
    radix_.run(spare);
    // An inverse transform is the conjugate of that of the conjugate.
    for (i64 at = 0; at < room; at++) values[at] = (spare[position[at]] * response_[at]).conjugate();
    radix_.run(values);
    for (i64 at = 0; at < length_; at++) values[position[at]] = values[position[at]].conjugate() * chirp_[at];
  }

  const u32* positions() const { return radix_.positions(); }

 private:
  const i64 length_;
  const MixedRadix<T> radix_;
  Complex<T>*chirp_ = nullptr, *response_ = nullptr;
};

}  // namespace tf::TF_ISA
