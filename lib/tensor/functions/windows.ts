// The windows that taper a frame before its Fourier transform.
import { cosineWindow } from '../../ops/fourier.js';
import { isFloat } from '../../support/dtype.js';
import { apply } from '../apply.js';
import {
  checkArity,
  checkDevice,
  checkDType,
  checkFlag,
  checkInteger,
  checkNumber,
  checkOptions,
} from '../arguments.js';
import type { CreateOptions } from '../from-data.js';
import type { Tensor } from '../tensor.js';

export interface WindowOptions extends CreateOptions {
  /** By default true, as `stft` needs: the window is a symmetric one of `length + 1` without its last element. */
  periodic?: boolean;
}

const names = ['periodic', 'dtype', 'device'] as const;

function windowOf(op: string, length: number, factors: readonly number[], options: WindowOptions): Tensor {
  const { periodic = true, dtype = 'float32', device = 'cpu' } = options;
  if (checkInteger(op, 'the length', length) < 0) throw new RangeError(`${op}: the length ${length} is negative`);
  if (!isFloat(checkDType(op, dtype))) throw new TypeError(`${op}: makes floating-point tensors, not ${dtype}`);
  const attrs = { dtype, periodic: checkFlag(op, 'periodic', periodic) };
  return apply(cosineWindow, factors, attrs, [length + 0], checkDevice(device));
}

/** `0.5 - 0.5 cos(t)` over one period. */
export function hannWindow(length: number, options?: WindowOptions): Tensor {
  checkArity('hannWindow', arguments, 2);
  return windowOf('hannWindow', length, [0.5, 0.5, 0], checkOptions('hannWindow', options, names));
}

/** `alpha - beta cos(t)` over one period. By default they are 0.54 and 0.46. */
export function hammingWindow(length: number, options?: WindowOptions & { alpha?: number; beta?: number }): Tensor {
  checkArity('hammingWindow', arguments, 2);
  const op = 'hammingWindow';
  const { alpha = 0.54, beta = 0.46, ...rest } = checkOptions(op, options, [...names, 'alpha', 'beta']);
  return windowOf(op, length, [checkNumber(op, 'alpha', alpha), checkNumber(op, 'beta', beta), 0], rest);
}

/** `0.42 - 0.5 cos(t) + 0.08 cos(2t)` over one period. */
export function blackmanWindow(length: number, options?: WindowOptions): Tensor {
  checkArity('blackmanWindow', arguments, 2);
  return windowOf('blackmanWindow', length, [0.42, 0.5, 0.08], checkOptions('blackmanWindow', options, names));
}
