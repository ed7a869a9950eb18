import * as build from '../ir/build.js';
import type { Node } from '../ir/node.js';
import { formatShape } from '../ir/shape.js';
import { isFloat } from '../support/dtype.js';
import { broadcastBool, composite, floatComposite, sameAsInput } from './composite.js';

export const rsqrt = floatComposite('rsqrt', sameAsInput, ([x]) => build.div(1, build.sqrt(x)));

export const reciprocal = floatComposite('reciprocal', sameAsInput, ([x]) => build.div(1, x));

export const square = composite('square', sameAsInput, ([x]) => build.mul(x, x));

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
