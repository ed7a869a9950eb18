// How the operands' sizes compare is checked where they are still numbers: when an op is called, or read from a file.
import * as build from '../ir/build.js';
import { makeNode } from '../ir/node.js';
import type { Node, Op } from '../ir/node.js';
import { pointwise } from '../ir/pointwise.js';
import { checkIndexable, checkIndexFits, checkIndexType } from '../ir/primitives.js';
import { formatShape } from '../ir/shape.js';
import type { Shape, TensorType } from '../ir/shape.js';
import { is, storable } from '../ir/signature.js';
import { product } from '../ir/size.js';
import { assumeEqual, assumeLess } from '../ir/symbols.js';
import { sameItems } from '../support/collections.js';
import { bytesPerElement, isFloat, widened } from '../support/dtype.js';
import type { DType } from '../support/dtype.js';
import { countsFromEnd } from '../support/fault.js';
import type { IndexingOp } from '../support/fault.js';
import type { Combination } from './combinations.js';
import { composite, opaque, sameAsInput } from './composite.js';
import { alongDim, checkedPositions } from './indexing.js';

export interface ScatterAttrs {
  readonly dim: number;
  readonly combination: Exclude<Combination, 'logsumexp'>;
  readonly origin: IndexingOp;
}

/**
 * Operands of one rank: the input, indices that are not negative, values of at least their shape. It combines in 32 or
 * 64 bits only.
 */
export const scatterValues = opaque<ScatterAttrs>('scatterValues', sameAsInput);

function widen(node: Node): Node {
  return build.cast(node, bytesPerElement[node.dtype] === 1 ? 'int32' : widened(node.dtype));
}

/** In any dtype. A source with no dimensions is taken at every index. */
export function scatterInto(input: Node, index: Node, source: Node, attrs: ScatterAttrs): Node {
  const pair = [input, build.cast(source, input.dtype)];
  const [target, given] = attrs.combination === 'replace' ? pair : pair.map(widen);
  const values = source.shape.length === 0 ? build.expand(given, index.shape) : given;
  return build.cast(makeNode(scatterValues, [target, index, values], attrs), input.dtype);
}

function scattering(origin: IndexingOp, combination: ScatterAttrs['combination']): Op<{ dim: number }> {
  return composite(origin, sameAsInput, ([input, index, source], { attrs: { dim } }) =>
    scatterInto(input, index, source, { dim, combination, origin }),
  );
}

export const scatter = scattering('scatter', 'replace');
export const scatterAdd = scattering('scatterAdd', 'sum');

/** Of whole slices, which a vector names. */
function scatteringSlices(origin: IndexingOp, combination: ScatterAttrs['combination']): Op<{ dim: number }> {
  return composite(origin, sameAsInput, ([input, index, source], { attrs: { dim } }) => {
    const positions = countsFromEnd(origin) ? checkedPositions(index, input.shape[dim], origin) : index;
    const spread = alongDim(positions, dim, input.shape.with(dim, index.shape[0]));
    return scatterInto(input, spread, source, { dim, combination, origin });
  });
}

export const indexAdd = scatteringSlices('indexAdd', 'sum');
export const indexCopy = scatteringSlices('indexCopy', 'replace');
export const indexFill = scatteringSlices('indexFill', 'replace');

export const scatterReductions = ['sum', 'prod', 'mean', 'amax', 'amin'] as const;

export interface ScatterReduceAttrs {
  readonly dim: number;
  readonly reduce: (typeof scatterReductions)[number];
  readonly includeSelf: boolean;
}

function identityOf(reduce: ScatterReduceAttrs['reduce'], dtype: DType): Node {
  if (reduce !== 'amax' && reduce !== 'amin') return build.scalar(Number(reduce === 'prod'), dtype);
  if (isFloat(dtype)) return build.scalar(reduce === 'amax' ? -Infinity : Infinity, dtype);
  const lowest = build.scalar(-(2 ** (8 * bytesPerElement[dtype] - 1)), dtype);
  // No double holds the highest int64.
  return reduce === 'amax' ? lowest : build.neg(build.add(lowest, 1));
}

