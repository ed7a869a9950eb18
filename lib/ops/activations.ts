import * as build from '../ir/build.js';
import { floorDiv } from '../ir/derived.js';
import { makeNode } from '../ir/node.js';
import type { Node } from '../ir/node.js';
import { pointwise } from '../ir/pointwise.js';
import { formatShape } from '../ir/shape.js';
import { is, sizeRule, storable } from '../ir/signature.js';
import { product, times } from '../ir/size.js';
import { assumeEqual } from '../ir/symbols.js';
import { checkSameDType, composite, floatComposite, sameAsInput } from './composite.js';

// Not maximum(x, 0): this keeps NaN too, in one comparison.
export const relu = composite(
  'relu',
  ([input]) => {
    if (input.dtype === 'bool') throw new TypeError('relu: does not take bool tensors');
    return input;
  },
  ([x]) => build.where(build.lt(x, 0), build.scalar(0, x.dtype), x),
);

export const sigmoid = floatComposite('sigmoid', sameAsInput, ([x]) =>
  build.div(1, build.add(1, build.exp(build.neg(x)))),
);

export const silu = floatComposite('silu', sameAsInput, ([x]) => build.div(x, build.add(1, build.exp(build.neg(x)))));

export const gelu = floatComposite('gelu', sameAsInput, ([x]) =>
  build.mul(build.mul(x, 0.5), build.add(1, build.erf(build.mul(x, Math.SQRT1_2)))),
);

export const geluTanh = floatComposite('gelu.tanh', sameAsInput, ([x]) => {
  const cubic = build.add(x, build.mul(build.mul(build.mul(x, x), x), 0.044715));
  return build.mul(build.mul(x, 0.5), build.add(1, build.tanh(build.mul(cubic, Math.sqrt(2 / Math.PI)))));
});

export const leakyRelu = floatComposite('leakyRelu', sameAsInput, ([x, slope]) =>
  build.where(build.lt(0, x), x, build.mul(x, slope)),
);

/** Operands: the input, alpha. */
export const elu = floatComposite('elu', sameAsInput, ([x, alpha]) =>
  build.where(build.lt(x, 0), build.mul(makeNode(pointwise.expm1, [x], undefined), alpha), x),
);

function logOfOnePlusExp(x: Node): Node {
  return build.log1p(build.exp(x));
}

/** Operands: the input, beta, the threshold. */
export const softplus = floatComposite('softplus', sameAsInput, ([x, beta, threshold]) => {
  const scaled = build.mul(x, beta);
  return build.where(build.lt(threshold, scaled), x, build.div(logOfOnePlusExp(scaled), beta));
});

export const mish = floatComposite('mish', sameAsInput, ([x]) => build.mul(x, build.tanh(logOfOnePlusExp(x))));

export const logsigmoid = floatComposite('logsigmoid', sameAsInput, ([x]) =>
  build.sub(build.minimum(x, 0), logOfOnePlusExp(build.neg(build.abs(x)))),
);

/** The constants with which it keeps a mean of 0 and a variance of 1. */
const [seluAlpha, seluScale] = [1.6732632423543772, 1.0507009873554805];

export const selu = floatComposite('selu', sameAsInput, ([x]) =>
  build.mul(makeNode(elu, [x, build.scalar(seluAlpha, 'float64')], undefined), seluScale),
);

export const softsign = floatComposite('softsign', sameAsInput, ([x]) => build.div(x, build.add(build.abs(x), 1)));

/** Operands: the input, and one slope or one for each channel. */
export const prelu = floatComposite(
  'prelu',
  ([input, weight], _, __, op) => {
    checkSameDType(op, input, weight);
    const count = product(weight.shape);
    if (weight.shape.length > 1 || !(assumeEqual(count, input.shape.at(1) ?? 1) || assumeEqual(count, 1)))
      throw new RangeError(
        `${op}: a weight of ${formatShape(weight.shape)} does not fit the channels of ${formatShape(input.shape)}`,
      );
    return input;
  },
  ([x, weight]) => {
    const slopes = build.reshape(
      weight,
      x.shape.slice(1).map((_, axis) => (axis === 0 ? product(weight.shape) : 1)),
    );
    return build.where(build.lt(0, x), x, build.mul(x, slopes));
  },
);

/** Rises from 0 to 6 between -3 and 3. */
function ramp(x: Node): Node {
  return build.minimum(build.maximum(build.add(x, 3), 0), 6);
}

export const hardsigmoid = floatComposite('hardsigmoid', sameAsInput, ([x]) => build.div(ramp(x), 6));

export const hardswish = floatComposite('hardswish', sameAsInput, ([x]) => build.div(build.mul(x, ramp(x)), 6));

/** Sizes: half of the dimension. */
export const glu = floatComposite<{ dim: number }>(
  'glu',
  ([{ shape, dtype }], { dim }, [half]) => {
    if (!assumeEqual(shape[dim], times(half, 2)))
      throw new RangeError(`glu: cannot halve a dimension of size ${shape[dim].toString()}`);
    return { shape: shape.with(dim, half), dtype };
  },
  ([input], { attrs: { dim }, sizes: [half] }) =>
    build.mul(build.slice(input, dim, 0, half), makeNode(sigmoid, [build.slice(input, dim, half, half)], undefined)),
);

export const gluRule = sizeRule<{ dim: number }>(
  'glu',
  { operands: 't', attrs: { dim: is.dim } },
  (operands, [{ shape }], attrs) => ({ op: glu, operands, attrs, sizes: [floorDiv(shape[attrs.dim], 2)] }),
);

storable([relu, sigmoid, silu, gelu, geluTanh, mish, hardsigmoid, hardswish, logsigmoid, selu, softsign], {
  operands: 't',
});
storable(prelu, { operands: 'tt' });
storable([leakyRelu, elu], { operands: 'tn' });
storable(softplus, { operands: 'tnn' });
