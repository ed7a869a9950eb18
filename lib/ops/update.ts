import { assumeSameShape, formatShape } from '../ir/shape.js';
import { is, sizeRule } from '../ir/signature.js';
import { hintOf } from '../ir/symbols.js';
import { opaque } from './composite.js';
import { checkSourceType } from './scatter.js';
import { alongOneDim, isBound, spanOf } from './slicing.js';

/** Operands: the input, and what replaces a slice of it. Sizes: the slice's start, length and step. */
export const sliceScatter = opaque<{ dim: number }>('sliceScatter', ([input, source], { dim }, [, length], op) => {
  const slice = input.shape.with(dim, length);
  if (!assumeSameShape(slice, source.shape)) {
    throw new RangeError(`${op}: the slice is ${formatShape(slice)}, but src is ${formatShape(source.shape)}`);
  }
  return input;
});

/** Arguments: the start, the end, the step. */
export const sliceScatterRule = sizeRule<{ dim: number }>(
  'sliceScatter',
  {
    operands: 'tt',
    attrs: alongOneDim,
    sizes: [isBound, isBound, is.positive],
    check: ([input, source], _, __, op) => checkSourceType(op, input, source),
  },
  (operands, [{ shape }], attrs, [start, end, step]) => {
    const { first, length } = spanOf(shape[attrs.dim], start, end, step);
    // A step that is never taken could overflow a stride.
    const sizes = [length === 0 ? 0 : first, length, hintOf(length) > 1 ? step : 1];
    return { op: sliceScatter, operands, attrs, sizes };
  },
);
