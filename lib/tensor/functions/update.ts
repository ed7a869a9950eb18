import * as updates from '../../ops/update.js';
import { apply, checkTensor } from '../apply.js';
import { checkArity, checkInteger, checkOptions } from '../arguments.js';
import { dimAndSize } from '../dimensions.js';
import { castTo } from '../promotion.js';
import type { Tensor } from '../tensor.js';

export interface SliceScatterOptions {
  dim?: number;
  start?: number;
  end?: number;
  step?: number;
}

function clip(name: string, bound: number, size: number): number {
  if (!Number.isInteger(bound) && Math.abs(bound) !== Infinity) checkInteger('sliceScatter', name, bound);
  return bound < 0 ? Math.max(bound + size, 0) : Math.min(bound + 0, size);
}

/**
 * `input` with `src` in place of `input.slice(dim, start, end, step)`. `input` keeps its value, and yet a small update
 * of a large tensor costs only its slice.
 */
export function sliceScatter(input: Tensor, src: Tensor, options?: SliceScatterOptions): Tensor {
  checkArity('sliceScatter', arguments, 3);
  const op = 'sliceScatter';
  const { dim = 0, start = 0, end = Infinity, step = 1 } = checkOptions(op, options, ['dim', 'start', 'end', 'step']);
  const [at, size] = dimAndSize(op, input, dim);
  if (checkInteger(op, 'the step', step) < 1) throw new RangeError(`${op}: the step must be positive, not ${step}`);
  const first = clip('start', start, size);
  const length = Math.ceil(Math.max(clip('end', end, size) - first, 0) / step);
  // A step that is never taken could overflow a stride.
  const sizes = [length === 0 ? 0 : first, length, length > 1 ? step : 1];
  return apply(updates.sliceScatter, [input, castTo(checkTensor(op, src), input.dtype)], { dim: at }, sizes);
}
