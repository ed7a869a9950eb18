// How the operands' sizes compare is checked on every call, where they are still numbers.
import * as build from '../ir/build.js';
import { makeNode } from '../ir/node.js';
import type { Node } from '../ir/node.js';
import { bytesPerElement, widened } from '../support/dtype.js';
import type { IndexingOp } from '../support/fault.js';
import { composite, opaque, sameAsInput } from './composite.js';
import { alongDim } from './indexing.js';

export interface ScatterAttrs {
  readonly dim: number;
  readonly adds: boolean;
  readonly origin: IndexingOp;
}

/** Operands of one rank: the input, the indices, values of at least their shape. It adds in 32 or 64 bits only. */
export const scatterValues = opaque<ScatterAttrs>('scatterValues', sameAsInput);

function addAt(input: Node, index: Node, source: Node, dim: number, origin: IndexingOp): Node {
  const wide = bytesPerElement[input.dtype] === 1 ? 'int32' : widened(input.dtype);
  const operands = [build.cast(input, wide), index, build.cast(source, wide)];
  return build.cast(makeNode(scatterValues, operands, { dim, adds: true, origin }), input.dtype);
}

/** A source with no dimensions is written at every index. */
export const scatter = composite<{ dim: number }>('scatter', sameAsInput, ([input, index, source], { attrs }) => {
  const values = source.shape.length === 0 ? build.expand(build.cast(source, input.dtype), index.shape) : source;
  return makeNode(scatterValues, [input, index, values], { dim: attrs.dim, adds: false, origin: 'scatter' });
});

export const scatterAdd = composite<{ dim: number }>('scatterAdd', sameAsInput, ([input, index, source], { attrs }) =>
  addAt(input, index, source, attrs.dim, 'scatterAdd'),
);

export const indexAdd = composite<{ dim: number }>('indexAdd', sameAsInput, ([input, index, source], { attrs }) =>
  addAt(input, alongDim(index, attrs.dim, source.shape), source, attrs.dim, 'indexAdd'),
);
