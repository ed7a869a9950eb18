// A complex tensor has a last dimension of 2, as PyTorch's `view_as_real` gives.
import type { Op } from '../../ir/node.js';
import { formatShape } from '../../ir/shape.js';
import * as ops from '../../ops/fourier.js';
import { padModes } from '../../ops/padding.js';
import { isFloat } from '../../support/dtype.js';
import { apply, checkTensor } from '../apply.js';
import { checkArity, checkChoice, checkDim, checkFlag, checkInteger, checkOptions } from '../arguments.js';
import { dimOf, shapeOf } from '../dimensions.js';
import { castTo } from '../promotion.js';
import type { Tensor } from '../tensor.js';
import { ones } from './create.js';

export interface FftOptions {
  /** The signal's length. The input is cut, or padded with zeros, to fit it. */
  n?: number;
  /** By default the last. The dimension that holds the two parts of a complex tensor does not count. */
  dim?: number;
  /** Which direction divides by `n`: by default `'backward'`, the inverse. With `'ortho'`, both divide by its root. */
  norm?: 'backward' | 'forward' | 'ortho';
}

function transform(op: Op<ops.FftAttrs>, input: Tensor, options: FftOptions | undefined): Tensor {
  const { name } = op;
  const { n, dim = -1, norm = 'backward' } = checkOptions(name, options, ['n', 'dim', 'norm']);
  const attrs = {
    dim:
      op === ops.rfft
        ? dimOf(name, input, dim)
        : checkDim(name, dim, ops.complexShape(name, shapeOf(name, input)).length),
    norm: checkChoice(name, 'norm', norm, ops.fftNorms),
  };
  const sizes = n === undefined ? [] : [checkInteger(name, 'n', n)];
  return apply(op, [isFloat(input.dtype) ? input : castTo(input, 'float32')], attrs, sizes);
}

/** The discrete Fourier transform of complex values, from `[..., n, 2]` to `[..., n, 2]`. */
export function fft(input: Tensor, options?: FftOptions): Tensor {
  checkArity('fft', arguments, 2);
  return transform(ops.fft, input, options);
}

/** The inverse of `fft`. */
export function ifft(input: Tensor, options?: FftOptions): Tensor {
  checkArity('ifft', arguments, 2);
  return transform(ops.ifft, input, options);
}

/** The Fourier transform of real values, from `[..., n]` to `[..., floor(n / 2) + 1, 2]`. The other bins mirror these. */
export function rfft(input: Tensor, options?: FftOptions): Tensor {
  checkArity('rfft', arguments, 2);
  return transform(ops.rfft, input, options);
}

/** The inverse of `rfft`, from `[..., bins, 2]` to `[..., n]`. By default `n` is `2 * (bins - 1)`, so pass an odd one. */
export function irfft(input: Tensor, options?: FftOptions): Tensor {
  checkArity('irfft', arguments, 2);
  return transform(ops.irfft, input, options);
}

export interface StftOptions {
  /** The distance between frames. By default a quarter of `nFft`. */
  hopLength?: number;
  /** The window's length, by default `nFft`. A shorter window is centred in the frame. */
  winLength?: number;
  /** A vector of `winLength` that multiplies each frame. By default all ones. */
  window?: Tensor;
  /** Whether both ends are padded by half a frame, so that frame `t` is centred on sample `t * hopLength`. By default true. */
  center?: boolean;
  /** How they are padded. By default `'reflect'`. */
  padMode?: 'constant' | 'reflect' | 'replicate' | 'circular';
  /** Whether to divide by the root of `nFft`. By default false. */
  normalized?: boolean;
  /** Whether to give only the first `floor(nFft / 2) + 1` bins. By default true. */
  onesided?: boolean;
}

const stftOptions = ['hopLength', 'winLength', 'window', 'center', 'padMode', 'normalized', 'onesided'] as const;

function checkPositive(name: string, value: number, most: number): number {
  if (checkInteger('stft', name, value) < 1 || value > most)
    throw new RangeError(`stft: ${name} must be from 1 to ${most}, not ${value}`);
  return value;
}

/** The transforms of overlapping frames of a real `[batch?, time]`, as `[batch?, bins, frames, 2]`. */
export function stft(input: Tensor, nFft: number, options?: StftOptions): Tensor {
  checkArity('stft', arguments, 3);
  const op = 'stft';
  const given = checkOptions(op, options, stftOptions);
  const { dtype, device } = checkTensor(op, input);
  const length = checkPositive('nFft', nFft, ops.maxFftLength);
  const { hopLength = Math.floor(length / 4), winLength = length, center = true, padMode = 'reflect' } = given;
  const { normalized = false, onesided = true } = given;
  checkChoice(op, 'padMode', padMode, padModes);
  const attrs: ops.StftAttrs = {
    length,
    hop: checkPositive('hopLength', hopLength, 2 ** 32),
    padding: checkFlag(op, 'center', center) ? padMode : 'none',
    normalized: checkFlag(op, 'normalized', normalized),
    onesided: checkFlag(op, 'onesided', onesided),
  };
  checkPositive('winLength', winLength, length);
  const { window = ones([winLength], { dtype, device }) } = given;
  const shape = shapeOf(op, window);
  if (shape.length !== 1 || shape[0] !== winLength)
    throw new RangeError(
      `${op}: the window is ${formatShape(shape)}, not a vector of winLength, which is ${winLength}`,
    );
  return apply(ops.stft, [input, window], attrs);
}