function repeatsAlong(index: Node, dim: number): boolean {
  if (index.kind === 'input') return index.attrs.strides?.[dim] === 0;
  return index.kind === 'expand' && (index.inputs[0].shape.at(dim - index.shape.length) ?? 1) === 1;
}

/** How many values each position gets. Where an index names a whole row, that row has one count, which broadcasts. */
function countsOf(index: Node, shape: Shape, dim: number): Node {
  const isRow = shape.map(
    (size, at) => at !== dim && repeatsAlong(index, at) && assumeEqual(index.shape[at], size) && assumeLess(0, size),
  );
  const once = isRow.reduce((node, row, at) => (row ? build.slice(node, at, 0, 1) : node), index);
  const none = build.filled(
    0,
    'int64',
    shape.map((size, at) => (isRow[at] ? 1 : size)),
  );
  return scatterInto(none, once, build.scalar(1, 'int64'), { dim, combination: 'sum', origin: 'scatterReduce' });
}

export const scatterReduce = composite<ScatterReduceAttrs>(
  'scatterReduce',
  ([input], { reduce }, _, op) => {
    if (reduce === 'mean' && input.dtype === 'bool') throw new TypeError(`${op}: bool tensors have no mean`);
    return input;
  },
  ([narrow, index, given], { attrs: { dim, reduce, includeSelf }, dtype, shape }) => {
    const [input, source] = [widen(narrow), widen(given)];
    const combination = ({ sum: 'sum', mean: 'sum', prod: 'prod', amax: 'max', amin: 'min' } as const)[reduce];
    const onto = (start: Node): Node =>
      scatterInto(start, index, source, { dim, combination, origin: 'scatterReduce' });
    if (includeSelf && reduce !== 'mean') return build.cast(onto(input), dtype);
    const counts = countsOf(index, shape, dim);
    const totals = onto(includeSelf ? input : build.where(build.ne(counts, 0), identityOf(reduce, input.dtype), input));
    if (reduce !== 'mean') return build.cast(totals, dtype);
    const divisors = build.cast(includeSelf ? build.add(counts, 1) : build.maximum(counts, 1), totals.dtype);
    return build.cast(makeNode(pointwise[isFloat(dtype) ? 'div' : 'floorDiv'], [totals, divisors], undefined), dtype);
  },
);

export function checkSourceType(op: string, input: TensorType, source: TensorType): void {
  if (source.dtype !== input.dtype)
    throw new TypeError(`${op}: the source is ${source.dtype}, and the input ${input.dtype}`);
}

/** With no source, one value fills the slices. */
export function checkSlices(
  op: string,
  shape: readonly number[],
  dim: number,
  index: readonly number[],
  source?: readonly number[],
): void {
  if (index.length > 1) throw new RangeError(`${op}: the index is ${formatShape(index)}, not a vector`);
  if (source === undefined) return;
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
  const isOneValue = (op === 'scatter' || op === 'indexFill') && source.shape.length === 0;
  if (!isOneValue) checkSourceType(op, input, source);
  if (op.startsWith('index'))
    return checkSlices(op, input.shape, dim, index.shape, isOneValue ? undefined : source.shape);
  checkIndexFits(op, index.shape, 'an input', input.shape, dim);
  if (isOneValue) return;
  if (source.shape.length === 0) throw new RangeError(`${op}: the source has no dimensions`);
  checkIndexFits(op, index.shape, 'a source', source.shape, -1);
}

storable([scatter, scatterAdd, indexAdd, indexCopy, indexFill], {
  operands: 'tt[tn]',
  attrs: { dim: is.dim },
  check: (inputs, { dim }, _, op) => checkPut(inputs, dim, op),
});
storable(scatterReduce, {
  operands: 'ttt',
  attrs: { dim: is.dim, reduce: is.oneOf(scatterReductions), includeSelf: is.flag },
  check: (inputs, { dim }, _, op) => checkPut(inputs, dim, op),
});
