import { padModes, padRule } from '../../../ops/padding.js';
import { applyRule, checkTensor } from '../../apply.js';
import { checkArity, checkChoice, checkIntegers, checkNumber, checkOptions } from '../../arguments.js';
import { checkFill } from '../../from-data.js';
import type { Tensor } from '../../tensor.js';

export interface PadOptions {
  /** By default `'constant'`. The others pad the 1 to 3 axes after [batch?, channels]. */
  mode?: 'constant' | 'reflect' | 'replicate' | 'circular';
  /** For `'constant'`. By default 0. */
  value?: number | boolean;
}

/** `amounts` is `[before, after]` for the last dimension, then for the one before it, and so on. A negative one crops. */
export function pad(input: Tensor, amounts: readonly number[], options?: PadOptions): Tensor {
  checkArity('pad', arguments, 3);
  const { mode = 'constant', value = 0 } = checkOptions('pad', options, ['mode', 'value']);
  checkTensor('pad', input);
  const sizes = checkIntegers('pad', 'the amounts', amounts);
  const fill = typeof value === 'boolean' ? Number(value) : checkNumber('pad', 'value', value);
  if (checkChoice('pad', 'mode', mode, padModes) !== 'constant') {
    if (fill !== 0) throw new TypeError(`pad: mode "${mode}" takes no value`);
    return applyRule(padRule, [input], { mode }, sizes);
  }
  checkFill('pad', fill, input.dtype);
  return applyRule(padRule, [input, fill], { mode }, sizes);
}
