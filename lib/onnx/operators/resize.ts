// What PyTorch's `interpolate` can do goes to it. For the rest the host works out, an axis at a time, which elements
// each result takes, and their weights.
import { range } from '../../support/collections.js';
import { isFloat } from '../../support/dtype.js';
import * as tf from '../../tensor/index.js';
import type { InterpolateOptions, Tensor } from '../../tensor/index.js';
import { castTo } from '../../tensor/promotion.js';
import type { NodeInfo } from '../node-info.js';
import { sizeListener } from '../size-terms.js';
import { checkLength, numbers, operator, optional, rankOf, tensor } from './operator.js';
import type { OperatorTable } from './operator.js';
import { boundsOf } from './reductions.js';
import { axesOf } from './shape-rules.js';
import type { Shape } from './shape-rules.js';

interface Axis {
  readonly dim: number;
  readonly size: number;
  readonly length: number;
  readonly scale: number;
  /** Divides by the scale, such that a result that should be a whole number or a half is one. */
  readonly unscale: (distance: number) => number;
  /** The part that is cropped, as fractions of the axis. */
  readonly start: number;
  readonly end: number;
}

/** Of an axis's length times the elements that each of its results takes. */
const maxSamples = 2 ** 22;
const maxTaps = 1024;

function halfPixel(at: number, { unscale }: Axis): number {
  return unscale(at + 0.5) - 0.5;
}

/** Where in the input each position of the result lies. The first is the default. */
const coordinates = {
  half_pixel: halfPixel,
  half_pixel_symmetric: (at, axis) => halfPixel(at, axis) + (axis.size - axis.unscale(axis.length)) / 2,
  pytorch_half_pixel: (at, axis) => (axis.length > 1 ? halfPixel(at, axis) : 0),
  align_corners: (at, { size, length }) => (length > 1 ? (at * (size - 1)) / (length - 1) : 0),
  asymmetric: (at, { unscale }) => unscale(at),
  tf_half_pixel_for_nn: (at, { unscale }) => unscale(at + 0.5),
  tf_crop_and_resize: (at, { size, length, start, end }) =>
    // The region is in float32, and has no more digits than that.
    Math.fround(start * (size - 1) + (end - start) * (size - 1) * (length > 1 ? at / (length - 1) : 0.5)),
} satisfies Record<string, (at: number, axis: Axis) => number>;

const roundings = {
  round_prefer_floor: (at) => Math.ceil(at - 0.5),
  round_prefer_ceil: Math.round,
  floor: Math.floor,
  ceil: Math.ceil,
} satisfies Record<string, (at: number) => number>;

function keysOf<Key extends string>(table: Record<Key, unknown>): Key[] {
  return Object.keys(table) as Key[];
}

function settingsOf(node: NodeInfo) {
  return {
    mode: node.choice('mode', ['nearest', 'linear', 'cubic']),
    coordinates: node.choice('coordinate_transformation_mode', keysOf(coordinates)),
    rounding: node.choice('nearest_mode', keysOf(roundings)),
    policy: node.choice('keep_aspect_ratio_policy', ['stretch', 'not_larger', 'not_smaller']),
    steepness: node.float('cubic_coeff_a', -0.75),
    excludesOutside: node.flag('exclude_outside'),
    outside: node.float('extrapolation_value', 0),
    antialias: node.flag('antialias'),
    axes: node.ints('axes'),
  };
}

type Settings = ReturnType<typeof settingsOf>;

function axesFor(shape: Shape, settings: Settings, region: Shape, scales: Shape, sizes: Shape): Axis[] {
  const dims = axesOf(settings.axes ?? range(shape.length), shape.length);
  if ((scales.length === 0) === (sizes.length === 0)) throw new TypeError('it takes either scales or sizes');
  const hasSizes = sizes.length > 0;
  checkLength(hasSizes ? 'sizes' : 'scales', hasSizes ? sizes : scales, dims.length);
  const ratios = hasSizes ? dims.map((dim, at) => (sizes[at] === shape[dim] ? 1 : sizes[at] / shape[dim])) : scales;
  if (!ratios.every((ratio) => ratio > 0 && ratio < Infinity))
    throw new RangeError(`cannot scale [${shape.join(', ')}] by [${ratios.join(', ')}]`);
  const crop = settings.coordinates === 'tf_crop_and_resize' ? checkLength('roi', region, 2 * dims.length) : [];
  const shared =
    hasSizes && settings.policy !== 'stretch' && Math[settings.policy === 'not_larger' ? 'min' : 'max'](...ratios);
  return dims.map((dim, at) => {
    const [size, scale, start = 0, end = 1] = [
      shape[dim],
      shared || ratios[at],
      crop.at(at),
      crop.at(dims.length + at),
    ];
    // A scale is a float32, and so is its product with the size.
    const length = shared ? Math.round(size * scale) : hasSizes ? sizes[at] : Math.floor(Math.fround(size * scale));
    // Sizes give an exact fraction, where their quotient has been rounded.
    const by = shared ? ratios.indexOf(shared) : at;
    const unscale = (distance: number): number => {
      if (hasSizes && sizes[by] > 0) return (distance * shape[dims[by]]) / sizes[by];
      return settings.mode === 'nearest' ? Math.fround(distance / scale) : distance / scale;
    };
    return { dim, size, length, scale, unscale, start, end };
  });
}

function isUnchanged({ scale, start, end }: Axis): boolean {
  return scale === 1 && start === 0 && end === 1;
}

