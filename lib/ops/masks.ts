// Ops on the true elements of a mask. How many there are depends on the data, so that is counted first, and is a size.
import * as build from '../ir/build.js';
import { makeNode } from '../ir/node.js';
import { broadcast } from '../ir/shape.js';
import { storable } from '../ir/signature.js';
import { product } from '../ir/size.js';
import { assumeLess } from '../ir/symbols.js';
import { composite, opaque } from './composite.js';
import { runningSum } from './cumulative.js';
import { selectAlong } from './indexing.js';
import { checkSourceType } from './scatter.js';

export const countNonzero = opaque('countNonzero', () => ({ shape: [], dtype: 'int64' }));

/** Sizes: the count. */
export const nonzero = opaque('nonzero', ([mask], _, [count]) => ({
  shape: [count, mask.shape.length],
  dtype: 'int64',
}));

/** Operands: the input, a mask of the shape that both broadcast to. Sizes: the count. */
export const maskedSelect = composite(
  'maskedSelect',
  ([{ dtype }], _, shape) => ({ shape, dtype }),
  ([input, mask], { sizes }) => {
    const flat = [product(mask.shape)];
    const positions = makeNode(nonzero, [build.reshape(mask, flat)], undefined, sizes);
    return selectAlong(build.reshape(build.expand(input, mask.shape), flat), 0, positions, 'gather');
  },
);

/** Operands: the input, a mask that it broadcasts with, a source that is read in order. It needs no count. */
export const maskedScatter = composite(
  'maskedScatter',
  ([input, mask, source], _, __, op) => {
    if (mask.dtype !== 'bool') throw new TypeError(`${op}: the mask must be bool, not ${mask.dtype}`);
    checkSourceType(op, input, source);
    return { shape: broadcast(op, input.shape, mask.shape), dtype: input.dtype };
  },
  ([input, mask, source], { shape, dtype }) => {
    const taken = runningSum(build.reshape(build.expand(mask, shape), [product(shape)]), 0);
    const length = product(source.shape);
    // An empty source is read as one element that no true one may take.
    const values = assumeLess(0, length)
      ? build.gather(build.reshape(source, [length]), 0, build.maximum(build.sub(taken, 1), 0), 'shortSource')
      : build.gather(build.filled(0, dtype, [1]), 0, taken, 'shortSource');
    return build.where(mask, build.reshape(values, shape), input);
  },
);

storable(maskedScatter, { operands: 'ttt' });
