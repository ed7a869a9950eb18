import * as primitives from '../ir/primitives.js';
import { formatShape } from '../ir/shape.js';
import { apply, checkTensor } from './apply.js';
import { checkDim } from './arguments.js';
import type { Tensor } from './tensor.js';

export function shapeOf(op: string, input: Tensor): readonly number[] {
  return checkTensor(op, input).type.shape;
}

/** A dimension that really exists, and its size. */
export function dimAndSize(op: string, input: Tensor, dim: number): [dim: number, size: number] {
  const shape = shapeOf(op, input);
  if (shape.length === 0) throw new RangeError(`${op}: the tensor has no dimensions`);
  const at = checkDim(op, dim, shape.length);
  return [at, shape[at]];
}

/** No dimensions stand for all of them. */
export function checkNotEmpty(op: string, shape: readonly number[], dims: readonly number[]): void {
  if (dims.length === 0 ? shape.includes(0) : dims.some((dim) => shape[dim] === 0)) {
    throw new RangeError(`${op}: cannot reduce an empty dimension of ${formatShape(shape)}`);
  }
}

/** A slice whose bounds are checked already. */
export function section(input: Tensor, dim: number, start: number, length: number, step = 1): Tensor {
  return apply(primitives.slice, [input], { dim }, [length === 0 ? 0 : start, length, step]);
}

/** As in PyTorch, an op along a dimension takes a tensor that has none as a vector of one element. */
export function atLeastVector(input: Tensor): Tensor {
  return input.type.shape.length === 0 ? input.unsqueeze(0) : input;
}