/** PyTorch multiplies by a rounded step, and so may fall just short of a pixel's edge. */
function isNearestAsInPyTorch({ size, length, unscale }: Axis): boolean {
  const step = Math.fround(size / length);
  for (let at = 0; at < length; at++) if (Math.floor(Math.fround(at * step)) !== Math.floor(unscale(at))) return false;
  return true;
}

/** For the last two axes of an image, in the forms that PyTorch exports. */
function interpolationFor(input: Tensor, axes: readonly Axis[], settings: Settings): InterpolateOptions | undefined {
  const pixels = [2, 3].flatMap((dim) => axes.filter((axis) => axis.dim === dim));
  const isImage = rankOf(input) === 4 && isFloat(input.dtype) && pixels.length === 2;
  if (!isImage || settings.antialias || !axes.every((axis) => axis.dim >= 2 || isUnchanged(axis))) return undefined;
  if (!pixels.every(({ size, length, scale }) => length > 1 && length / size === scale)) return undefined;
  const size = pixels.map(({ length }) => length);
  if (settings.mode === 'nearest') {
    const isFloored = settings.coordinates === 'asymmetric' && settings.rounding === 'floor';
    return isFloored && size.every((length) => length <= maxSamples) && pixels.every(isNearestAsInPyTorch)
      ? { size }
      : undefined;
  }
  const alignCorners = settings.coordinates === 'align_corners';
  if (!alignCorners && !['half_pixel', 'pytorch_half_pixel'].includes(settings.coordinates)) return undefined;
  if (settings.mode === 'linear') return { size, mode: 'bilinear', alignCorners };
  return settings.steepness === -0.75 && !settings.excludesOutside
    ? { size, mode: 'bicubic', alignCorners }
    : undefined;
}

/** The triangle, or Keys's cubic. */
function weightAt(distance: number, { mode, steepness }: Settings): number {
  if (mode === 'linear') return Math.max(1 - distance, 0);
  if (distance <= 1) return ((steepness + 2) * distance - steepness - 3) * distance ** 2 + 1;
  return distance < 2 ? steepness * (distance - 1) * (distance - 2) ** 2 : 0;
}

function resizeAxis(input: Tensor, axis: Axis, settings: Settings): Tensor {
  const { dim, size, length, scale } = axis;
  const { dtype, device } = input;
  const squeeze = settings.antialias ? Math.min(scale, 1) : 1;
  const radius = settings.mode === 'nearest' ? 0.5 : Math.ceil((settings.mode === 'linear' ? 1 : 2) / squeeze);
  if (2 * radius > maxTaps || 2 * radius * length > maxSamples)
    throw new RangeError(
      `${length} results of ${2 * radius} elements each are over the limit of ${maxSamples} in all, or ${maxTaps} each`,
    );

  const centres = range(length).map((at) => coordinates[settings.coordinates](at, axis));
  const shape = input.shape.map((_, other) => (other === dim ? length : 1));
  const take = (positions: readonly number[]): Tensor =>
    input.indexSelect(
      dim,
      tf.tensor(
        Int32Array.from(positions, (at) => Math.min(Math.max(at, 0), size - 1)),
        { device },
      ),
    );
  let result: Tensor;
  if (settings.mode === 'nearest') {
    result = take(centres.map((centre) => roundings[settings.rounding](centre)));
  } else {
    const taps = range(2 * radius, 1 - radius).map((offset) => centres.map((centre) => Math.floor(centre) + offset));
    const weights = taps.map((positions) =>
      positions.map((position, at) =>
        settings.excludesOutside && (position < 0 || position >= size)
          ? 0
          : weightAt(Math.abs(position - centres[at]) * squeeze, settings),
      ),
    );
    const totals = centres.map((_, at) => weights.reduce((sum, each) => sum + each[at], 0));
    result = taps
      .map((positions, tap) =>
        take(positions).mul(
          tf.tensor(
            weights[tap].map((weight, at) => weight / totals[at]),
            { shape, dtype, device },
          ),
        ),
      )
      .reduce((sum, term) => sum.add(term));
  }
  if (settings.coordinates !== 'tf_crop_and_resize') return result;
  const isOutside = tf.tensor(
    centres.map((centre) => centre < 0 || centre > size - 1),
    { shape, dtype: 'bool', device },
  );
  return result.maskedFill(isOutside, settings.outside);
}

function resize(input: Tensor, settings: Settings, axes: readonly Axis[]): Tensor {
  const options = interpolationFor(input, axes, settings);
  if (options !== undefined) {
    const listener = sizeListener();
    listener?.offer(axes.map(({ dim, scale }) => ['floorDiv', ['mul', listener.sizeOf(input, dim), scale], 1]));
    return input.interpolate(options);
  }
  const { dtype } = input;
  const blended = isFloat(dtype) ? dtype : 'float64';
  const result = axes
    .filter((axis) => !isUnchanged(axis))
    .reduce(
      (resized, axis) => resizeAxis(resized, axis, settings),
      castTo(input, settings.mode === 'nearest' ? dtype : blended),
    );
  if (result.dtype === dtype) return result;
  const [min, max] = boundsOf(dtype);
  return result.round().clamp({ min, max }).to(dtype);
}

export const resizeOperators: OperatorTable = {
  Resize: operator(
    [tensor, optional(numbers), optional(numbers), optional(numbers)],
    (node) => {
      const settings = settingsOf(node);
      return (input, region = [], scales = [], sizes = []) =>
        resize(input, settings, axesFor(input.type.shape, settings, region, scales, sizes));
    },
    { since: 11 },
  ),
};
