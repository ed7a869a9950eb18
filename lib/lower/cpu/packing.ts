// Which right operands of a product are read in a packed form.
import { contiguousLayout } from '../../ir/layout.js';
import type { Layout } from '../../ir/layout.js';
import { byteLengthOf } from '../../ir/shape.js';
import { product } from '../../ir/size.js';
import { constants } from '../../program/abi.js';
import { placeIn } from '../../program/place.js';
import type { Place } from '../../program/place.js';
import { packedShapeOf, weightFormats } from '../../program/weight-formats.js';
import type { WeightFormat } from '../../program/weight-formats.js';
import { maxTensorBytes } from '../../support/limits.js';

function isConcrete(layout: Layout): layout is Layout<number> {
  return [...layout.shape, ...layout.strides, layout.offset].every((size) => typeof size === 'number');
}

/** In elements. A few columns are padded to a whole panel, which for a long vector is many times its size. */
const maxFreePadding = 1 << 18;

/** The packed form of a right operand, if it is a fixed matrix in an input. */
function packedPlace({ allocation: { dtype, input }, ...layout }: Place, format: WeightFormat): Place | undefined {
  const packs = weightFormats[format].takes(dtype);
  if (input === undefined || !packs || layout.shape.length !== 2 || !isConcrete(layout)) return undefined;
  const [length, shape] = [product(layout.shape), packedShapeOf(format, layout.shape, constants.widestPanel)];
  const wasteful = product(shape) - length > Math.max(length, maxFreePadding);
  if (wasteful || byteLengthOf({ shape, dtype }) > maxTensorBytes) return undefined;
  return placeIn({ dtype, length, input, packedFrom: { ...layout, format } }, contiguousLayout(layout.shape));
}

/** Either all right operands of a launch are packed, or none. */
export function packedPlaces(
  rights: readonly Place[],
  format: WeightFormat,
  isWeight: (right: Place) => boolean,
): Place[] | undefined {
  const packed = rights.flatMap((right) => {
    const place = packedPlace(right, format);
    return place !== undefined && isWeight(right) ? [place] : [];
  });
  return packed.length === rights.length ? packed : undefined;
}
