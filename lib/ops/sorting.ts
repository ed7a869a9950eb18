// A node has one result, so sorting gives positions, and a gather then gives the values.
import * as build from '../ir/build.js';
import { makeNode } from '../ir/node.js';
import type { Node } from '../ir/node.js';
import { is, storable } from '../ir/signature.js';
import type { Signature } from '../ir/signature.js';
import type { Size } from '../ir/size.js';
import { range } from '../support/collections.js';
import { composite, opaque } from './composite.js';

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

/** The kernel keeps positions in 32 bits. Only an expanded view is longer. */
const maxLength = 2 ** 32 - 1;

export function checkSorted(op: string, size: number, count = size): void {
  if (size > maxLength) throw new RangeError(`${op}: a dimension of size ${size} is over the limit of ${maxLength}`);
  if (count < 0 || count > size) throw new RangeError(`${op}: cannot take ${count} from a dimension of size ${size}`);
}

const sortSignature: Signature<SortAttrs> = {
  operands: 't',
  attrs: { dim: is.dim, descending: is.flag },
  check: ([{ shape }], { dim }, sizes, op) => checkSorted(op, shape[dim], sizes.at(0)),
};

storable(argsort, sortSignature);
storable(topk, { ...sortSignature, sizes: [is.size] });
