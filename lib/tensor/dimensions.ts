import { checkTensor } from './apply.js';
import { checkDim } from './arguments.js';
import type { Tensor } from './tensor.js';

export function shapeOf(op: string, input: Tensor): readonly number[] {
  return checkTensor(op, input).type.shape;
}

/** A dimension that really exists. */
export function dimOf(op: string, input: Tensor, dim: number): number {
  const rank = shapeOf(op, input).length;
  if (rank === 0) throw new RangeError(`${op}: the tensor has no dimensions`);
  return checkDim(op, dim, rank);
}

export function dimAndSize(op: string, input: Tensor, dim: number): [dim: number, size: number] {
  const at = dimOf(op, input, dim);
  return [at, input.type.shape[at]];
}

/** As in PyTorch, an op along a dimension takes a tensor that has none as a vector of one element. */
export function atLeastVector(input: Tensor): Tensor {
  return input.type.shape.length === 0 ? input.unsqueeze(0) : input;
}
