// uint8 left[..., rows, depth] times int8 right[..., depth, columns], plain or packed, summed in int32.
#include "blocks.h"
#include "integer_tile.h"
#include "kernels.h"

namespace tf::TF_ISA {
namespace {

// Each block stages both operands again, so it is large both ways.
constexpr i64 tallestBlock = 192, widestBlock = 192;

struct Scratch {
  i32 products[tallestBlock * widestBlock];
  i32 left[tallestBlock * stagedRowWords];
  i32 right[(1 + maxStagedWords) * integerWidth];
  i8 panel[4 * maxStagedWords * integerWidth];
};
static_assert(sizeof(Scratch) <= scratchBytes && widestBlock % integerWidth == 0);

bool operandsFit(const IntegerMatmulCoreArguments& args) {
  const Operand &left = args.left, &right = args.right;
  if (left.rank < 2 || left.dtype != DType::uint8 || right.dtype != DType::int8) return false;
  const i64 depth = left.shape[left.rank - 1], columns = args.columns;
  if (args.packed) return isPackedForm(right, depth, columns);
  return right.rank == left.rank && sameLeadingDims(left, right, left.rank - 2) &&
         right.shape[left.rank - 2] == depth && right.shape[left.rank - 1] == columns;
}

template <class Dots>
class IntegerProduct {
 public:
  IntegerProduct(const Call& call, const IntegerMatmulCoreArguments& args, Epilogue epilogue)
      : call_(call),
        args_(args),
        epilogue_(epilogue),
        left_(args.left),
        batchDims_(left_.rank - 2),
        depth_(left_.shape[batchDims_ + 1]),
        whole_{countOf(left_, batchDims_), left_.shape[batchDims_], args.columns} {}

  void run() {
    if (whole_.count() == 0) return;
    const double multiplyAdds = double(whole_.count()) * double(depth_ + 8) * (1 + 4.0 / double(whole_.rows));
    const i64 wanted = taskCount(call_, multiplyAdds * workPerTask / multiplyAddsPerTask / Dots::levels);
    Box block = {1, ceilDiv(evenPart(whole_.rows, tallestBlock), tileRows) * tileRows, widestBlock};
    while (block.columns > integerWidth && !sharesEvenly(whole_.countParts(block), wanted))
      block.columns -= integerWidth;
    parallelBlocks(call_, whole_.countParts(block), wanted, [&](i64 index, char* scratch) {
      const Box corner = whole_.cornerOf(block, index);
      runBlock(corner, whole_.clip(block, corner), *reinterpret_cast<Scratch*>(scratch));
    });
  }

 private:
  bool sharesEvenly(i64 blocks, i64 wanted) const {
    return blocks >= wanted || (blocks % call_.threads == 0 && blocks >= 2 * call_.threads);
  }

  // A box's images are the matrices of the batch.
  void runBlock(Box corner, Box size, Scratch& scratch) const {
    const bool packed = args_.packed;
    const Operand& operand = args_.right;
    const Panels<float> right = {operand, packed, packed ? 0 : offsetOf(operand, batchDims_, corner.images)};
    const Matrix<const u8> left = {reinterpret_cast<const u8*>(left_.data) + offsetOf(left_, batchDims_, corner.images),
                                   left_.strides[batchDims_], left_.strides[batchDims_ + 1]};
    const i64 stride = ceilDiv(size.columns, integerWidth) * integerWidth;
    if (depth_ == 0) __builtin_memset(scratch.products, 0, size.rows * stride * sizeof(i32));

    const i64 step = ceilDiv(evenPart(depth_, maxStagedWords * Dots::levels), 64) * 64;
    for (i64 level = 0; level < depth_; level += step) {
      const i64 depth = smaller(step, depth_ - level);
      stageLeft<Dots>({&left.at(corner.rows, level), left.rowStride, left.columnStride}, size.rows, depth,
                      scratch.left);
      for (i64 at = 0; at < size.columns; at += integerWidth) {
        const i8* panel = reinterpret_cast<const i8*>(right.addressOf(level, corner.columns + at));
        if (!packed) {
          packPanel<i8>({panel, right.down(), right.across()}, depth, smaller(integerWidth, size.columns - at),
                        scratch.panel, integerWidth);
        }
        stageRight<Dots>(packed ? panel : scratch.panel, depth, scratch.right);
        // The tiles share out the same levels of the next panel.
        const bool hasNext = packed && corner.columns + at + integerWidth < whole_.columns;
        const IntegerStrip strip = {scratch.left,
                                    scratch.right,
                                    ceilDiv(depth, Dots::levels),
                                    scratch.products + at,
                                    stride,
                                    level > 0,
                                    hasNext ? panel + depth_ * integerWidth : panel,
                                    hasNext ? ceilDiv(Dots::levels * integerWidth, ceilDiv(size.rows, tileRows)) : 0};
        for (i64 row = 0; row < size.rows; row += tileRows)
          multiplyIntegerTile<Dots, tileRows>(strip, row, int(smaller(tileRows, size.rows - row)));
      }
    }
    const i64 firstRow = corner.images * whole_.rows + corner.rows;
    epilogue_(call_, {scratch.products, stride, firstRow, firstRow + size.rows, corner.columns,
                      corner.columns + size.columns});
  }

  const Call& call_;
  const IntegerMatmulCoreArguments& args_;
  const Epilogue epilogue_;
  const Operand& left_;
  const int batchDims_;
  const i64 depth_;
  const Box whole_;
};

using StoringCall = CallWith<IntegerMatmulArguments>;

void storeBlock(const Call& call, const ProductBlock& block) {
  const IntegerMatmulArguments& args = StoringCall::of(call);
  const i64 columns = args.columns;
  i32* corner = reinterpret_cast<i32*>(args.output.data) + block.firstRow * columns + block.firstColumn;
  copyMatrix<i32>({static_cast<const i32*>(block.values), block.stride, 1}, {corner, columns, 1},
                  block.endRow - block.firstRow, block.endColumn - block.firstColumn);
}

}  // namespace

void core::integerMatmul(const Call& call, const IntegerMatmulCoreArguments& args, Epilogue epilogue) {
  TF_REQUIRE(operandsFit(args));
#if defined(TF_HAS_QUAD_DOTS)
  static const bool hasQuads = QuadDots::isSupported();
  if (hasQuads) return IntegerProduct<QuadDots>(call, args, epilogue).run();
#endif
  IntegerProduct<PairDots>(call, args, epilogue).run();
}

void kernel::integerMatmul(const Call& call, const IntegerMatmulArguments& args) {
  TF_REQUIRE(operandsFit(args));
  const Operand &left = args.left, &output = args.output;
  TF_REQUIRE(output.rank == left.rank && sameLeadingDims(output, left, left.rank - 1));
  TF_REQUIRE(output.shape[left.rank - 1] == args.columns && output.dtype == DType::int32 && isContiguous(output));
  core::integerMatmul(StoringCall(call, args), args, storeBlock);
}

}  // namespace tf::TF_ISA
