// The primitives other than the pointwise ones. A backend that runs these runs every op.
import { isFloat, widened } from '../support/dtype.js';
import type { AttrsByKind, Kind, Op, ReduceAttrs } from './node.js';
import { defineOp } from './registry.js';
import { assumeSameShape, expandsTo, formatShape, formatType, groupDims, withSize } from './shape.js';
import type { Shape, TensorType } from './shape.js';
import { is, storable } from './signature.js';
import { plus, product } from './size.js';
import type { Size } from './size.js';
import { assumeEqual, hintOf, knownEqual } from './symbols.js';

const viewKinds: ReadonlySet<Kind> = new Set(['reshape', 'permute', 'expand', 'slice', 'unfold']);

function primitive<K extends Kind>(
  kind: K,
  infer: Op<AttrsByKind[K]>['infer'],
  name: string = kind,
): Op<AttrsByKind[K]> {
  return defineOp({ name, kind, isView: viewKinds.has(kind), infer });
}

export const input = primitive('input', (_, type) => type);

export const scalar = primitive('scalar', (_, { dtype }) => ({ shape: [], dtype }));

/** Consecutive integers. Sizes: how many, the first. */
export const iota = primitive('iota', (_, __, [length]) => ({ shape: [length], dtype: 'int64' }));

/** The input is the draw's key, so the op is a pure function. Sizes: the shape. */
export const random = primitive('random', (_, __, shape) => ({ shape, dtype: 'float32' }));

export const cast = primitive('cast', ([{ shape }], { dtype }) => ({ shape, dtype }));

export function reducedShape(shape: Shape, { dims, keepdim }: ReduceAttrs): Shape {
  return keepdim
    ? shape.map((size, dim) => (dims.includes(dim) ? 1 : size))
    : shape.filter((_, dim) => !dims.includes(dim));
}

function reduction(name: string): Op<ReduceAttrs> {
  return primitive('reduce', ([{ shape, dtype }], attrs) => ({ shape: reducedShape(shape, attrs), dtype }), name);
}

export const reductions = {
  sum: reduction('sum'),
  prod: reduction('prod'),
  max: reduction('max'),
  min: reduction('min'),
} as const;

export type ReductionName = keyof typeof reductions;

/** Sizes: the shape. */
export const reshape = primitive('reshape', ([{ shape: from, dtype }], _, shape) => {
  const [before, after] = [product(from), product(shape)];
  if (!knownEqual(before, after)) {
    if (hintOf(before) !== hintOf(after)) {
      throw new RangeError(`reshape: cannot make ${formatShape(shape)} from ${formatShape(from)}`);
    }
    // Equating the dimensions that match, not just the totals, keeps the reshape free of divisions.
    if (hintOf(before) === 0) for (const size of [...from, ...shape]) assumeEqual(size, 0);
    else groupDims(from, shape, assumeEqual);
  }
  return { shape, dtype };
});

export const permute = primitive('permute', ([{ shape, dtype }], { dims }) => ({
  shape: dims.map((dim) => shape[dim]),
  dtype,
}));

/** Sizes: the shape. */
export const expand = primitive('expand', ([{ shape: from, dtype }], _, shape) => {
  if (!expandsTo(from, shape))
    throw new RangeError(`expand: cannot expand ${formatShape(from)} to ${formatShape(shape)}`);
  return { shape, dtype };
});

/** Sizes: start, length, step. The size rule that works them out keeps them in bounds. */
export const slice = primitive('slice', (inputs, { dim }, sizes) => ({
  shape: withSize(inputs[0].shape, dim, sizes[1]),
  dtype: inputs[0].dtype,
}));

/** Windows along `dim`, which may overlap, each along a new last dimension. Sizes: how many, their size, the step. */
export const unfold = primitive('unfold', ([{ shape, dtype }], { dim }, [count, size]) => ({
  shape: [...withSize(shape, dim, count), size],
  dtype,
}));

export const cat = primitive('cat', (inputs, { dim }) => {
  const [first] = inputs;
  let length: Size = 0;
  for (const { shape, dtype } of inputs) {
    let fits = shape.length === first.shape.length;
    for (let at = 0; fits && at < shape.length; at++) fits = at === dim || assumeEqual(shape[at], first.shape[at]);
    if (!fits || dtype !== first.dtype) {
      throw new RangeError(
        `cat: cannot join ${formatType(first)} and ${formatType({ shape, dtype })} along dim ${dim}`,
      );
    }
    length = plus(length, shape[dim]);
  }
  return { shape: first.shape.with(dim, length), dtype: first.dtype };
});

