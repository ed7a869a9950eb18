import * as updates from '../../ops/update.js';
import { applyRule, checkTensor } from '../apply.js';
import { checkArity, checkBound, checkInteger, checkOptions } from '../arguments.js';
import { dimOf } from '../dimensions.js';
import { castTo } from '../promotion.js';
import type { Tensor } from '../tensor.js';

export interface SliceScatterOptions {
  dim?: number;
  start?: number;
  end?: number;
  step?: number;
}

/**
 * `input` with `src` in place of `input.slice(dim, start, end, step)`. `input` keeps its value, and yet a small update
 * of a large tensor costs only its slice.
 */
export function sliceScatter(input: Tensor, src: Tensor, options?: SliceScatterOptions): Tensor {
  checkArity('sliceScatter', arguments, 3);
  const op = 'sliceScatter';
  const { dim = 0, start = 0, end = Infinity, step = 1 } = checkOptions(op, options, ['dim', 'start', 'end', 'step']);
  const at = dimOf(op, input, dim);
  if (checkInteger(op, 'the step', step) < 1) throw new RangeError(`${op}: the step must be positive, not ${step}`);
  const args = [checkBound(op, 'start', start), checkBound(op, 'end', end), step];
  return applyRule(updates.sliceScatterRule, [input, castTo(checkTensor(op, src), input.dtype)], { dim: at }, args);
}
