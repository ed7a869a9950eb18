// Views: they share their input's storage wherever the layout allows.
import * as primitives from '../../ir/primitives.js';
import { formatShape } from '../../ir/shape.js';
import { product } from '../../ir/size.js';
import * as views from '../../ops/views.js';
import { range } from '../../support/collections.js';
import { apply, checkTensor } from '../apply.js';
import { checkArity, checkDim, checkDims, checkInteger, checkIntegers, checkShape } from '../arguments.js';
import { dimAndSize, section, shapeOf } from '../dimensions.js';
import type { Tensor } from '../tensor.js';
import type { Dims } from './reduce.js';

/** Fills in the one size that may be -1. */
function resolveSizes(op: string, asked: readonly number[], from: readonly number[]): number[] {
  const sizes = checkIntegers(op, 'the shape', asked);
  const open = sizes.indexOf(-1);
  if (open >= 0) {
    sizes[open] = 1;
    sizes[open] = product(from) / product(sizes);
  }
  if (sizes.some((size) => size < 0 || !Number.isInteger(size)) || product(sizes) !== product(from)) {
    throw new RangeError(`${op}: cannot make ${formatShape(asked)} from ${formatShape(from)}`);
  }
  return sizes.includes(0) ? checkShape(op, sizes) : sizes;
}

/** The same elements in another shape. One size may be -1, and is then what is left. */
export function reshape(input: Tensor, shape: readonly number[]): Tensor {
  checkArity('reshape', arguments, 2);
  return apply(primitives.reshape, [input], undefined, resolveSizes('reshape', shape, shapeOf('reshape', input)));
}

/** Turns one dimension into several. One of their sizes may be -1, and is then what is left. */
export function unflatten(input: Tensor, dim: number, sizes: readonly number[]): Tensor {
  checkArity('unflatten', arguments, 3);
  const [at, size] = dimAndSize('unflatten', input, dim);
  const parts = resolveSizes('unflatten', sizes, [size]);
  if (parts.length === 0) throw new RangeError('unflatten: needs at least one size');
  return apply(primitives.reshape, [input], undefined, input.type.shape.toSpliced(at, 1, ...parts));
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
  return apply(views.squeeze, [input], { dims: asked.filter((candidate) => shape[candidate] === 1) });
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

/** Repeats dimensions of size 1, with no copy. A size of -1 keeps the one that is there. */
export function expand(input: Tensor, size: readonly number[]): Tensor {
  checkArity('expand', arguments, 2);
  const shape = shapeOf('expand', input);
  const asked = checkIntegers('expand', 'the shape', size);
  const lead = asked.length - shape.length;
  const sizes = asked.map((length, dim) => (length === -1 && dim >= lead ? shape[dim - lead] : length));
  return apply(primitives.expand, [input], undefined, checkShape('expand', sizes));
}

/** Every `step`-th element along `dim`. Bounds that are negative or out of range work as in `Array.prototype.slice`. */
export function slice(input: Tensor, dim: number, start = 0, end = Infinity, step = 1): Tensor {
  checkArity('slice', arguments, 5);
  const [at, size] = dimAndSize('slice', input, dim);
  if (checkInteger('slice', 'the step', step) < 1)
    throw new RangeError(`slice: the step must be positive, not ${step}`);
  const clip = (bound: number): number => {
    const whole =
      Number.isInteger(bound) || Math.abs(bound) === Infinity ? bound : checkInteger('slice', 'a bound', bound);
    return whole < 0 ? Math.max(whole + size, 0) : Math.min(whole + 0, size);
  };
  const first = clip(start);
  const length = Math.ceil(Math.max(clip(end) - first, 0) / step);
  // A step past any buffer takes one element at most, and would overflow a stride.
  return section(input, at, first, length, step > size && step > 2 ** 16 ? 1 : step);
}

/** `length` elements along `dim`, from `start`. A tensor as the start is read, as by `item()`. */
export function narrow(input: Tensor, dim: number, start: number | Tensor, length: number): Tensor {
  checkArity('narrow', arguments, 4);
  const [at, size] = dimAndSize('narrow', input, dim);
  const from = checkInteger('narrow', 'start', typeof start === 'object' ? checkTensor('narrow', start).item() : start);
  const first = from < 0 ? from + size : from;
  if (first < 0 || checkInteger('narrow', 'length', length) < 0 || first + length > size) {
    throw new RangeError(`narrow: ${length} elements from ${from} do not fit a dimension of size ${size}`);
  }
  return section(input, at, first, length + 0);
}

/** One position along a dimension, which the result no longer has. */
export function select(input: Tensor, dim: number, index: number): Tensor {
  checkArity('select', arguments, 3);
  const [at, size] = dimAndSize('select', input, dim);
  if (checkInteger('select', 'the index', index) < -size || index >= size) {
    throw new RangeError(`select: index ${index} is out of range for a dimension of size ${size}`);
  }
  return apply(views.select, [input], { dim: at }, [index < 0 ? index + size : index + 0]);
}
