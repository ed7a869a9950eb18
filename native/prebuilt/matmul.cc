// left[..., rows, depth] times one or more right operands [..., depth, columns] that stand side by side. Joined
// projections so share one launch, with no joined copy of their weights.
//
// Operands: left, each right, then the epilogue's. Sizes: the number of right operands, whether they are packed, the
// columns of each, then the epilogue's.
#include "blocks.h"
#include "convolution.h"
#include "kernels.h"
#include "panel.h"

namespace tf::TF_ISA {
namespace {

// A block's rows of the left operand stay in the second-level cache while the panels stream past.
constexpr i64 leftBlockBytes = 128 << 10;
constexpr i64 maxBlockRows = 192;
constexpr i64 maxBlockColumns = 96;
constexpr i64 maxPanelDepth = 1024;

static_assert((maxBlockRows * maxBlockColumns + 2 * maxPanelDepth * panelWidth<float>)*sizeof(double) <= scratchBytes);

template <class T>
class Product {
 public:
  Product(const Call& call, Epilogue epilogue)
      : call_(call),
        epilogue_(epilogue),
        left_(call.operands[0]),
        parts_(int(call.sizes[0])),
        packed_(call.sizes[1]),
        batchDims_(left_.rank - 2),
        rows_(left_.shape[batchDims_]),
        depth_(left_.shape[batchDims_ + 1]) {}

  void run() {
    const i64 batches = countOf(left_, batchDims_);
    i64 columns = 0;
    for (int part = 0; part < parts_; part++) columns += columnsOf(part);
    if (batches == 0 || rows_ == 0 || columns == 0) return;

    const double work = double(batches) * double(rows_) * double(columns) * double(depth_ + 8);
    const i64 wanted = taskCount(call_, work * workPerTask / multiplyAddsPerTask);
    chooseBlocks(batches, wanted);
    parallelBlocks(call_, batches * rowBlocks_ * columnBlocks_, wanted,
                   [&](i64 block, char* scratch) { runBlock(block, reinterpret_cast<T*>(scratch)); });
  }

 private:
  static constexpr i64 width = panelWidth<T>;

  i64 columnsOf(int part) const { return call_.sizes[2 + part]; }

  i64 countColumnBlocks() const {
    i64 count = 0;
    for (int part = 0; part < parts_; part++) count += ceilDiv(columnsOf(part), blockColumns_);
    return count;
  }

  void chooseBlocks(i64 batches, i64 wanted) {
    // An operand that is not packed is packed again for each block of rows, so those blocks are as tall as may be.
    const i64 fitting = packed_ ? leftBlockBytes / larger(1, depth_ * sizeof(T)) : maxBlockRows;
    const i64 tallest = smaller(larger(fitting, 6 * tileRows), maxBlockRows);
    blockRows_ = smaller(ceilDiv(ceilDiv(rows_, ceilDiv(rows_, tallest)), tileRows) * tileRows, maxBlockRows);
    rowBlocks_ = ceilDiv(rows_, blockRows_);
    for (blockColumns_ = maxBlockColumns / width * width;; blockColumns_ -= width) {
      columnBlocks_ = countColumnBlocks();
      if (blockColumns_ == width || wanted == 1 || batches * rowBlocks_ * columnBlocks_ >= 2 * wanted) break;
    }
    panelDepth_ = evenPart(depth_, maxPanelDepth);
  }

  void runBlock(i64 block, T* scratch) const {
    const i64 batch = block / columnBlocks_ / rowBlocks_;
    const i64 row = block / columnBlocks_ % rowBlocks_ * blockRows_, rows = smaller(blockRows_, rows_ - row);
    i64 column = block % columnBlocks_ * blockColumns_, columnsBefore = 0;
    int part = 0;
    for (; column >= columnsOf(part); part++) {
      column -= ceilDiv(columnsOf(part), blockColumns_) * blockColumns_;
      columnsBefore += columnsOf(part);
    }
    const i64 columns = smaller(blockColumns_, columnsOf(part) - column);
    const i64 rowStride = left_.strides[batchDims_], depthStride = left_.strides[batchDims_ + 1];
    const Operand& operand = call_.operands[1 + part];
    const Panels<T> right = {operand, packed_, packed_ ? 0 : offsetOf(operand, batchDims_, batch)};
    T* const products = scratch;
    T* const staging = scratch + maxBlockRows * maxBlockColumns;

    if (depth_ == 0) __builtin_memset(products, 0, rows * blockColumns_ * sizeof(T));
    for (i64 at = 0; at < columns; at += width) {
      const i64 live = smaller(width, columns - at);
      for (i64 level = 0; level < depth_; level += panelDepth_) {
        const i64 depth = smaller(panelDepth_, depth_ - level);
        const T* left = reinterpret_cast<const T*>(left_.data) + offsetOf(left_, batchDims_, batch) + row * rowStride +
                        level * depthStride;
        const T* panel = right.panel(level, depth, column + at, live, staging);
        // Panels lie in the order of their use, so the next starts where this one ends.
        const Prefetch next = right.prefetch(level + depth, column + at, rows);
        multiplyStrip<T>({left, rowStride, depthStride, panel, depth, products + at, blockColumns_, level > 0, next},
                         rows, int(ceilDiv(live, registerLanes<T>)));
      }
    }
    const i64 firstRow = batch * rows_ + row, firstColumn = columnsBefore + column;
    epilogue_(call_, {products, blockColumns_, firstRow, firstRow + rows, firstColumn, firstColumn + columns});
  }

