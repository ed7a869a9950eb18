// Moves matrices into and out of the panels that the register tile reads.
#pragma once

#include "tile.h"

namespace tf::TF_ISA {

template <class Word>
struct Matrix {
  Word* data;
  i64 rowStride, columnStride;

  TF_INLINE Word& at(i64 row, i64 column) const { return data[row * rowStride + column * columnStride]; }
};

template <class Word>
TF_INLINE void transposeFourByFour(const Word* from, i64 fromStride, Word* to, i64 toStride) {
  using Quad = Vector<Word, 4>;
  const Quad a = loadVector<Quad>(from), b = loadVector<Quad>(from + fromStride);
  const Quad c = loadVector<Quad>(from + 2 * fromStride), d = loadVector<Quad>(from + 3 * fromStride);
  const Quad lowAB = {a[0], b[0], a[1], b[1]}, highAB = {a[2], b[2], a[3], b[3]};
  const Quad lowCD = {c[0], d[0], c[1], d[1]}, highCD = {c[2], d[2], c[3], d[3]};
  storeVector(to, Quad{lowAB[0], lowAB[1], lowCD[0], lowCD[1]});
  storeVector(to + toStride, Quad{lowAB[2], lowAB[3], lowCD[2], lowCD[3]});
  storeVector(to + 2 * toStride, Quad{highAB[0], highAB[1], highCD[0], highCD[1]});
  storeVector(to + 3 * toStride, Quad{highAB[2], highAB[3], highCD[2], highCD[3]});
}

template <class Word>
void copyMatrix(Matrix<const Word> from, Matrix<Word> to, i64 rows, i64 columns) {
  if (from.columnStride == 1 && to.columnStride == 1) {
    for (i64 row = 0; row < rows; row++) __builtin_memmove(&to.at(row, 0), &from.at(row, 0), columns * sizeof(Word));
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
  return packed.rank == 3 && computeDType(packed.dtype) == DType::float32 && isContiguous(packed) && columns >= 0 &&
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

}  // namespace tf::TF_ISA
