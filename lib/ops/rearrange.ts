// Ops that reorder or repeat elements. They are views and gathers, so they fuse into whatever reads them.
import * as build from '../ir/build.js';
import { minOf } from '../ir/derived.js';
import { makeNode } from '../ir/node.js';
import type { Node } from '../ir/node.js';
import { formatShape } from '../ir/shape.js';
import type { Shape } from '../ir/shape.js';
import { is, sizeRule, storable } from '../ir/signature.js';
import { minus, plus, times } from '../ir/size.js';
import { hintOf } from '../ir/symbols.js';
import { composite, sameAsInput } from './composite.js';
import { runningSum } from './cumulative.js';
import { alongDim, identityMask, selectAlong } from './indexing.js';
import { indexAdd } from './scatter.js';

export const flip = composite<{ dim: number }>('flip', sameAsInput, ([input], { attrs: { dim } }) => {
  const length = input.shape[dim];
  return selectAlong(input, dim, build.sub(build.count(minus(length, 1), 'int64'), build.iota(length)), 'gather');
});

/** Operands: the input, a shift from 0 up to the length. */
export const roll = composite<{ dim: number }>('roll', sameAsInput, ([input, shift], { attrs: { dim } }) => {
  const length = input.shape[dim];
  const back = build.sub(build.iota(length), build.cast(shift, 'int64'));
  const wrapped = build.where(build.lt(back, 0), build.add(back, build.count(length, 'int64')), back);
  return selectAlong(input, dim, wrapped, 'gather');
});

function repeated(input: Node, spaced: Shape, expanded: Shape, shape: Shape): Node {
  return build.reshape(build.expand(build.reshape(input, spaced), expanded), shape);
}

function withRank(shape: Shape, rank: number): Shape {
  return [...Array.from({ length: rank - shape.length }, () => 1), ...shape];
}

/** Sizes: the repeats of each dimension of the result. */
export const tile = composite(
  'tile',
  ([{ shape, dtype }], _, repeats) => ({
    shape: withRank(shape, repeats.length).map((size, dim) => times(repeats[dim], size)),
    dtype,
  }),
  ([input], { sizes: repeats, shape }) => {
    const sizes = withRank(input.shape, repeats.length);
    const spaced = sizes.flatMap((size) => [1, size]);
    const expanded = sizes.flatMap((size, dim) => [repeats[dim], size]);
    return repeated(input, spaced, expanded, shape);
  },
);

/** Sizes: how often each element appears. */
export const repeatEach = composite<{ dim: number }>(
  'repeatInterleave.each',
  ([{ shape, dtype }], { dim }, [repeats]) => ({ shape: shape.with(dim, times(shape[dim], repeats)), dtype }),
  ([input], { attrs: { dim }, sizes: [repeats], shape }) =>
    repeated(input, input.shape.toSpliced(dim + 1, 0, 1), input.shape.toSpliced(dim + 1, 0, repeats), shape),
);

/** Operands: the input, how often each element appears. Sizes: the sum of those. */
export const repeatBy = composite<{ dim: number }>(
  'repeatInterleave.by',
  ([{ shape, dtype }], { dim }, [total]) => ({ shape: shape.with(dim, total), dtype }),
  ([input, repeats], { attrs: { dim }, sizes: [total] }) => {
    // A position repeats the element whose number is the count of the runs that have ended by then.
    const ends = runningSum(repeats, 0);
    const ending = makeNode(
      indexAdd,
      [build.filled(0, 'int64', [plus(total, 1)]), ends, build.filled(1, 'int64', ends.shape)],
      { dim: 0 },
    );
    return selectAlong(input, dim, runningSum(build.slice(ending, 0, 0, total), 0), 'gather');
  },
);

/** Of the last two dimensions. Sizes: its length. */
const mainDiagonal = composite(
  'diagonal.main',
  ([{ shape, dtype }], _, sizes) => ({ shape: [...shape.slice(0, -2), ...sizes], dtype }),
  ([input], { shape }) => {
    const dim = shape.length - 1;
    const columns = alongDim(build.iota(shape[dim]), dim, [...shape, 1]);
    return build.reshape(build.gather(input, dim + 1, columns, 'gather'), shape);
  },
);

export const mainDiagonalRule = sizeRule('diagonal.main', { operands: 't' }, (operands, [{ shape }], attrs) => {
  if (shape.length < 2) throw new RangeError(`diagonal: ${formatShape(shape)} is no matrix`);
  return { op: mainDiagonal, operands, attrs, sizes: [minOf(shape[shape.length - 2], shape[shape.length - 1])] };
});

/** From a vector. */
export const diagonalMatrix = composite(
  'diag',
  ([{ shape, dtype }]) => {
    if (shape.length !== 1) throw new RangeError(`diag: ${formatShape(shape)} is neither a vector nor a matrix`);
    return { shape: [shape[0], shape[0]], dtype };
  },
  ([vector], { shape: [side] }) => build.where(identityMask(side, side), vector, 0),
);

/** Arguments: the shift, of any size and sign. */
export const rollRule = sizeRule<{ dim: number }>(
  'roll',
  { operands: 't', attrs: { dim: is.dim }, sizes: [is.integer] },
  ([input], [{ shape }], attrs, [asked]) => {
    const [shift, size] = [hintOf(asked), hintOf(shape[attrs.dim])];
    return { op: roll, operands: [input, size === 0 ? 0 : ((shift % size) + size) % size], attrs, sizes: [] };
  },
);

storable(diagonalMatrix, { operands: 't' });
storable(flip, { operands: 't', attrs: { dim: is.dim } });
storable(repeatEach, { operands: 't', attrs: { dim: is.dim }, sizes: [is.size] });
storable(tile, {
  operands: 't',
  sizes: is.size,
  check([{ shape }], _, repeats, op) {
    if (repeats.length < shape.length) throw new RangeError(`${op}: has fewer repeats than dimensions`);
  },
});