  const Call& call_;
  const Epilogue epilogue_;
  const Operand& left_;
  const int parts_;
  const bool packed_;
  const int batchDims_;
  const i64 rows_, depth_;
  i64 blockRows_ = 0, blockColumns_ = 0, rowBlocks_ = 0, columnBlocks_ = 0, panelDepth_ = 0;
};

// The number of columns of the product, or -1 when the operands do not fit each other.
i64 checkedColumns(const Call& call) {
  if (call.sizeCount < 2 || call.sizes[0] < 1) return -1;
  const i64 parts = call.sizes[0];
  if (call.sizeCount < 2 + parts || call.operandCount < 1 + parts) return -1;
  const Operand& left = call.operands[0];
  if (left.rank < 2 || (left.dtype != DType::float32 && left.dtype != DType::float64)) return -1;
  const i64 depth = left.shape[left.rank - 1];
  i64 total = 0;
  for (i64 part = 0; part < parts; part++) {
    const Operand& right = call.operands[1 + part];
    const i64 columns = call.sizes[2 + part];
    const bool fits = call.sizes[1] ? isPackedForm(right, depth, columns)
                                    : right.rank == left.rank && sameLeadingDims(left, right, left.rank - 2) &&
                                          right.shape[left.rank - 2] == depth && right.shape[left.rank - 1] == columns;
    if (!fits || computeDType(right.dtype) != left.dtype) return -1;
    total += columns;
  }
  return total;
}

template <class T, bool HasBias>
void storeProducts(const Call& call, const ProductBlock& block) {
  const Operand& output = call.operands[call.operandCount - 1];
  const T* bias = reinterpret_cast<const T*>(call.operands[call.operandCount - 2].data);
  const i64 first = block.firstColumn;
  for (i64 row = block.firstRow; row < block.endRow; row++) {
    const T* products = static_cast<const T*>(block.values) + (row - block.firstRow) * block.stride;
    T* out = reinterpret_cast<T*>(output.data) + row * output.shape[output.rank - 1] + first;
    forVectors(0, block.endColumn - first, [&](i64 at, int count) TF_LAMBDA {
      Vector<T> value = loadVector<Vector<T>>(products + at, count);
      if constexpr (HasBias) value += loadVector<Vector<T>>(bias + first + at, count);
      storeVector(out + at, value, count);
    });
  }
}

}  // namespace

void matmulCore(const Call& call, Epilogue epilogue) {
  if (call.sizeCount > 0 && call.sizes[0] <= i64(Method::direct)) return convolutionCore(call, epilogue);
  TF_REQUIRE(checkedColumns(call) >= 0);
  if (call.operands[0].dtype == DType::float32) return Product<float>(call, epilogue).run();
  Product<double>(call, epilogue).run();
}

// The epilogue's operands here: an optional bias, the output.
void kernel::matmul(const Call& call) {
  const i64 columns = checkedColumns(call);
  TF_REQUIRE(columns >= 0);
  const i64 biases = call.operandCount - call.sizes[0] - 2;
  TF_REQUIRE(biases == 0 || biases == 1);
  const Operand &left = call.operands[0], &output = call.operands[call.operandCount - 1];
  TF_REQUIRE(output.rank == left.rank && sameLeadingDims(output, left, left.rank - 1));
  TF_REQUIRE(output.shape[left.rank - 1] == columns && output.dtype == left.dtype && isContiguous(output));
  const bool single = left.dtype == DType::float32;
  if (biases == 0) return matmulCore(call, single ? storeProducts<float, false> : storeProducts<double, false>);
  const Operand& bias = call.operands[call.operandCount - 2];
  TF_REQUIRE(bias.rank == 1 && bias.shape[0] == columns && bias.dtype == left.dtype && isContiguous(bias));
  matmulCore(call, single ? storeProducts<float, true> : storeProducts<double, true>);
}

}  // namespace tf::TF_ISA
