import * as build from '../ir/build.js';
import { assumeSameShape, formatShape } from '../ir/shape.js';
import { is, storable } from '../ir/signature.js';
import { composite } from './composite.js';

/** The operands have one dtype. */
export const stack = composite<{ dim: number }>(
  'stack',
  (inputs, { dim }) => {
    const { shape, dtype } = inputs[0];
    for (const part of inputs) {
      if (assumeSameShape(part.shape, shape)) continue;
      throw new RangeError(`stack: cannot stack ${formatShape(shape)} and ${formatShape(part.shape)}`);
    }
    return { shape: shape.toSpliced(dim, 0, inputs.length), dtype };
  },
  (inputs, { attrs: { dim } }) =>
    build.cat(
      inputs.map((part) => build.reshape(part, part.shape.toSpliced(dim, 0, 1))),
      dim,
    ),
);

storable(stack, {
  operands: 't+',
  attrs: { dim: is.newDim },
  check(inputs) {
    if (inputs.some(({ dtype }) => dtype !== inputs[0].dtype)) throw new TypeError('stack: the dtypes differ');
  },
});
