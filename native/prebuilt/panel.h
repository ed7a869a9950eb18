// Moves matrices into and out of the panels that the register tile reads.
#pragma once

#include "../kernels/transpose.h"
#include "tile.h"
#include "weights.h"

namespace tf::TF_ISA {

template <class Word>
struct Matrix {
  Word* data;
  i64 rowStride, columnStride;

  TF_INLINE Word& at(i64 row, i64 column) const { return data[row * rowStride + column * columnStride]; }
};

// Lanes 0 to 3 are those of `a`, and 4 to 7 those of `b`.
template <int... Lanes, class Quad>
TF_INLINE Quad pick(Quad a, Quad b) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, Lanes...);
#else
  return __builtin_shuffle(a, b, decltype(a < b){Lanes...});
#endif
}

template <class Word>
TF_INLINE void transposeFourByFour(const Word* from, i64 fromStride, Word* to, i64 toStride) {
  using Quad = Vector<Word, 4>;
  const Quad a = loadVector<Quad>(from), b = loadVector<Quad>(from + fromStride);
  const Quad c = loadVector<Quad>(from + 2 * fromStride), d = loadVector<Quad>(from + 3 * fromStride);
  const Quad lowAB = pick<0, 4, 1, 5>(a, b), highAB = pick<2, 6, 3, 7>(a, b);
  const Quad lowCD = pick<0, 4, 1, 5>(c, d), highCD = pick<2, 6, 3, 7>(c, d);
  storeVector(to, pick<0, 1, 4, 5>(lowAB, lowCD));
  storeVector(to + toStride, pick<2, 3, 6, 7>(lowAB, lowCD));
  storeVector(to + 2 * toStride, pick<0, 1, 4, 5>(highAB, highCD));
  storeVector(to + 3 * toStride, pick<2, 3, 6, 7>(highAB, highCD));
}

template <class Word>
void copyMatrix(Matrix<const Word> from, Matrix<Word> to, i64 rows, i64 columns) {
  if (from.columnStride == 1 && to.columnStride == 1) {
    for (i64 row = 0; row < rows; row++) {
      forVectors(0, columns, [&](i64 at, int count) TF_LAMBDA {
        storeVector(&to.at(row, at), loadVector<Vector<Word>>(&from.at(row, at), count), count);
      });
    }
    return;
  }
  const bool transposes = from.rowStride == 1 && to.columnStride == 1;
  const i64 wholeRows = transposes ? rows / 4 * 4 : 0, wholeColumns = columns / 4 * 4;
  for (i64 column = 0; column < wholeColumns; column += 4) {
    for (i64 row = 0; row < wholeRows; row += 4) {
      transposeFourByFour(&from.at(row, column), from.columnStride, &to.at(row, column), to.rowStride);
    }
  }
  for (i64 row = wholeColumns == columns ? wholeRows : 0; row < rows; row++) {
    for (i64 column = row < wholeRows ? wholeColumns : 0; column < columns; column++) {
      to.at(row, column) = from.at(row, column);
    }
  }
}

inline bool isPackedForm(const Operand& packed, i64 depth, i64 columns) {
  return packed.rank == 3 && widensToFloat(packed.dtype) && isContiguous(packed) && columns >= 0 &&
         packed.shape[0] == ceilDiv(columns, panelWidth<float>) && packed.shape[1] == depth &&
         packed.shape[2] == panelWidth<float>;
}

// Columns past the matrix's last are zero.
template <class Word>
void packPanel(Matrix<const Word> from, i64 depth, i64 columns, Word* panel, i64 width) {
  if (columns < width) __builtin_memset(panel, 0, depth * width * sizeof(Word));
  copyMatrix(from, {panel, width, 1}, depth, columns);
}

template <class Word>
void unpackPanel(const Word* panel, i64 width, i64 depth, i64 columns, Matrix<Word> to) {
  if (to.columnStride == 1) return copyMatrix({panel, width, 1}, to, depth, columns);
  copyMatrix<Word>({panel, 1, width}, {to.data, to.columnStride, to.rowStride}, columns, depth);
}

