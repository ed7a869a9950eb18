// With no `dim`, or an empty list, a reduction is over all elements.
import type { ReduceAttrs } from '../../ir/node.js';
import { checkNotEmpty, reductions } from '../../ir/primitives.js';
import * as ops from '../../ops/reductions.js';
import { range } from '../../support/collections.js';
import { apply, checkTensor } from '../apply.js';
import { checkArity, checkDim, checkDims, checkFlag, checkInteger, checkNumber, checkOptions } from '../arguments.js';
import { accumulating, castTo, toFloat } from '../promotion.js';
import type { Tensor } from '../tensor.js';

export type Dims = number | readonly number[];

export interface ReduceOptions {
  keepdim?: boolean;
}

export interface VarianceOptions extends ReduceOptions {
  /** Subtracted from the count. The default is 1. */
  correction?: number;
}

export interface Extremes {
  values: Tensor;
  indices: Tensor;
}

function attrsOf(op: string, input: Tensor, dim: Dims | undefined, { keepdim = false }: ReduceOptions): ReduceAttrs {
  const rank = checkTensor(op, input).type.shape.length;
  const asked = dim === undefined ? [] : checkDims(op, dim, rank);
  const dims = asked.length === 0 || rank === 0 ? range(rank) : asked.toSorted((a, b) => a - b);
  return { dims, keepdim: checkFlag(op, 'keepdim', keepdim) };
}

function reduceAttrs(
  op: string,
  input: Tensor,
  dim: Dims | undefined,
  options: ReduceOptions | undefined,
): ReduceAttrs {
  return attrsOf(op, input, dim, checkOptions(op, options, ['keepdim']));
}

/** For the reductions that have no value for no elements. */
function nonEmptyAttrs(
  op: string,
  input: Tensor,
  dim: Dims | undefined,
  options: ReduceOptions | undefined,
): ReduceAttrs {
  const attrs = reduceAttrs(op, input, dim, options);
  checkNotEmpty(op, input.type.shape, attrs.dims);
  return attrs;
}

/** The sum over `dim`, or over all elements. Integers and bools add up in int64. */
export function sum(input: Tensor, dim?: Dims, options?: ReduceOptions): Tensor {
  checkArity('sum', arguments, 3);
  const attrs = reduceAttrs('sum', input, dim, options);
  return apply(reductions.sum, [accumulating(input)], attrs);
}

/** The product over `dim`, or over all elements. Integers and bools multiply in int64. */
export function prod(input: Tensor, dim?: Dims, options?: ReduceOptions): Tensor {
  checkArity('prod', arguments, 3);
  const attrs = reduceAttrs('prod', input, dim, options);
  return apply(reductions.prod, [accumulating(input)], attrs);
}

/** How many elements are not zero, over `dim` or over all elements. */
export function countNonzero(input: Tensor, dim?: Dims): Tensor {
  checkArity('countNonzero', arguments, 2);
  const attrs = attrsOf('countNonzero', input, dim, {});
  return apply(reductions.sum, [accumulating(castTo(input, 'bool'))], attrs);
}

/** The mean of floats over `dim`, or over all elements. */
export function mean(input: Tensor, dim?: Dims, options?: ReduceOptions): Tensor {
  checkArity('mean', arguments, 3);
  return apply(ops.mean, [input], reduceAttrs('mean', input, dim, options));
}

/** The largest value over `dim`, or over all elements. NaN wins. */
export function amax(input: Tensor, dim?: Dims, options?: ReduceOptions): Tensor {
  checkArity('amax', arguments, 3);
  return apply(reductions.max, [input], nonEmptyAttrs('amax', input, dim, options));
}

/** The smallest value over `dim`, or over all elements. NaN wins. */
export function amin(input: Tensor, dim?: Dims, options?: ReduceOptions): Tensor {
  checkArity('amin', arguments, 3);
  return apply(reductions.min, [input], nonEmptyAttrs('amin', input, dim, options));
}

