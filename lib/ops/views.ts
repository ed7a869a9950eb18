// Views that take their sizes from the input. As plain reshapes they would put every one of them among the trace's
// numbers, where each could turn into a symbol of its own.
import * as build from '../ir/build.js';
import { quotientOf } from '../ir/derived.js';
import type { Op } from '../ir/node.js';
import { expand, reshape } from '../ir/primitives.js';
import { formatShape, withSize, withSizes } from '../ir/shape.js';
import type { Shape } from '../ir/shape.js';
import { is, sizeRule, storable } from '../ir/signature.js';
import { product, times } from '../ir/size.js';
import type { Size } from '../ir/size.js';
import { assumeEqual, hintOf } from '../ir/symbols.js';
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
  ([{ shape, dtype }], { dim }) => ({ shape: withSizes(shape, dim, []), dtype }),
  ([input], { attrs, sizes, shape }) => build.reshape(build.slice(input, attrs.dim, sizes[0], 1), shape),
  true,
);

/** Fills in the one size that may be -1. */
function fillOpenSize(op: string, asked: Shape, total: Size, from: Shape): Shape {
  let open = -1;
  let others: Size = 1;
  let fits = true;
  for (let dim = 0; dim < asked.length; dim++) {
    const size = asked[dim];
    if (size === -1 && open < 0) open = dim;
    else {
      fits &&= hintOf(size) >= 0;
      others = times(others, size);
    }
  }
  if (!fits || (open < 0 ? hintOf(others) !== hintOf(total) : hintOf(total) % hintOf(others) !== 0))
    throw new RangeError(`${op}: cannot make ${formatShape(asked)} from ${formatShape(from)}`);
  return open < 0 ? asked : withSize(asked, open, quotientOf(total, others));
}

/** Arguments: the shape, in which one size may be -1. */
export const reshapeRule = sizeRule(
  'reshape',
  { operands: 't', sizes: is.between(-1) },
  (operands, inputs, attrs, asked) => {
    const { shape } = inputs[0];
    return { op: reshape, operands, attrs, sizes: fillOpenSize('reshape', asked, product(shape), shape) };
  },
);

/** Arguments: the sizes that the dimension turns into. One may be -1. */
export const unflattenRule = sizeRule<{ dim: number }>(
  'unflatten',
  { operands: 't', attrs: { dim: is.dim }, sizes: is.between(-1) },
  (operands, inputs, { dim }, asked) => {
    const { shape } = inputs[0];
    const parts = fillOpenSize('unflatten', asked, shape[dim], [shape[dim]]);
    if (parts.length === 0) throw new RangeError('unflatten: needs at least one size');
    return { op: reshape, operands, attrs: undefined, sizes: withSizes(shape, dim, parts) };
  },
);

/** Operands: the input, and a tensor whose dimensions `like` have the sizes that `dim` turns into. */
export const unflattenLikeRule = sizeRule<{ dim: number; like: readonly number[] }>(
  'unflatten.like',
  {
    operands: 'tt',
    attrs: { dim: is.dim, like: is.listOf(is.size, 2) },
    check([, { shape }], { like }, _, op) {
      if (like.some((dim) => dim >= shape.length))
        throw new RangeError(`${op}: ${formatShape(shape)} has too few sizes`);
    },
  },
  ([input], [{ shape }, other], { dim, like }) => ({
    op: reshape,
    operands: [input],
    attrs: undefined,
    sizes: withSizes(
      shape,
      dim,
      like.map((at) => other.shape[at]),
    ),
  }),
);

/** Operands: the input, then a tensor for each dimension, which gets as long as that has elements. */
export const meshgridRule = sizeRule('meshgrid', { operands: 'tt+' }, ([input], [, ...vectors], attrs) => ({
  op: expand,
  operands: [input],
  attrs,
  sizes: vectors.map(({ shape }) => product(shape)),
}));

/** Arguments: the shape, with -1 for a size that stays. */
export const expandRule = sizeRule(
  'expand',
  { operands: 't', sizes: is.between(-1) },
  (operands, [{ shape }], attrs, asked) => {
    const lead = asked.length - shape.length;
    const sizes = asked.map((length, dim) => (length === -1 && dim >= lead ? shape[dim - lead] : length));
    if (sizes.some((size) => hintOf(size) < 0))
      throw new RangeError(`expand: the shape ${formatShape(sizes)} has a negative size`);
    return { op: expand, operands, attrs, sizes };
  },
);

/** Of these dimensions, it removes those whose size is 1. */
export const squeezeRule = sizeRule<{ dims: readonly number[] }>(
  'squeeze',
  { operands: 't', attrs: { dims: is.dims } },
  (operands, inputs, { dims }, sizes) => ({
    op: squeeze,
    operands,
    attrs: { dims: dims.filter((dim) => hintOf(inputs[0].shape[dim]) === 1) },
    sizes,
  }),
);

storable(unsqueeze, { operands: 't', attrs: { dim: is.newDim } });
storable(flatten, {
  operands: 't',
  attrs: { start: is.size, end: is.positive },
  check([{ shape }], { start, end }) {
    if (start >= end || end > Math.max(shape.length, 1))
      throw new RangeError(`flatten: ${formatShape(shape)} has no dimensions from ${start} up to ${end}`);
  },
});
