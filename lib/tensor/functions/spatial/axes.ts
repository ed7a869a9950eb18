// Checks that the ops over images share.
import { formatShape } from '../../../ir/shape.js';
import { unflattenLikeRule } from '../../../ops/views.js';
import { maxWindowSize } from '../../../ops/window.js';
import { applyRule } from '../../apply.js';
import { checkInteger, checkIntegers } from '../../arguments.js';
import { shapeOf } from '../../dimensions.js';
import type { Tensor } from '../../tensor.js';

/** One number for all axes, or one for each. */
export type PerAxis = number | readonly number[];

export function checkPerAxis(op: string, name: string, value: PerAxis, axes: number, lowest: number): number[] {
  const given = typeof value === 'object' ? checkIntegers(op, name, value) : [checkInteger(op, name, value)];
  if (given.length !== 1 && given.length !== axes) {
    throw new RangeError(`${op}: ${name} is ${formatShape(given)}, for ${axes === 1 ? '1 axis' : `${axes} axes`}`);
  }
  for (const size of given) {
    if (size < lowest || size > maxWindowSize)
      throw new RangeError(`${op}: ${name} must be from ${lowest} to ${maxWindowSize}, not ${size}`);
  }
  while (given.length < axes) given.push(given[0]);
  return given;
}

/** Lends an input that has no batch dimension one. */
export function withBatch(op: string, input: Tensor, axes: number, compute: (batched: Tensor) => Tensor): Tensor {
  const shape = shapeOf(op, input);
  if (shape.length === axes + 2) return compute(input);
  if (shape.length === axes + 1) return compute(input.unsqueeze(0)).squeeze(0);
  throw new RangeError(`${op}: the input must have ${axes + 1} or ${axes + 2} dimensions, not ${formatShape(shape)}`);
}

/** Splits `dim` into two dimensions of `other`. Sizes that were read as numbers would keep an export to one shape. */
export function unflattenLike(input: Tensor, dim: number, other: Tensor, like: readonly [number, number]): Tensor {
  return applyRule(unflattenLikeRule, [input, other], { dim, like });
}