function position(
  op: typeof ops.argmax,
  input: Tensor,
  dim: number | undefined,
  options: ReduceOptions | undefined,
): Tensor {
  if (dim !== undefined) checkInteger(op.name, 'the dimension', dim);
  return apply(op, [input], nonEmptyAttrs(op.name, input, dim, options));
}

/** Where the largest value is along `dim`, or among all elements. The first of equal ones, or a NaN, wins. */
export function argmax(input: Tensor, dim?: number, options?: ReduceOptions): Tensor {
  checkArity('argmax', arguments, 3);
  return position(ops.argmax, input, dim, options);
}

/** Where the smallest value is along `dim`, or among all elements. The first of equal ones, or a NaN, wins. */
export function argmin(input: Tensor, dim?: number, options?: ReduceOptions): Tensor {
  checkArity('argmin', arguments, 3);
  return position(ops.argmin, input, dim, options);
}

function extremes(op: 'max' | 'min', input: Tensor, dim: number, options: ReduceOptions | undefined): Extremes {
  checkDim(op, dim, checkTensor(op, input).type.shape.length);
  const attrs = nonEmptyAttrs(op, input, dim, options);
  return {
    values: apply(reductions[op], [input], attrs),
    indices: apply(op === 'max' ? ops.argmax : ops.argmin, [input], attrs),
  };
}

/** `amax` and `argmax` along one dimension. */
export function max(input: Tensor, dim: number, options?: ReduceOptions): Extremes {
  checkArity('max', arguments, 3);
  return extremes('max', input, dim, options);
}

/** `amin` and `argmin` along one dimension. */
export function min(input: Tensor, dim: number, options?: ReduceOptions): Extremes {
  checkArity('min', arguments, 3);
  return extremes('min', input, dim, options);
}

function truth(op: 'any' | 'all', input: Tensor, dim: Dims | undefined, options: ReduceOptions | undefined): Tensor {
  const attrs = reduceAttrs(op, input, dim, options);
  // Here PyTorch reads an empty list as no dimensions, and keeps uint8.
  const dims = typeof dim === 'object' && dim.length === 0 ? [] : attrs.dims;
  const found = apply(op === 'any' ? ops.any : ops.all, [castTo(input, 'bool')], { ...attrs, dims });
  return input.dtype === 'uint8' ? castTo(found, 'uint8') : found;
}

/** Whether some element is not zero, over `dim` or over all elements. */
export function any(input: Tensor, dim?: Dims, options?: ReduceOptions): Tensor {
  checkArity('any', arguments, 3);
  return truth('any', input, dim, options);
}

/** Whether no element is zero, over `dim` or over all elements. */
export function all(input: Tensor, dim?: Dims, options?: ReduceOptions): Tensor {
  checkArity('all', arguments, 3);
  return truth('all', input, dim, options);
}

/** `log(sum(exp(x)))` over `dim`, or over all elements, without overflow. */
export function logsumexp(input: Tensor, dim?: Dims, options?: ReduceOptions): Tensor {
  checkArity('logsumexp', arguments, 3);
  const attrs = reduceAttrs('logsumexp', input, dim, options);
  return apply(ops.logsumexp, [toFloat('logsumexp', input)], attrs);
}

function spread(
  op: typeof ops.std,
  input: Tensor,
  dim: Dims | undefined,
  options: VarianceOptions | undefined,
): Tensor {
  const checked = checkOptions(op.name, options, ['correction', 'keepdim']);
  const attrs = attrsOf(op.name, input, dim, checked);
  return apply(op, [input, checkNumber(op.name, 'correction', checked.correction ?? 1)], attrs);
}

/** The variance over `dim`, or over all elements. */
function variance(input: Tensor, dim?: Dims, options?: VarianceOptions): Tensor {
  checkArity('var', arguments, 3);
  return spread(ops.variance, input, dim, options);
}
export { variance as var };

/** The standard deviation over `dim`, or over all elements. */
export function std(input: Tensor, dim?: Dims, options?: VarianceOptions): Tensor {
  checkArity('std', arguments, 3);
  return spread(ops.std, input, dim, options);
}
