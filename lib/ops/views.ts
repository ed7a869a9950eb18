// Views that take their sizes from the input. As plain reshapes they would put every one of them among the trace's
// numbers, where each could turn into a symbol of its own.
import * as build from '../ir/build.js';
import { quotientOf } from '../ir/derived.js';
import type { Op } from '../ir/node.js';
import { expand, reshape } from '../ir/primitives.js';
import { formatShape, hintsOf, withSize } from '../ir/shape.js';
import type { Shape } from '../ir/shape.js';
import { is, sizeRule, storable } from '../ir/signature.js';
import { product } from '../ir/size.js';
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
  ([{ shape, dtype }], { dim }) => ({ shape: shape.toSpliced(dim, 1), dtype }),
  ([input], { attrs, sizes, shape }) => build.reshape(build.slice(input, attrs.dim, sizes[0], 1), shape),
  true,
);

/** Fills in the one size that may be -1. */
function fillOpenSize(op: string, asked: Shape, from: Shape): Shape {
  const open = asked.indexOf(-1);
  const total = product(from);
  let sizes = asked;
  if (open >= 0) {
    const others = product(withSize(asked, open, 1));
    sizes = withSize(
      asked,
      open,
      typeof total === 'number' && typeof others === 'number' ? total / others : quotientOf(total, others),
    );
  }
  const values = hintsOf(sizes);
  let fits = product(values) === hintOf(total);
  for (let dim = 0; dim < values.length; dim++) fits &&= values[dim] >= 0 && Number.isInteger(values[dim]);
  if (!fits) throw new RangeError(`${op}: cannot make ${formatShape(asked)} from ${formatShape(from)}`);
  return sizes;
}

/** Arguments: the shape, in which one size may be -1. */
export const reshapeRule = sizeRule(
  'reshape',
  { operands: 't', sizes: is.between(-1) },
  (operands, [{ shape }], attrs, asked) => ({
    op: reshape,
    operands,
    attrs,
    sizes: fillOpenSize('reshape', asked, shape),
  }),
);

/** Arguments: the sizes that the dimension turns into. One may be -1. */
export const unflattenRule = sizeRule<{ dim: number }>(
  'unflatten',
  { operands: 't', attrs: { dim: is.dim }, sizes: is.between(-1) },
  (operands, [{ shape }], { dim }, asked) => {
    const parts = fillOpenSize('unflatten', asked, [shape[dim]]);
    if (parts.length === 0) throw new RangeError('unflatten: needs at least one size');
    return { op: reshape, operands, attrs: undefined, sizes: shape.toSpliced(dim, 1, ...parts) };
  },
);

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
  (operands, [{ shape }], { dims }, sizes) => ({
    op: squeeze,
    operands,
    attrs: { dims: dims.filter((dim) => hintOf(shape[dim]) === 1) },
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
