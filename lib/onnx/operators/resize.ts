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
  /** The scale is the quotient of its length and its size, and no region is cropped. */
  readonly isExact: boolean;
  /** The part that is cropped, as fractions of the axis. */
  readonly start: number;
  readonly end: number;
}

/** Of an axis's length times the elements that each of its results takes. */
const maxSamples = 2 ** 22;
const maxTaps = 1024;

/** Rounds one step of a coordinate. */
type Precision = (value: number) => number;

type Coordinate = (at: number, axis: Axis, f: Precision) => number;

const unscaled: Coordinate = (at, { scale }, f) => f(at / f(scale));

const halfPixel: Coordinate = (at, axis, f) => f(unscaled(at + 0.5, axis, f) - 0.5);

/** Where in the input each position of the result lies. The first is the default. */
const coordinates = {
  half_pixel: halfPixel,
  half_pixel_symmetric(at, { size, length, scale }, f) {
    const offset = f((size / 2) * f(1 - f(length / f(f(scale) * size))));
    return f(offset + (at + 0.5) / f(scale) - 0.5);
  },
  pytorch_half_pixel: (at, axis, f) => (axis.length > 1 ? halfPixel(at, axis, f) : 0),
  align_corners: (at, { size, length }, f) => (length > 1 ? f(f(at * (size - 1)) / (length - 1)) : 0),
  asymmetric: unscaled,
  tf_half_pixel_for_nn: (at, axis, f) => unscaled(at + 0.5, axis, f),
  tf_crop_and_resize(at, { size, length, start, end }, f) {
    if (length === 1) return f(0.5 * f(start + end) * (size - 1));
    return f(f(start * (size - 1)) + f(f(f(at * f(end - start)) * (size - 1)) / (length - 1)));
  },
} satisfies Record<string, Coordinate>;

/** In onnxruntime, what is this near to a half counts as one. */
const tieWidth = 1e-6;

const roundings = {
  round_prefer_floor: (at, width) => Math.ceil(at - 0.5 - width),
  round_prefer_ceil: (at, width) => Math.floor(at + 0.5 + width),
  floor: Math.floor,
  ceil: Math.ceil,
} satisfies Record<string, (at: number, width: number) => number>;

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
    return { dim, size, length, scale, isExact: hasSizes && !shared && crop.length === 0, start, end };
  });
}

function isUnchanged({ scale, start, end }: Axis): boolean {
  return scale === 1 && start === 0 && end === 1;
}

/**
 * On an edge, the last digit picks the pixel. Sizes give an exact fraction, which decides wherever ONNX's evaluator
 * keeps to it in float64. Elsewhere, and for a scale, which is only near what was meant, onnxruntime's float32 does.
 */
function nearestPixel(at: number, axis: Axis, settings: Settings): number {
  const [coordinate, round] = [coordinates[settings.coordinates], roundings[settings.rounding]];
  const centre = coordinate(at, axis, Number);
  const edge = Math.round(2 * centre) / 2;
  // The evaluator adds a pixel of padding, and goes astray if that rounds the coordinate on to the edge.
  const isSure =
    centre === edge ||
    Math.abs(centre - edge) > 1e-8 ||
    (round(centre, 0) === round(edge, 0) && centre + 1 !== edge + 1);
  return axis.isExact && isSure ? round(centre, 0) : round(coordinate(at, axis, Math.fround), tieWidth);
}

/** PyTorch multiplies by a rounded step, and so may fall on the other side of a pixel's edge. */
function isNearestAsInPyTorch(axis: Axis, settings: Settings): boolean {
  const step = Math.fround(axis.size / axis.length);
  for (let at = 0; at < axis.length; at++)
    if (Math.floor(Math.fround(at * step)) !== nearestPixel(at, axis, settings)) return false;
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
    return isFloored && pixels.every((axis) => axis.length <= maxSamples && isNearestAsInPyTorch(axis, settings))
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

  const centres = range(length).map((at) => coordinates[settings.coordinates](at, axis, Number));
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
    result = take(range(length).map((at) => nearestPixel(at, axis, settings)));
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
    range(length)
      .map((at) => coordinates.tf_crop_and_resize(at, axis, Math.fround))
      .map((centre) => centre < 0 || centre > size - 1),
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
