import * as quantized from '../../ops/quantized.js';
import { apply, checkTensor } from '../apply.js';
import { checkArity } from '../arguments.js';
import type { Tensor } from '../tensor.js';

/**
 * `linear` with an int8 `weight` of [outputs, inputs], which stands for itself times `scales`. Those are [outputs], or
 * [outputs, groups] for equal runs of each row. The input is not quantized, and the sums are float32.
 */
export function quantizedLinear(input: Tensor, weight: Tensor, scales: Tensor, bias?: Tensor): Tensor {
  checkArity('quantizedLinear', arguments, 4);
  const operands = [input, weight, scales, ...(bias === undefined ? [] : [bias])];
  return apply(
    quantized.quantizedLinear,
    operands.map((operand) => checkTensor('quantizedLinear', operand)),
    undefined,
  );
}
