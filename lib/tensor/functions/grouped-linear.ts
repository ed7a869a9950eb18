import * as ops from '../../ops/grouped-linear.js';
import { apply, checkTensor } from '../apply.js';
import { checkArity } from '../arguments.js';
import { shapeOf } from '../dimensions.js';
import { checkIndices } from '../index-checks.js';
import type { Tensor } from '../tensor.js';

/**
 * A `linear` in which each row has its own expert's weight, for a mixture of experts. `input` is `[..., inputs]`,
 * `weight` is `[experts, outputs, inputs]`, and the indices in `experts` broadcast with the rows of `input`. Only the
 * experts that are named are read. Beside a `float32` input the weight may be a 16-bit float.
 */
export function groupedLinear(input: Tensor, weight: Tensor, experts: Tensor): Tensor {
  checkArity('groupedLinear', arguments, 3);
  const op = 'groupedLinear';
  const shape = shapeOf(op, weight);
  if (shape.length === 3) checkIndices(op, experts, shape[0]);
  return apply(ops.groupedLinear, [checkTensor(op, input), weight, checkTensor(op, experts)], undefined);
}
