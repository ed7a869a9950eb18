import { checkDevice } from '../../backend/devices.js';
import type { Device } from '../../backend/devices.js';
import * as ops from '../../ops/create.js';
import { isFloat } from '../../support/dtype.js';
import type { DType } from '../../support/dtype.js';
import { apply, applyRule, checkFits, checkTensor } from '../apply.js';
import { checkArity, checkDType, checkNumber, checkOptions, checkShape } from '../arguments.js';
import { checkFill, tensor } from '../from-data.js';
import type { CreateOptions } from '../from-data.js';
import { dtypeOfScalar } from '../promotion.js';
import type { Scalar } from '../promotion.js';
import type { Tensor } from '../tensor.js';

function settingsFrom(
  op: string,
  options: CreateOptions | undefined,
  byDefault: DType,
  on: Device = 'cpu',
): Required<CreateOptions> {
  const { dtype = byDefault, device = on } = checkOptions(op, options, ['dtype', 'device']);
  return { device: checkDevice(device), dtype: checkDType(op, dtype) };
}

function filled(
  op: string,
  shape: readonly number[],
  value: Scalar,
  { dtype, device }: Required<CreateOptions>,
): Tensor {
  const sizes = checkShape(op, shape);
  checkFits(op, { shape: sizes, dtype });
  checkFill(op, value, dtype);
  const exact = typeof value !== 'bigint' || dtype !== 'int64' || Number.isSafeInteger(Number(value));
  return apply(ops.full, [exact ? Number(value) : tensor(value, { device })], { dtype }, sizes, device);
}

function filledLike(op: string, input: Tensor, value: number, options: CreateOptions | undefined): Tensor {
  const { shape } = checkTensor(op, input).type;
  const settings = settingsFrom(op, options, input.dtype, input.device);
  if (settings.device !== input.device) return filled(op, shape, value, settings);
  checkFits(op, { shape, dtype: settings.dtype });
  return applyRule(ops.fullLikeRule, [input, value], { dtype: settings.dtype });
}

/** One value everywhere. A number makes float32, unless a dtype is given. */
export function full(shape: readonly number[], value: Scalar, options?: CreateOptions): Tensor {
  checkArity('full', arguments, 3);
  const byDefault = typeof value === 'number' ? 'float32' : dtypeOfScalar('full', value);
  return filled('full', shape, value, settingsFrom('full', options, byDefault));
}

/** Zeros, in float32 unless a dtype is given. */
export function zeros(shape: readonly number[], options?: CreateOptions): Tensor {
  checkArity('zeros', arguments, 2);
  return filled('zeros', shape, 0, settingsFrom('zeros', options, 'float32'));
}

/** Ones, in float32 unless a dtype is given. */
export function ones(shape: readonly number[], options?: CreateOptions): Tensor {
  checkArity('ones', arguments, 2);
  return filled('ones', shape, 1, settingsFrom('ones', options, 'float32'));
}

/** Zeros with the shape of `input`, and by default its dtype and device. */
export function zerosLike(input: Tensor, options?: CreateOptions): Tensor {
  checkArity('zerosLike', arguments, 2);
  return filledLike('zerosLike', input, 0, options);
}

/** Ones with the shape of `input`, and by default its dtype and device. */
export function onesLike(input: Tensor, options?: CreateOptions): Tensor {
  checkArity('onesLike', arguments, 2);
  return filledLike('onesLike', input, 1, options);
}

/** From `start` up to but not including `end`. Whole numbers make int64. */
export function arange(end: number, options?: CreateOptions): Tensor;
export function arange(start: number, end: number, options?: CreateOptions): Tensor;
export function arange(start: number, end: number, step?: number, options?: CreateOptions): Tensor;
export function arange(first: number, ...rest: (number | CreateOptions | undefined)[]): Tensor {
  const optionsAt = rest.slice(0, 2).findIndex((argument) => typeof argument === 'object');
  const numbers = optionsAt < 0 ? 2 : optionsAt;
  checkArity('arange', arguments, numbers + 2);
  const [second, step = 1] = rest.slice(0, numbers) as (number | undefined)[];
  const options = rest[numbers] as CreateOptions | undefined;
  const [start, end] = second === undefined ? [0, first] : [first, second];
  const bounds = [start, end, step].map((value) => checkNumber('arange', 'start, end and step', value));
  const length = Math.ceil((end - start) / step);
  if (!bounds.every(Number.isFinite) || step === 0 || (end - start) / step < 0) {
    throw new RangeError(`arange: cannot go from ${start} to ${end} in steps of ${step}`);
  }
  const { dtype, device } = settingsFrom('arange', options, bounds.every(Number.isSafeInteger) ? 'int64' : 'float32');
  if (dtype === 'bool' || (!isFloat(dtype) && !(Number.isSafeInteger(start) && Number.isSafeInteger(step)))) {
    throw new TypeError(`arange: cannot count from ${start} in steps of ${step} in ${dtype}`);
  }
  if (!isFloat(dtype) && length > 0)
    for (const value of [start, start + (length - 1) * step]) checkFill('arange', value, dtype);
  return apply(ops.arange, [start, step], { dtype }, [length + 0], device);
}
