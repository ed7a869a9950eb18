// Sorting is stable. NaN is above every number, and 0 and -0 are equal.
import { gather } from '../../ir/primitives.js';
import * as ops from '../../ops/sorting.js';
import { isFloat } from '../../support/dtype.js';
import { apply, applyRule, checkTensor } from '../apply.js';
import { checkArity, checkDim, checkFlag, checkInteger, checkOptions } from '../arguments.js';
import { atLeastVector, shapeOf } from '../dimensions.js';
import type { Tensor } from '../tensor.js';
import type { Extremes, ReduceOptions } from './reduce.js';
import { full, zeros } from './create.js';

export interface SortOptions {
  /** By default, the last. */
  dim?: number;
  descending?: boolean;
}

function sortAttrs(op: string, input: Tensor, dim: number, descending: boolean): ops.SortAttrs {
  const shape = shapeOf(op, input);
  const at = checkDim(op, dim, shape.length);
  ops.checkSorted(op, shape[at] ?? 1);
  return { dim: at, descending };
}

function wholeSortAttrs(op: string, input: Tensor, options: SortOptions | undefined): ops.SortAttrs {
  const { dim = -1, descending = false } = checkOptions(op, options, ['dim', 'descending']);
  return sortAttrs(op, input, dim, checkFlag(op, 'descending', descending));
}

function indicesBy(op: typeof ops.topk, input: Tensor, attrs: ops.SortAttrs, sizes?: readonly number[]): Tensor {
  return input.type.shape.length === 0
    ? zeros([], { dtype: 'int64', device: input.device })
    : apply(op, [input], attrs, sizes);
}

function withValues(input: Tensor, dim: number, indices: Tensor): Extremes {
  if (input.type.shape.length === 0) return { values: input.to(input.dtype), indices };
  return { values: apply(gather, [input, indices], { dim, origin: 'gather' }), indices };
}

/** The indices that sort `input`, ascending by default. Equal elements keep their order, and NaN is the largest. */
export function argsort(input: Tensor, options?: SortOptions): Tensor {
  checkArity('argsort', arguments, 2);
  return indicesBy(ops.argsort, input, wholeSortAttrs('argsort', input, options));
}

/** The sorted values, ascending by default, and where they were. Equal ones keep their order, and NaN is the largest. */
export function sort(input: Tensor, options?: SortOptions): Extremes {
  checkArity('sort', arguments, 2);
  const attrs = wholeSortAttrs('sort', input, options);
  return withValues(input, attrs.dim, indicesBy(ops.argsort, input, attrs));
}

/** The first `k` of a `sort` along `dim`, by default the largest of the last dimension. It does not sort the rest. */
export function topk(input: Tensor, k: number, options?: { dim?: number; largest?: boolean }): Extremes {
  checkArity('topk', arguments, 3);
  const { dim = -1, largest = true } = checkOptions('topk', options, ['dim', 'largest']);
  const attrs = sortAttrs('topk', input, dim, checkFlag('topk', 'largest', largest));
  ops.checkSorted('topk', input.type.shape[attrs.dim] ?? 1, checkInteger('topk', 'k', k));
  return withValues(input, attrs.dim, indicesBy(ops.topk, input, attrs, [k + 0]));
}

/** The one element of each line along `dim` that `find` picks. It gives their indices, with the dimension kept. */
function pickAlong(
  op: string,
  input: Tensor,
  dim: number,
  options: ReduceOptions | undefined,
  find: (lines: Tensor, dim: number) => Tensor,
): Extremes {
  const { keepdim = false } = checkOptions(op, options, ['keepdim']);
  const rank = shapeOf(op, input).length;
  const [at, lines] = [checkDim(op, dim, rank), atLeastVector(input)];
  const kept = withValues(lines, at, find(lines, at));
  if (checkFlag(op, 'keepdim', keepdim) && rank > 0) return kept;
  return { values: kept.values.squeeze(at), indices: kept.indices.squeeze(at) };
}

/** The `k`-th smallest value along `dim`, by default the last dimension, and where it is. `k` counts from 1. */
export function kthvalue(input: Tensor, k: number, dim = -1, options?: ReduceOptions): Extremes {
  checkArity('kthvalue', arguments, 4);
  const op = 'kthvalue';
  return pickAlong(op, input, dim, options, (lines, at) => {
    const size = lines.type.shape[at];
    if (checkInteger(op, 'k', k) < 1 || k > size)
      throw new RangeError(`${op}: k is ${k}, for a dimension of size ${size}`);
    return apply(ops.topk, [lines], sortAttrs(op, lines, at, false), [k]).slice(at, -1);
  });
}

/** The middle of all values, or the lower of the two in the middle. A NaN among them wins. */
export function median(input: Tensor): Tensor;
/** The median along `dim`, and where it is. */
export function median(input: Tensor, dim: number, options?: ReduceOptions): Extremes;
export function median(input: Tensor, dim?: number, options?: ReduceOptions): Tensor | Extremes {
  checkArity('median', arguments, 3);
  const op = 'median';
  if (dim !== undefined)
    return pickAlong(op, input, dim, options, (lines, at) => applyRule(ops.medianRule, [lines], { dim: at }));
  if (checkOptions(op, options, ['keepdim']).keepdim !== undefined)
    throw new TypeError(`${op}: keepdim needs a dimension`);
  const { dtype, device } = checkTensor(op, input);
  if (isFloat(dtype) && input.type.shape.includes(0)) return full([], NaN, { dtype, device });
  return median(input.flatten(), 0).values;
}
