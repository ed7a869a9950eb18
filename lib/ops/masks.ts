// Ops on the true elements of a mask. How many there are depends on the data, so that is counted first, and is a size.
import * as build from '../ir/build.js';
import { makeNode } from '../ir/node.js';
import { product } from '../ir/size.js';
import { composite, opaque } from './composite.js';
import { selectAlong } from './indexing.js';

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