export function checkIndexType(op: string, { dtype }: TensorType): void {
  if (dtype !== 'int64' && dtype !== 'int32')
    throw new TypeError(`${op}: indices must be int64 or int32, not ${dtype}`);
}

/** PyTorch's gather. Other indexing ops expand their indices to it. */
export const gather = primitive('gather', ([source, index], { origin }) => {
  checkIndexType(origin, index);
  return { shape: index.shape, dtype: source.dtype };
});

/**
 * `[...batch, rows, depth]` times one or more `[...batch, depth, columns]`, with the results side by side.
 * The left operand is float32 or float64. Beside float32, a right one may be a 16-bit float or int8.
 */
export const matmul = primitive('matmul', matmulType, 'matmul.core');

function matmulType([left, ...rights]: readonly TensorType[]): TensorType {
  let columns: Size = 0;
  for (const right of rights) {
    const fits = assumeSameShape(right.shape.slice(0, -1), left.shape.toSpliced(-2, 1));
    if (!fits || (right.dtype === 'int8' ? 'float32' : widened(right.dtype)) !== left.dtype) {
      throw new RangeError(`matmul: cannot multiply ${formatType(left)} by ${formatType(right)}`);
    }
    columns = plus(columns, right.shape[right.shape.length - 1]);
  }
  return { shape: left.shape.with(-1, columns), dtype: left.dtype };
}

/** No dimensions stand for all of them. */
export function checkNotEmpty(op: string, shape: readonly number[], dims: readonly number[]): void {
  if (dims.length === 0 ? shape.includes(0) : dims.some((dim) => shape[dim] === 0)) {
    throw new RangeError(`${op}: cannot reduce an empty dimension of ${formatShape(shape)}`);
  }
}

export function checkIndexable(op: string, indexShape: readonly number[], limit: number): void {
  if (limit === 0 && !indexShape.includes(0)) throw new RangeError(`${op}: cannot index a dimension of size 0`);
}

/** An index is no longer than what it reads or writes, along any dimension but `except`. */
export function checkIndexFits(
  op: string,
  index: readonly number[],
  what: string,
  outer: readonly number[],
  except: number,
): void {
  const sizes = index.length > 0 ? index : [1];
  if (sizes.length === (outer.length || 1) && sizes.every((size, dim) => dim === except || size <= (outer[dim] ?? 1)))
    return;
  throw new RangeError(`${op}: an index of ${formatShape(index)} does not fit ${what} of ${formatShape(outer)}`);
}

/** An empty one that is may take the usual op, which is then the same at every size. */
export function isUsualIndex({ dtype, shape }: TensorType<number>, outer: readonly number[], except: number): boolean {
  const isInteger = dtype === 'int64' || dtype === 'int32';
  return isInteger && shape.length === outer.length && shape.every((size, dim) => dim === except || size <= outer[dim]);
}

export function checkKey(op: string, { dtype, shape }: TensorType): void {
  if (dtype !== 'int32' || shape.length !== 1 || shape[0] !== 4) throw new TypeError(`${op}: has no key to draw with`);
}

export function checkAccumulates(op: string, { dtype }: TensorType): void {
  if (!isFloat(dtype) && dtype !== 'int64') throw new TypeError(`${op}: does not add up in ${dtype}`);
}

export const reduceAttrs = { dims: is.sortedDims, keepdim: is.flag };

storable(random, {
  operands: 't',
  attrs: { normal: is.flag },
  sizes: is.size,
  check: ([key], _, __, op) => checkKey(op, key),
});
storable(cast, { operands: 't', attrs: { dtype: is.dtype } });
storable([reductions.sum, reductions.prod], {
  operands: 't',
  attrs: reduceAttrs,
  check: ([input], _, __, op) => checkAccumulates(op, input),
});
storable([reductions.max, reductions.min], {
  operands: 't',
  attrs: reduceAttrs,
  check: ([{ shape }], { dims }, _, op) => checkNotEmpty(op, shape, dims),
});
storable(permute, {
  operands: 't',
  attrs: { dims: (dims, rank) => is.dims(dims, rank) && (dims as number[]).length === rank },
});
storable(cat, { operands: 't+', attrs: { dim: is.dim } });
storable(gather, {
  operands: 'tt',
  attrs: { dim: is.dim, origin: is.oneOf(['gather']) },
  check([{ shape }, index], { dim }, _, op) {
    if (index.shape.length === 0) throw new RangeError(`${op}: the index has no dimensions`);
    checkIndexFits(op, index.shape, 'an input', shape, dim);
    checkIndexable(op, index.shape, shape[dim]);
  },
});
