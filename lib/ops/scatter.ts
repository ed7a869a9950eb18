// How the operands' sizes compare is checked where they are still numbers: when an op is called, or read from a file.
import * as build from '../ir/build.js';
import { makeNode } from '../ir/node.js';
import type { Node } from '../ir/node.js';
import { checkIndexable, checkIndexFits, checkIndexType } from '../ir/primitives.js';
import { formatShape } from '../ir/shape.js';
import type { TensorType } from '../ir/shape.js';
import { is, storable } from '../ir/signature.js';
import { product } from '../ir/size.js';
import { sameItems } from '../support/collections.js';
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

export function checkSourceType(op: string, input: TensorType, source: TensorType): void {
  if (source.dtype !== input.dtype)
    throw new TypeError(`${op}: the source is ${source.dtype}, and the input ${input.dtype}`);
}

export function checkIndexAdd(
  shape: readonly number[],
  dim: number,
  index: readonly number[],
  source: readonly number[],
): void {
  const op = 'indexAdd';
  if (index.length > 1) throw new RangeError(`${op}: the index is ${formatShape(index)}, not a vector`);
  const count = product(index);
  if (shape.length === 0 ? count !== 1 || source.length > 0 : !sameItems(source, shape.with(dim, count))) {
    throw new RangeError(
      `${op}: a source of ${formatShape(source)} does not fit ${count} indices into an input of ${formatShape(shape)}`,
    );
  }
}

function checkPut([input, index, source]: readonly TensorType<number>[], dim: number, op: string): void {
  checkIndexType(op, index);
  checkIndexable(op, index.shape, input.shape[dim]);
  if (index.shape.length === 0) throw new RangeError(`${op}: the index has no dimensions`);
  const isOneValue = op === 'scatter' && source.shape.length === 0;
  if (!isOneValue) checkSourceType(op, input, source);
  if (op === 'indexAdd') return checkIndexAdd(input.shape, dim, index.shape, source.shape);
  checkIndexFits(op, index.shape, 'an input', input.shape, dim);
  if (isOneValue) return;
  if (source.shape.length === 0) throw new RangeError(`${op}: the source has no dimensions`);
  checkIndexFits(op, index.shape, 'a source', source.shape, -1);
}

storable([scatter, scatterAdd, indexAdd], {
  operands: 'tt[tn]',
  attrs: { dim: is.dim },
  check: (inputs, { dim }, _, op) => checkPut(inputs, dim, op),
});
