// Views: they share their input's storage wherever the layout allows.
import * as primitives from '../../ir/primitives.js';
import { formatShape } from '../../ir/shape.js';
import { product } from '../../ir/size.js';
import { narrowRule, selectRule, sliceRule, unfoldRule } from '../../ops/slicing.js';
import * as views from '../../ops/views.js';
import { range } from '../../support/collections.js';
import { apply, applyRule, checkTensor } from '../apply.js';
import { checkArity, checkBound, checkDim, checkDims, checkInteger, checkIntegers } from '../arguments.js';
import { dimOf, shapeOf } from '../dimensions.js';
import type { Tensor } from '../tensor.js';
import type { Dims } from './reduce.js';

/** The number of elements. It never waits for them. */
export function numel(input: Tensor): number {
  checkArity('numel', arguments, 1);
  return product(shapeOf('numel', input));
}

/** The same elements in another shape. One size may be -1, and is then what is left. */
export function reshape(input: Tensor, shape: readonly number[]): Tensor {
  checkArity('reshape', arguments, 2);
  return applyRule(
    views.reshapeRule,
    [checkTensor('reshape', input)],
    undefined,
    checkIntegers('reshape', 'the shape', shape),
  );
}

/** Turns one dimension into several. One of their sizes may be -1, and is then what is left. */
export function unflatten(input: Tensor, dim: number, sizes: readonly number[]): Tensor {
  checkArity('unflatten', arguments, 3);
  const at = dimOf('unflatten', input, dim);
  return applyRule(views.unflattenRule, [input], { dim: at }, checkIntegers('unflatten', 'the shape', sizes));
}

/** Merges the dimensions from `startDim` to `endDim`, both included. By default, all of them. */
export function flatten(input: Tensor, startDim = 0, endDim = -1): Tensor {
  checkArity('flatten', arguments, 3);
  const rank = shapeOf('flatten', input).length;
  const [start, last] = [checkDim('flatten', startDim, rank), checkDim('flatten', endDim, rank)];
  if (start > last) throw new RangeError(`flatten: dimension ${startDim} comes after dimension ${endDim}`);
  return apply(views.flatten, [input], { start, end: last + 1 });
}

/** Removes the given dimensions if their size is 1, or all that have that size. */
export function squeeze(input: Tensor, dim?: Dims): Tensor {
  checkArity('squeeze', arguments, 2);
  const shape = shapeOf('squeeze', input);
  const asked = dim === undefined ? range(shape.length) : checkDims('squeeze', dim, shape.length);
  return applyRule(views.squeezeRule, [input], { dims: shape.length === 0 ? [] : asked });
}

/** Adds a dimension of size 1 at `dim`. */
export function unsqueeze(input: Tensor, dim: number): Tensor {
  checkArity('unsqueeze', arguments, 2);
  return apply(views.unsqueeze, [input], { dim: checkDim('unsqueeze', dim, shapeOf('unsqueeze', input).length + 1) });
}

/** Swaps two dimensions. */
export function transpose(input: Tensor, dim0: number, dim1: number): Tensor {
  checkArity('transpose', arguments, 3);
  const rank = shapeOf('transpose', input).length;
  const [a, b] = [checkDim('transpose', dim0, rank), checkDim('transpose', dim1, rank)];
  const dims = range(rank);
  if (a !== b) [dims[a], dims[b]] = [b, a];
  return apply(primitives.permute, [input], { dims });
}

/** Reorders the dimensions: the one at each position is that which `dims` names there. */
export function permute(input: Tensor, dims: readonly number[]): Tensor {
  checkArity('permute', arguments, 2);
  const shape = shapeOf('permute', input);
  const order = checkDims('permute', dims, shape.length);
  if (order.length !== shape.length) {
    throw new RangeError(`permute: ${formatShape(order)} is no order of the dimensions of ${formatShape(shape)}`);
  }
  return apply(primitives.permute, [input], { dims: order });
}

/** Moves each dimension in `source` to its place in `destination`. The others keep their order. */
export function movedim(input: Tensor, source: Dims, destination: Dims): Tensor {
  checkArity('movedim', arguments, 3);
  const rank = shapeOf('movedim', input).length;
  const [from, to] = [checkDims('movedim', source, rank), checkDims('movedim', destination, rank)];
  if (from.length !== to.length)
    throw new RangeError(`movedim: cannot move ${formatShape(from)} to ${formatShape(to)}`);
  const others = range(rank).filter((dim) => !from.includes(dim));
  let next = 0;
  const dims = range(rank).map((dim) => (to.includes(dim) ? from[to.indexOf(dim)] : others[next++]));
  return apply(primitives.permute, [input], { dims });
}

/** Repeats dimensions of size 1, with no copy. A size of -1 keeps the one that is there. */
export function expand(input: Tensor, size: readonly number[]): Tensor {
  checkArity('expand', arguments, 2);
  return applyRule(
    views.expandRule,
    [checkTensor('expand', input)],
    undefined,
    checkIntegers('expand', 'the shape', size),
  );
}

/** Every `step`-th element along `dim`. Bounds that are negative or out of range work as in `Array.prototype.slice`. */
export function slice(input: Tensor, dim: number, start = 0, end = Infinity, step = 1): Tensor {
  checkArity('slice', arguments, 5);
  const at = dimOf('slice', input, dim);
  if (checkInteger('slice', 'the step', step) < 1)
    throw new RangeError(`slice: the step must be positive, not ${step}`);
  return applyRule(sliceRule, [input], { dim: at }, [
    checkBound('slice', 'a bound', start),
    checkBound('slice', 'a bound', end),
    step,
  ]);
}

/** `length` elements along `dim`, from `start`. A tensor as the start is read, as by `item()`. */
export function narrow(input: Tensor, dim: number, start: number | Tensor, length: number): Tensor {
  checkArity('narrow', arguments, 4);
  const at = dimOf('narrow', input, dim);
  const from = checkInteger('narrow', 'start', typeof start === 'object' ? checkTensor('narrow', start).item() : start);
  return applyRule(narrowRule, [input], { dim: at }, [from, checkInteger('narrow', 'length', length)]);
}

/** One position along a dimension, which the result no longer has. */
export function select(input: Tensor, dim: number, index: number): Tensor {
  checkArity('select', arguments, 3);
  const at = dimOf('select', input, dim);
  return applyRule(selectRule, [input], { dim: at }, [checkInteger('select', 'the index', index)]);
}

/** Windows of `size` elements along a dimension, `step` apart. Each lies along a new last dimension. Nothing is copied. */
export function unfold(input: Tensor, dimension: number, size: number, step: number): Tensor {
  checkArity('unfold', arguments, 4);
  const rank = shapeOf('unfold', input).length;
  const dim = checkDim('unfold', dimension, rank);
  if (checkInteger('unfold', 'the size', size) < 0)
    throw new RangeError(`unfold: the size must not be negative, and is ${size}`);
  if (checkInteger('unfold', 'the step', step) < 1)
    throw new RangeError(`unfold: the step must be positive, not ${step}`);
  if (rank === 0) return unfold(input.unsqueeze(0), 0, size, 2).squeeze(0);
  return applyRule(unfoldRule, [input], { dim }, [size + 0, step]);
}
