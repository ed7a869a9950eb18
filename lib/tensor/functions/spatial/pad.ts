import { formatShape } from '../../../ir/shape.js';
import { constantPad, edgePad, sizesOfAmounts } from '../../../ops/padding.js';
import { apply } from '../../apply.js';
import { checkArity, checkChoice, checkIntegers, checkNumber, checkOptions } from '../../arguments.js';
import { shapeOf } from '../../dimensions.js';
import { checkFill } from '../../from-data.js';
import type { Tensor } from '../../tensor.js';

const modes = ['constant', 'reflect', 'replicate', 'circular'] as const;

type Mode = (typeof modes)[number];

export interface PadOptions {
  /** By default `'constant'`. The others pad the 1 to 3 axes after [batch?, channels]. */
  mode?: Mode;
  /** For `'constant'`. By default 0. */
  value?: number | boolean;
}

function canPad(mode: Mode, length: number, before: number, after: number): boolean {
  const kept = length + Math.min(before, 0) + Math.min(after, 0);
  if (mode === 'constant') return kept >= 0;
  if (mode === 'circular') return kept >= 0 && Math.max(before, after) <= kept;
  return length > 0 && length + before + after >= 0 && (mode === 'replicate' || Math.max(before, after) < length);
}

/** `amounts` is `[before, after]` for the last dimension, then for the one before it, and so on. A negative one crops. */
export function pad(input: Tensor, amounts: readonly number[], options?: PadOptions): Tensor {
  checkArity('pad', arguments, 3);
  const { mode = 'constant', value = 0 } = checkOptions('pad', options, ['mode', 'value']);
  const shape = shapeOf('pad', input);
  const sizes = checkIntegers('pad', 'the amounts', amounts);
  const fill = typeof value === 'boolean' ? Number(value) : checkNumber('pad', 'value', value);
  const constant = checkChoice('pad', 'mode', mode, modes) === 'constant';
  const axes = sizes.length / 2;
  const others = shape.length - axes;
  const fits =
    Number.isInteger(axes) &&
    (constant ? others >= 0 : axes >= 1 && axes <= 3 && (others === 1 || others === 2)) &&
    shape.slice(others).every((length, axis) => {
      const pair = 2 * (axes - 1 - axis);
      return canPad(mode, length, sizes[pair], sizes[pair + 1]);
    });
  if (!fits) throw new RangeError(`pad: mode "${mode}" cannot pad ${formatShape(shape)} by ${formatShape(sizes)}`);
  if (!constant) {
    if (fill !== 0) throw new TypeError(`pad: mode "${mode}" takes no value`);
    return apply(edgePad, [input], { mode }, sizesOfAmounts(sizes));
  }
  checkFill('pad', fill, input.dtype);
  return apply(constantPad, [input, fill], undefined, sizesOfAmounts(sizes));
}
