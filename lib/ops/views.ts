// Views that take their sizes from the input. As plain reshapes they would put every one of them among the trace's
// numbers, where each could turn into a symbol of its own.
import * as build from '../ir/build.js';
import type { Op } from '../ir/node.js';
import type { Shape } from '../ir/shape.js';
import { product } from '../ir/size.js';
import { assumeEqual } from '../ir/symbols.js';
import { composite } from './composite.js';

function reshaping<Attrs>(name: string, shapeOf: (shape: Shape, attrs: Attrs) => Shape): Op<Attrs> {
  return composite<Attrs>(
    name,
    ([{ shape, dtype }], attrs) => ({ shape: shapeOf(shape, attrs), dtype }),
    ([input], { shape }) => build.reshape(input, shape),
    true,
  );
}

export const unsqueeze = reshaping<{ dim: number }>('unsqueeze', (shape, { dim }) => shape.toSpliced(dim, 0, 1));

export const squeeze = reshaping<{ dims: readonly number[] }>('squeeze', (shape, { dims }) =>
  shape.filter((size, dim) => !(dims.includes(dim) && assumeEqual(size, 1))),
);

/** Merges the dimensions from `start` up to `end`, which is not among them. */
export const flatten = reshaping<{ start: number; end: number }>('flatten', (shape, { start, end }) =>
  shape.toSpliced(start, end - start, product(shape.slice(start, end))),
);

/** Sizes: the index. */
export const select = composite<{ dim: number }>(
  'select',
  ([{ shape, dtype }], { dim }) => ({ shape: shape.toSpliced(dim, 1), dtype }),
  ([input], { attrs, sizes, shape }) => build.reshape(build.slice(input, attrs.dim, sizes[0], 1), shape),
  true,
);
