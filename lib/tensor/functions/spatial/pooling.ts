import { checkFloat } from '../../../ops/composite.js';
import * as pools from '../../../ops/pooling.js';
import { checkHasPixels } from '../../../ops/window.js';
import { widened } from '../../../support/dtype.js';
import { applyRule, calledAs } from '../../apply.js';
import { checkArity, checkFlag, checkOptions } from '../../arguments.js';
import { castTo } from '../../promotion.js';
import type { Tensor } from '../../tensor.js';
import { checkPerAxis, unflattenLike, withBatch } from './axes.js';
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

type PoolRequest = pools.PoolAttrs & { readonly ceilMode: boolean };

/** `down` and `across` say which of the request's axes each axis of the images is. One that is none stays as it is. */
function poolImages(
  op: string,
  images: Tensor,
  attrs: PoolRequest,
  [down, across]: readonly (number | undefined)[],
): Tensor {
  const pair = (sizes: readonly number[], still: number): number[] =>
    [down, across].map((axis) => (axis === undefined ? still : sizes[axis]));
  const { taps, stride, padding, dilation } = attrs;
  const window = {
    taps: pair(taps, 1),
    stride: pair(stride, 1),
    padding: pair(padding, 0),
    dilation: pair(dilation, 1),
  };
  return calledAs({ label: op }, applyRule(pools.poolRule, [images], { ...attrs, ...window }, [], op));
}

/** A maximum or an average over a box is one over each layer, and then one across the layers. */
function poolVolumes(op: string, volumes: Tensor, attrs: PoolRequest): Tensor {
  const { shape, dtype } = volumes.type;
  if (attrs.kind !== 'max') checkFloat(op, volumes.type);
  checkHasPixels(op, shape);
  const layers = poolImages(op, castTo(volumes, widened(dtype)).flatten(1, 2), attrs, [1, 2]);
  const columns = unflattenLike(layers, 1, volumes, [1, 2]).flatten(3);
  return castTo(unflattenLike(poolImages(op, columns, attrs, [0, undefined]), 3, layers, [2, 3]), dtype);
}

function pool(
  op: string,
  axes: number,
  kind: PoolRequest['kind'],
  input: Tensor,
  kernelSize: PerAxis,
  options: MaxPoolOptions,
): Tensor {
  const { stride = [], padding = 0, dilation = 1, ceilMode = false } = options;
  const taps = checkPerAxis(op, 'kernelSize', kernelSize, axes, 1);
  const attrs = {
    kind,
    taps,
    stride: Array.isArray(stride) && stride.length === 0 ? taps : checkPerAxis(op, 'stride', stride, axes, 1),
    padding: checkPerAxis(op, 'padding', padding, axes, 0),
    dilation: checkPerAxis(op, 'dilation', dilation, axes, 1),
    ceilMode: checkFlag(op, 'ceilMode', ceilMode),
  };
  return withBatch(op, input, axes, (batched) => {
    if (axes === 1) return poolImages(op, batched.unsqueeze(2), attrs, [undefined, 0]).squeeze(2);
    return axes === 2 ? poolImages(op, batched, attrs, [0, 1]) : poolVolumes(op, batched, attrs);
  });
}

function maxPool(axes: number, input: Tensor, kernelSize: PerAxis, options: MaxPoolOptions | undefined): Tensor {
  const op = `maxPool${axes}d`;
  return pool(
    op,
    axes,
    'max',
    input,
    kernelSize,
    checkOptions(op, options, ['stride', 'padding', 'dilation', 'ceilMode']),
  );
}

function avgPool(axes: number, input: Tensor, kernelSize: PerAxis, options: AvgPoolOptions | undefined): Tensor {
  const op = `avgPool${axes}d`;
  const checked = checkOptions(op, options, ['stride', 'padding', 'ceilMode', 'countIncludePad']);
  const { countIncludePad = true } = checked;
  const kind = checkFlag(op, 'countIncludePad', countIncludePad) ? 'averageWithPadding' : 'average';
  return pool(op, axes, kind, input, kernelSize, checked);
}

/** `input` is [batch?, channels, length]. */
export function maxPool1d(input: Tensor, kernelSize: PerAxis, options?: MaxPoolOptions): Tensor {
  checkArity('maxPool1d', arguments, 3);
  return maxPool(1, input, kernelSize, options);
}

/** `input` is [batch?, channels, height, width]. */
export function maxPool2d(input: Tensor, kernelSize: PerAxis, options?: MaxPoolOptions): Tensor {
  checkArity('maxPool2d', arguments, 3);
  return maxPool(2, input, kernelSize, options);
}

/** `input` is [batch?, channels, depth, height, width]. */
export function maxPool3d(input: Tensor, kernelSize: PerAxis, options?: MaxPoolOptions): Tensor {
  checkArity('maxPool3d', arguments, 3);
  return maxPool(3, input, kernelSize, options);
}

/** `input` is [batch?, channels, length]. An average of integers rounds towards zero. */
export function avgPool1d(input: Tensor, kernelSize: PerAxis, options?: AvgPoolOptions): Tensor {
  checkArity('avgPool1d', arguments, 3);
  return avgPool(1, input, kernelSize, options);
}

/** `input` is [batch?, channels, height, width]. An average of integers rounds towards zero. */
export function avgPool2d(input: Tensor, kernelSize: PerAxis, options?: AvgPoolOptions): Tensor {
  checkArity('avgPool2d', arguments, 3);
  return avgPool(2, input, kernelSize, options);
}

/** `input` is [batch?, channels, depth, height, width]. It takes floats only. */
export function avgPool3d(input: Tensor, kernelSize: PerAxis, options?: AvgPoolOptions): Tensor {
  checkArity('avgPool3d', arguments, 3);
  return avgPool(3, input, kernelSize, options);
}

/** Averages the last dimension of [batch?, channels, length] down, or repeats it up, to `outputSize`. */
export function adaptiveAvgPool1d(input: Tensor, outputSize: PerAxis): Tensor {
  checkArity('adaptiveAvgPool1d', arguments, 2);
  const op = 'adaptiveAvgPool1d';
  const lengths = [1, ...checkPerAxis(op, 'outputSize', outputSize, 1, 0)];
  return withBatch(op, input, 1, (batched) =>
    applyRule(pools.adaptivePoolRule, [batched.unsqueeze(2)], undefined, lengths, op).squeeze(2),
  );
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