// A whole panel in float32, from columns that are each dense and at least a vector deep.
template <DType D>
__attribute__((noinline)) void transposePanel(const Stored<D>* corner, i64 columnStride, i64 depth, float* panel) {
  for (i64 column = 0; column < panelWidth<float>; column += lanes) {
    for (i64 next = 0; next < depth; next += lanes) {
      // The last square overlaps the one before it.
      const i64 level = smaller(next, depth - lanes);
      const Stored<D>* from = corner + column * columnStride + level;
      F32 square[lanes];
#pragma GCC unroll 16
      for (int at = 0; at < lanes; at++, from += columnStride) {
        prefetchPast(from, lanes * columnStride * i64(sizeof(Stored<D>)));
        square[at] = loadWeights<D>(from);
      }
      transposeSquare(square);
#pragma GCC unroll 16
      for (int at = 0; at < lanes; at++) storeVector(panel + (level + at) * panelWidth<float> + column, square[at]);
    }
  }
}

// A right operand as the tile reads it. A plain one is its last two dimensions, from `offset` on.
template <class T>
struct Panels {
  static constexpr i64 width = panelWidth<T>;

  const Operand& right;
  bool packed;
  i64 offset = 0;

  // In place where it is packed in the compute type. Otherwise in `staging`, which has room for two panels.
  const T* panel(i64 level, i64 depth, i64 column, i64 live, T* staging) const {
    const bool wide = bytesOf(right) == sizeof(T);
    if (packed && wide) return reinterpret_cast<const T*>(right.data + packedByte(level, column));
    if constexpr (isSame<T, float>) {
      withWeightDType(right.dtype, [&](auto tag) { stage<decltype(tag)::dtype>(level, depth, column, live, staging); });
      return staging;
    } else {
      return packInto(staging, level, depth, column, live);
    }
  }

  i64 down() const { return right.strides[right.rank - 2]; }
  i64 across() const { return right.strides[right.rank - 1]; }

  // Where an element is. In a packed operand, its column is the first of a panel.
  const char* addressOf(i64 level, i64 column) const {
    if (packed) return right.data + packedByte(level, column);
    return right.data + (offset + level * down() + column * across()) * bytesOf(right);
  }

  // Fetches a panel in the time that `rows` rows take to go through another.
  Prefetch prefetch(i64 level, i64 column, i64 rows) const {
    if (!packed) return {reinterpret_cast<u64>(right.data), 0};
    return {reinterpret_cast<u64>(right.data) + packedByte(level, column),
            ceilDiv(width * bytesOf(right), ceilDiv(rows, tileRows))};
  }

 private:
  i64 packedByte(i64 level, i64 column) const { return (column * right.shape[1] + level * width) * bytesOf(right); }

  template <class Word>
  const Word* packInto(Word* to, i64 level, i64 depth, i64 column, i64 live) const {
    packPanel<Word>({reinterpret_cast<const Word*>(addressOf(level, column)), down(), across()}, depth, live, to,
                    width);
    return to;
  }

  template <DType D>
  void stage(i64 level, i64 depth, i64 column, i64 live, float* staging) const {
    const Stored<D>* from = reinterpret_cast<const Stored<D>*>(addressOf(level, column));
    if (!packed && down() == 1 && live == width && depth >= lanes)
      return transposePanel<D>(from, across(), depth, staging);
    if constexpr (D == DType::float32) {
      packInto(staging, level, depth, column, live);
    } else {
      if (!packed) from = packInto(reinterpret_cast<Stored<D>*>(staging + depth * width), level, depth, column, live);
      for (i64 at = 0; at < depth * width; at += lanes) storeVector(staging + at, loadWeights<D>(from + at));
    }
  }
};

}  // namespace tf::TF_ISA
