// uint8 less its zero point, times int8, summed in int32. An image is padded with its zero point. Plain right operands
// of a matrix may have its batch dimensions.
#include "integer_product.h"

namespace tf::TF_ISA {
namespace {

template <class Dots>
struct ExactSums {
  static constexpr int bits = 8;

  CentredBytes<Dots> levels;

  TF_INLINE void multiply(IntegerStrip& strip, i64 rows, const PanelPart& part, IntegerScratch&) const {
    if constexpr (Dots::isBounded)
      strip.maxSquaredLength = maxShortSum * maxShortSum / largestSquaredLength(*part.facts);
    strip.centre = levels.centre;
    multiplyIntegerStrip<ExactTiles<Dots>>(strip, rows);
    const int missing = levels.centre - levels.zeroPoint;
    if (missing == 0 || !part.factsAreNew) return;
    for (int column = 0; column < integerWidth; column += lanes) {
      const I32 sums = loadVector<I32>(part.facts->sums + column) * missing;
      i32* out = reinterpret_cast<i32*>(strip.out) + column;
      for (i64 row = 0; row < rows; row++, out += productStride) storeVector(out, loadVector<I32>(out) + sums);
    }
  }
};

bool operandsFit(const ByteProductCoreArguments& args, const IntegerShape& shape) {
  if (!shape.isWellFormed() || args.left.dtype != DType::uint8) return false;
  if (args.zeroPoint && (args.zeroPoint->rank != 0 || args.zeroPoint->dtype != DType::uint8)) return false;
  for (const Operand& right : args.rights) {
    if (right.rank != args.rights[0].rank) return false;
  }
  return shape.fitsRights<8>(shape.image ? shape.channelBlocks() * shape.taps() * blockLength : shape.channels);
}

// After a ReLU the zero point is the lowest byte, and the few large values are what breaks the bounds of `ShortDots`. A
// centre somewhat higher takes most of those in. It makes every block of zeros longer, so the weights must be short.
template <class Dots>
int centreFor(const IntegerShape& shape, int zeroPoint) {
  if (!Dots::isBounded) return 128;
  constexpr int highestLift = 32;
  const Operand& right = shape.rights[0];
  if (!shape.packed || zeroPoint >= highestLift || right.shape[0] == 0) return zeroPoint;
  constexpr int samples = 4;
  i32 weights = 0;
  for (int sample = 0; sample < samples; sample++) {
    const char* panel = right.data + right.shape[0] * sample / samples * right.shape[1];
    weights += largestSquaredLength(*reinterpret_cast<const PanelFacts*>(panel)) / samples;
  }
  // A block of zeros takes at most half of the squared length that a block may have.
  i64 lift = highestLift - zeroPoint;
  while (blockLength * lift * lift * weights > maxShortSum * maxShortSum) lift /= 2;
  return zeroPoint + int(lift);
}

template <class Dots>
void multiplyBytes(const Call& call, const ByteProductCoreArguments& args, Epilogue epilogue) {
  const IntegerShape shape(args);
  TF_REQUIRE(operandsFit(args, shape));
  const int zeroPoint = args.zeroPoint ? u8(*args.zeroPoint->data) : u8(args.fixedZeroPoint);
  IntegerProduct(call, shape, ExactSums<Dots>{{zeroPoint, centreFor<Dots>(shape, zeroPoint)}}, epilogue).run();
}

}  // namespace

void core::byteProduct(const Call& call, const ByteProductCoreArguments& args, Epilogue epilogue) {
  withDots([&](auto dots) { multiplyBytes<decltype(dots)>(call, args, epilogue); });
}

void kernel::byteProduct(const Call& call, const ByteProductArguments& args) {
  const IntegerShape shape(args);
  TF_REQUIRE(operandsFit(args, shape) && shape.fitsOutput(args.output, DType::int32));
  core::byteProduct(CallWith(call, args), args, storeIntegerProducts<ByteProductArguments>);
}

}  // namespace tf::TF_ISA
