// A node has one result, so sorting gives positions, and a gather then gives the values.
import * as build from '../ir/build.js';
import { floorDiv } from '../ir/derived.js';
import { makeNode } from '../ir/node.js';
import type { Node } from '../ir/node.js';
import { checkNotEmpty } from '../ir/primitives.js';
import { hintsOf } from '../ir/shape.js';
import { is, sizeRule, storable } from '../ir/signature.js';
import type { Signature } from '../ir/signature.js';
import { minus, plus } from '../ir/size.js';
import type { Size } from '../ir/size.js';
import { range } from '../support/collections.js';
import { isFloat } from '../support/dtype.js';
import { composite, opaque } from './composite.js';
import { argmax } from './reductions.js';

export interface SortAttrs {
  readonly dim: number;
  readonly descending: boolean;
}

/** Where the first elements of a stable sort lie along the last dimension. Sizes: how many. */
export const sortedPositions = opaque<{ descending: boolean }>('sortedPositions', ([{ shape }], _, [count]) => ({
  shape: shape.with(-1, count),
  dtype: 'int64',
}));

function positionsAlong(input: Node, { dim, descending }: SortAttrs, count: Size): Node {
  const last = input.shape.length - 1;
  const swapped = range(last + 1)
    .with(dim, last)
    .with(last, dim);
  return build.permute(makeNode(sortedPositions, [build.permute(input, swapped)], { descending }, [count]), swapped);
}

export const argsort = composite<SortAttrs>(
  'argsort',
  ([{ shape }]) => ({ shape, dtype: 'int64' }),
  ([input], { attrs }) => positionsAlong(input, attrs, input.shape[attrs.dim]),
);

/** Gives the indices. Sizes: k. */
export const topk = composite<SortAttrs>(
  'topk',
  ([{ shape }], { dim }, [k]) => ({ shape: shape.with(dim, k), dtype: 'int64' }),
  ([input], { attrs, sizes }) => positionsAlong(input, attrs, sizes[0]),
);

/** Gives the index of the lower median, or of the first NaN, and keeps the dimension. Sizes: its rank, from 0. */
const median = composite<{ dim: number }>(
  'median',
  ([{ shape }], { dim }) => ({ shape: shape.with(dim, 1), dtype: 'int64' }),
  ([input], { attrs: { dim }, sizes: [rank] }) => {
    const middle = build.slice(positionsAlong(input, { dim, descending: false }, plus(rank, 1)), dim, rank, 1);
    if (!isFloat(input.dtype)) return middle;
    const largest = makeNode(argmax, [input], { dims: [dim], keepdim: true });
    const value = build.gather(input, dim, largest, 'gather');
    return build.where(build.ne(value, value), largest, middle);
  },
);

/** The kernel keeps positions in 32 bits. Only an expanded view is longer. */
const maxLength = 2 ** 32 - 1;

export function checkSorted(op: string, size: number, count = size): void {
  if (size > maxLength) throw new RangeError(`${op}: a dimension of size ${size} is over the limit of ${maxLength}`);
  if (count < 0 || count > size) throw new RangeError(`${op}: cannot take ${count} from a dimension of size ${size}`);
}

export const medianRule = sizeRule<{ dim: number }>(
  'median',
  { operands: 't', attrs: { dim: is.dim } },
  (operands, [input], attrs, _, op) => {
    const shape = hintsOf(input.shape);
    checkNotEmpty(op, shape, [attrs.dim]);
    checkSorted(op, shape[attrs.dim]);
    return { op: median, operands, attrs, sizes: [floorDiv(minus(input.shape[attrs.dim], 1), 2)] };
  },
);

const sortSignature: Signature<SortAttrs> = {
  operands: 't',
  attrs: { dim: is.dim, descending: is.flag },
  check: ([{ shape }], { dim }, sizes, op) => checkSorted(op, shape[dim], sizes.at(0)),
};

storable(argsort, sortSignature);
storable(topk, { ...sortSignature, sizes: [is.size] });
