import { assumeSameShape, formatShape } from '../ir/shape.js';
import { opaque } from './composite.js';

/** Operands: the input, and what replaces a slice of it. Sizes: the slice's start, length and step. */
export const sliceScatter = opaque<{ dim: number }>('sliceScatter', ([input, source], { dim }, [, length], op) => {
  const slice = input.shape.with(dim, length);
  if (!assumeSameShape(slice, source.shape)) {
    throw new RangeError(`${op}: the slice is ${formatShape(slice)}, but src is ${formatShape(source.shape)}`);
  }
  return input;
});
