import * as build from '../ir/build.js';
import { makeNode } from '../ir/node.js';
import type { Node } from '../ir/node.js';
import { pointwise } from '../ir/pointwise.js';
import { formatShape } from '../ir/shape.js';
import { storable } from '../ir/signature.js';
import { isFloat } from '../support/dtype.js';
import { broadcastBool, composite, floatComposite, sameAsInput } from './composite.js';

export const rsqrt = floatComposite('rsqrt', sameAsInput, ([x]) => build.div(1, build.sqrt(x)));

export const reciprocal = floatComposite('reciprocal', sameAsInput, ([x]) => build.div(1, x));

export const square = composite('square', sameAsInput, ([x]) => build.mul(x, x));

function atan2(y: Node, x: Node): Node {
  return makeNode(pointwise.atan2, [y, x], undefined);
}

/** The other side of a right triangle with a hypotenuse of 1. `1 - x * x` would cancel near 1. */
function otherSide(x: Node): Node {
  return build.sqrt(build.mul(build.sub(1, x), build.add(1, x)));
}

export const asin = floatComposite('asin', sameAsInput, ([x]) => atan2(x, otherSide(x)));

export const acos = floatComposite('acos', sameAsInput, ([x]) => atan2(otherSide(x), x));

export const atan = floatComposite('atan', sameAsInput, ([x]) => atan2(x, build.scalar(1, x.dtype)));

export const sign = composite('sign', sameAsInput, ([x]) =>
  build.where(build.lt(x, 0), build.scalar(-1, x.dtype), build.cast(build.lt(0, x), x.dtype)),
);

export const bitwiseNot = composite(
  'bitwiseNot',
  ([input]) => {
    if (isFloat(input.dtype)) throw new TypeError(`bitwiseNot: does not take ${input.dtype} tensors`);
    return input;
  },
  ([x]) => makeNode(pointwise.bitwiseXor, [x, build.scalar(-1, x.dtype)], undefined),
);

/** Operands: the input, then what replaces NaN, infinity and minus infinity. */
export const nanToNum = floatComposite('nanToNum', sameAsInput, ([x, nan, highest, lowest]) => {
  const bounded = build.where(build.eq(x, Infinity), highest, build.where(build.eq(x, -Infinity), lowest, x));
  return build.where(build.ne(x, x), nan, bounded);
});

export const isnan = composite('isnan', broadcastBool, ([x]) => build.ne(x, x));

function never(like: Node): Node {
  return build.copy(build.expand(build.scalar(0, 'bool'), like.shape));
}

export const isinf = composite('isinf', broadcastBool, ([x]) =>
  isFloat(x.dtype) ? build.eq(build.abs(x), Infinity) : never(x),
);

export const isfinite = composite('isfinite', broadcastBool, ([x]) =>
  isFloat(x.dtype) ? build.lt(build.abs(x), Infinity) : build.eq(x, x),
);

export const logicalNot = composite('logicalNot', broadcastBool, ([x]) => build.eq(x, 0));

export const maskedFill = composite(
  'maskedFill',
  ([input, mask, value]) => {
    if (mask.dtype !== 'bool') throw new TypeError(`maskedFill: the mask must be bool, not ${mask.dtype}`);
    if (value.shape.length > 0)
      throw new RangeError(`maskedFill: the value has shape ${formatShape(value.shape)}, not []`);
    return { shape: broadcastBool([input, mask], undefined, [], 'maskedFill').shape, dtype: input.dtype };
  },
  ([input, mask, value]) => build.where(mask, build.cast(value, input.dtype), input),
);

storable([rsqrt, reciprocal, square, asin, acos, atan, sign, bitwiseNot, isnan, isinf, isfinite, logicalNot], {
  operands: 't',
});
storable(nanToNum, { operands: 'tnnn' });
storable(maskedFill, { operands: 'tt[tn]' });
