import * as pools from '../../../ops/pooling.js';
import { applyRule, calledAs } from '../../apply.js';
import { checkArity, checkFlag, checkOptions } from '../../arguments.js';
import type { Tensor } from '../../tensor.js';
import { checkPerAxis, withBatch } from './axes.js';
import type { PerAxis } from './axes.js';

export interface MaxPoolOptions {
  /** By default, the kernel's size. */
  stride?: PerAxis;
  /** At most half of the kernel's size. */
  padding?: PerAxis;
  dilation?: PerAxis;
  /** Keeps a last window that overhangs the input. */
  ceilMode?: boolean;
}

export interface AvgPoolOptions extends Omit<MaxPoolOptions, 'dilation'> {
  /** By default the padding counts as zeros. */
  countIncludePad?: boolean;
}

function pool(
  op: string,
  kind: pools.PoolAttrs['kind'],
  input: Tensor,
  kernelSize: PerAxis,
  options: MaxPoolOptions,
): Tensor {
  const { stride = [], padding = 0, dilation = 1, ceilMode = false } = options;
  const taps = checkPerAxis(op, 'kernelSize', kernelSize, 2, 1);
  const attrs = {
    kind,
    taps,
    stride: Array.isArray(stride) && stride.length === 0 ? taps : checkPerAxis(op, 'stride', stride, 2, 1),
    padding: checkPerAxis(op, 'padding', padding, 2, 0),
    dilation: checkPerAxis(op, 'dilation', dilation, 2, 1),
    ceilMode: checkFlag(op, 'ceilMode', ceilMode),
  };
  return withBatch(op, input, 2, (batched) =>
    calledAs({ label: op }, applyRule(pools.poolRule, [batched], attrs, [], op)),
  );
}

/** `input` is [batch?, channels, height, width]. */
export function maxPool2d(input: Tensor, kernelSize: PerAxis, options?: MaxPoolOptions): Tensor {
  checkArity('maxPool2d', arguments, 3);
  const op = 'maxPool2d';
  return pool(op, 'max', input, kernelSize, checkOptions(op, options, ['stride', 'padding', 'dilation', 'ceilMode']));
}

/** `input` is [batch?, channels, height, width]. An average of integers rounds towards zero. */
export function avgPool2d(input: Tensor, kernelSize: PerAxis, options?: AvgPoolOptions): Tensor {
  checkArity('avgPool2d', arguments, 3);
  const op = 'avgPool2d';
  const checked = checkOptions(op, options, ['stride', 'padding', 'ceilMode', 'countIncludePad']);
  const { countIncludePad = true } = checked;
  const kind = checkFlag(op, 'countIncludePad', countIncludePad) ? 'averageWithPadding' : 'average';
  return pool(op, kind, input, kernelSize, checked);
}

/** Averages down, or repeats up, to `outputSize`. A size of `null` or `undefined` keeps the input's. */
export function adaptiveAvgPool2d(input: Tensor, outputSize: number | readonly (number | null | undefined)[]): Tensor {
  checkArity('adaptiveAvgPool2d', arguments, 2);
  const op = 'adaptiveAvgPool2d';
  return withBatch(op, input, 2, (batched) => {
    const asked = Array.isArray(outputSize) ? [...(outputSize as readonly (number | null)[])] : undefined;
    if (asked !== undefined && asked.length !== 2)
      throw new RangeError(`${op}: outputSize is [${asked.join(', ')}], for 2 axes`);
    const lengths = checkPerAxis(op, 'outputSize', asked?.map((size) => size ?? 0) ?? (outputSize as number), 2, 0);
    const args = asked?.map((size, axis) => (typeof size === 'number' ? lengths[axis] : -1)) ?? lengths;
    return applyRule(pools.adaptivePoolRule, [batched], undefined, args);
  });
}
