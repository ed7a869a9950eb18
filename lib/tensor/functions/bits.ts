import { pointwise } from '../../ir/pointwise.js';
import * as ops from '../../ops/bitcast.js';
import type { DType } from '../../support/dtype.js';
import { apply, checkTensor } from '../apply.js';
import { checkArity, checkDType } from '../arguments.js';
import { castTo } from '../promotion.js';
import type { Tensor } from '../tensor.js';

/** How many bits of each integer are set, in its own dtype. A negative one is taken in two's complement. */
export function popcount(input: Tensor): Tensor {
  checkArity('popcount', arguments, 1);
  const { dtype } = checkTensor('popcount', input);
  // Kernels widen an int8 by its sign, which would set 24 more bits.
  return castTo(apply(pointwise.popcount, [dtype === 'int8' ? castTo(input, 'uint8') : input], undefined), dtype);
}

/**
 * The same bytes as another dtype, like PyTorch's `view(dtype)`. Where the two differ in width, the last dimension grows
 * or shrinks to match, with the lowest bytes first.
 */
export function bitcast(input: Tensor, dtype: DType): Tensor {
  checkArity('bitcast', arguments, 2);
  return apply(ops.bitcast, [checkTensor('bitcast', input)], { dtype: checkDType('bitcast', dtype) });
}
