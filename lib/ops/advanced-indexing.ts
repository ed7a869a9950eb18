// PyTorch's `t[i, :, j]` with tensors of integers. The dimensions from the first indexed one to the last are taken as
// one, so that any number of indices comes to a single gather or scatter.
import * as build from '../ir/build.js';
import type { Node } from '../ir/node.js';
import { checkIndexable, checkIndexType } from '../ir/primitives.js';
import { expandsTo, formatShape, tryBroadcast } from '../ir/shape.js';
import type { Shape, TensorType } from '../ir/shape.js';
import { is, storable } from '../ir/signature.js';
import { product } from '../ir/size.js';
import { assumeEqual } from '../ir/symbols.js';
import { range } from '../support/collections.js';
import type { IndexingOp } from '../support/fault.js';
import { composite } from './composite.js';
import { alongDim, checkedPositions, selectAlong } from './indexing.js';
import { checkSourceType, scatterInto } from './scatter.js';

export interface IndexAttrs {
  /** The dimension of each index, in order. */
  readonly dims: readonly number[];
}

interface Selection {
  /** What the indices broadcast to. */
  readonly picks: Shape;
  /** The dimensions that lie between indexed ones, and are taken whole. */
  readonly between: readonly number[];
  /** As it is gathered: the dimensions before the first index, the picks, those between, and those after the last. */
  readonly gathered: Shape;
  /** The result's dimensions among those. */
  readonly order: readonly number[];
  readonly shape: Shape;
}

export function picksOf(op: string, shapes: readonly Shape[]): Shape {
  const picks = shapes.reduce<Shape | undefined>((all, shape) => all && tryBroadcast(all, shape), []);
  if (picks === undefined)
    throw new RangeError(`${op}: cannot broadcast indices of ${shapes.map(formatShape).join(', ')}`);
  return picks;
}

function selectionOf(
  op: string,
  { shape }: TensorType,
  indices: readonly TensorType[],
  dims: readonly number[],
): Selection {
  for (const each of indices) checkIndexType(op, each);
  const picks = picksOf(
    op,
    indices.map((each) => each.shape),
  );
  const [first, last] = [dims[0], dims[dims.length - 1]];
  const between = range(last - first, first).filter((dim) => !dims.includes(dim));
  const gathered = [...shape.slice(0, first), ...picks, ...between.map((dim) => shape[dim]), ...shape.slice(last + 1)];
  // The picks stand where the indices do, or first if those lie apart. An index with no dimensions has no say.
  const spots = dims.flatMap((dim, at) => (indices[at].shape.length > 0 ? [dim - at] : []));
  const spot = spots.every((each) => each === spots[0]) ? (spots.at(0) ?? 0) : 0;
  const others = range(gathered.length).toSpliced(first, picks.length);
  const order = others.toSpliced(spot, 0, ...range(picks.length, first));
  return { picks, between, gathered, order, shape: order.map((dim) => gathered[dim]) };
}

function joinIndexed(input: Node, dims: readonly number[]): Node {
  const [first, end] = [dims[0], dims[dims.length - 1] + 1];
  return build.reshape(input, input.shape.toSpliced(first, end - first, product(input.shape.slice(first, end))));
}

/** Along the joined dimension, for each pick and each position between. Every index is checked against its own size. */
function joinedPositions(
  { shape }: Node,
  indices: readonly Node[],
  dims: readonly number[],
  { between }: Selection,
  origin: IndexingOp,
): Node {
  const ones = between.map(() => 1);
  const along = (dim: number): Node => {
    if (!dims.includes(dim))
      return build.reshape(build.iota(shape[dim]), [shape[dim], ...ones.slice(between.indexOf(dim) + 1)]);
    const positions = checkedPositions(indices[dims.indexOf(dim)], shape[dim], origin);
    return build.reshape(positions, [...positions.shape, ...ones]);
  };
  return range(dims.length + between.length - 1, dims[0] + 1).reduce(
    (outer, dim) => build.add(build.mul(outer, build.count(shape[dim], 'int64')), along(dim)),
    along(dims[0]),
  );
}

/** Operands: the input, then the indices. */
export const index = composite<IndexAttrs>(
  'index',
  ([input, ...indices], { dims }, _, op) => ({
    shape: selectionOf(op, input, indices, dims).shape,
    dtype: input.dtype,
  }),
  ([input, ...indices], { attrs: { dims }, shape, dtype }) => {
    if (shape.includes(0)) return build.filled(0, dtype, shape);
    const selection = selectionOf('index', input, indices, dims);
    const positions = dims.length === 1 ? indices[0] : joinedPositions(input, indices, dims, selection, 'index');
    const picked = selectAlong(joinIndexed(input, dims), dims[0], positions, 'index');
    return build.permute(build.reshape(picked, selection.gathered), selection.order);
  },
);

/** As in an assignment in PyTorch, values may have more dimensions than they need, if those have size 1. */
export function checkValuesFit(op: string, values: Shape, selected: Shape): void {
  const extra = Math.max(values.length - selected.length, 0);
  if (values.slice(0, extra).every((size) => assumeEqual(size, 1)) && expandsTo(values.slice(extra), selected)) return;
  throw new RangeError(`${op}: values of ${formatShape(values)} do not fit a selection of ${formatShape(selected)}`);
}

/** Operands: the input, the values, then the indices. */
export const indexPut = composite<IndexAttrs & { readonly accumulate: boolean }>(
  'indexPut',
  ([input, values, ...indices], { dims }, _, op) => {
    checkValuesFit(op, values.shape, selectionOf(op, input, indices, dims).shape);
    if (values.shape.length > 0) checkSourceType(op, input, values);
    return input;
  },
  ([input, values, ...indices], { attrs: { dims, accumulate } }) => {
    const selection = selectionOf('indexPut', input, indices, dims);
    const { shape, order } = selection;
    if (shape.includes(0)) return build.copy(input);
    const [dim, target] = [dims[0], joinIndexed(input, dims)];
    const positions = joinedPositions(input, indices, dims, selection, 'indexPut');
    const joined = target.shape.with(dim, product(positions.shape));
    const spread = (): Node => {
      const needed = build.reshape(values, values.shape.slice(Math.max(values.shape.length - shape.length, 0)));
      return build.reshape(
        build.permute(
          build.expand(needed, shape),
          order.map((_, at) => order.indexOf(at)),
        ),
        joined,
      );
    };
    const attrs = { dim, combination: accumulate ? 'sum' : 'replace', origin: 'indexPut' } as const;
    const source = values.shape.length === 0 ? values : spread();
    return build.reshape(scatterInto(target, alongDim(positions, dim, joined), source, attrs), input.shape);
  },
);

function checkStoredIndices(
  op: string,
  input: TensorType<number>,
  indices: readonly TensorType<number>[],
  { dims }: IndexAttrs,
): void {
  if (indices.length !== dims.length)
    throw new RangeError(`${op}: has ${indices.length} indices for ${dims.length} dimensions`);
  const picks = picksOf(
    op,
    indices.map(({ shape }) => shape),
  ) as readonly number[];
  for (const dim of dims) checkIndexable(op, picks, input.shape[dim]);
}

storable(index, {
  operands: 'tt+',
  attrs: { dims: is.sortedDims },
  check: ([input, ...indices], attrs, _, op) => checkStoredIndices(op, input, indices, attrs),
});
storable(indexPut, {
  operands: 't[tn]t+',
  attrs: { dims: is.sortedDims, accumulate: is.flag },
  check: ([input, , ...indices], attrs, _, op) => checkStoredIndices(op, input, indices, attrs),
});
