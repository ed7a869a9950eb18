import { formatShape } from '../../../ir/shape.js';
import { filteredResize, maxShrink, nearestResize } from '../../../ops/resize.js';
import { isFloat } from '../../../support/dtype.js';
import { apply } from '../../apply.js';
import { checkArity, checkChoice, checkFlag, checkNumber, checkOptions } from '../../arguments.js';
import { shapeOf } from '../../dimensions.js';
import type { Tensor } from '../../tensor.js';
import { averageAreas } from './areas.js';
import { checkHasPixels, checkLengths, checkPerAxis } from './axes.js';
import type { PerAxis } from './axes.js';

const op = 'interpolate';

const modes = ['nearest', 'nearest-exact', 'linear', 'bilinear', 'trilinear', 'bicubic', 'area'] as const;

/** The number of axes that each filter takes. */
const filterAxes: Partial<Record<(typeof modes)[number], number>> = {
  linear: 1,
  bilinear: 2,
  trilinear: 3,
  bicubic: 2,
};

export interface InterpolateOptions {
  /** The result's size after the channels. Give this or `scaleFactor`. */
  size?: PerAxis;
  scaleFactor?: PerAxis;
  /** By default `'nearest'`. */
  mode?: (typeof modes)[number];
  /** For the linear and cubic modes: lines up the centres of the corner pixels, not their edges. */
  alignCorners?: boolean;
  /** For `'bilinear'` and `'bicubic'`: widens the filter when shrinking, as image libraries do. */
  antialias?: boolean;
}

/** A factor is 0 where the sizes decide it. */
function targetOf(
  from: readonly number[],
  size?: PerAxis,
  scaleFactor?: PerAxis,
): { lengths: number[]; factors: number[] } {
  const asked = size ?? scaleFactor;
  if (asked === undefined || (size !== undefined && scaleFactor !== undefined))
    throw new TypeError(`${op}: takes either size or scaleFactor`);
  const name = size === undefined ? 'scaleFactor' : 'size';
  if (Array.isArray(asked) && asked.length !== from.length)
    throw new RangeError(`${op}: ${name} has ${asked.length} numbers, for axes of ${formatShape(from)}`);
  if (size !== undefined) return { lengths: checkPerAxis(op, name, size, from.length, 0), factors: from.map(() => 0) };
  const factors = from.map((_, axis) =>
    checkNumber(op, name, Array.isArray(asked) ? (asked[axis] as number) : (asked as number)),
  );
  return { lengths: from.map((length, axis) => Math.floor(length * factors[axis]) + 0), factors };
}

/** Resizes the 1 to 3 axes of `input` that come after the batch and the channels. */
export function interpolate(input: Tensor, options?: InterpolateOptions): Tensor {
  checkArity('interpolate', arguments, 2);
  const {
    size,
    scaleFactor,
    mode = 'nearest',
    alignCorners,
    antialias = false,
  } = checkOptions(op, options, ['size', 'scaleFactor', 'mode', 'alignCorners', 'antialias']);
  const shape = shapeOf(op, input);
  const from = shape.slice(2);
  const axes = filterAxes[checkChoice(op, 'mode', mode, modes)];
  if (from.length < 1 || from.length > 3 || (axes !== undefined && axes !== from.length)) {
    const rank = axes === undefined ? '3 to 5' : axes + 2;
    throw new RangeError(`${op}: mode "${mode}" takes ${rank} dimensions, not ${formatShape(shape)}`);
  }
  if (alignCorners !== undefined && axes === undefined)
    throw new TypeError(`${op}: mode "${mode}" takes no alignCorners`);
  if (checkFlag(op, 'antialias', antialias) && axes !== 2)
    throw new TypeError(`${op}: mode "${mode}" takes no antialias`);
  const { lengths, factors } = targetOf(from, size, scaleFactor);
  if (mode === 'area') return averageAreas(op, input, lengths);

  const { dtype } = input;
  if (!isFloat(dtype) && !(dtype === 'uint8' && (axes === undefined || axes === 2)))
    throw new TypeError(`${op}: mode "${mode}" does not take ${dtype} tensors`);
  checkHasPixels(op, shape);
  checkLengths(op, shape, lengths);
  // PyTorch ignores the factor of an axis that keeps its length, but not in all modes.
  const ignoresFactor = (axis: number): boolean => {
    if (mode === 'nearest')
      return from.length === 2 && (lengths[axis] === from[axis] || lengths[axis] === 2 * from[axis]);
    if (mode === 'nearest-exact' || (mode === 'bicubic' && !antialias && dtype !== 'uint8')) return false;
    return lengths[axis] === from[axis];
  };
  const operands = [input, ...factors.map((factor, axis) => (ignoresFactor(axis) ? 0 : factor))];
  if (axes === undefined) return apply(nearestResize, operands, { exact: mode === 'nearest-exact' }, lengths);
  if (antialias && from.some((length, axis) => length / lengths[axis] > maxShrink)) {
    throw new RangeError(
      `${op}: antialias shrinks at most ${maxShrink} times, not ${formatShape(from)} to ${formatShape(lengths)}`,
    );
  }
  const aligned = alignCorners !== undefined && checkFlag(op, 'alignCorners', alignCorners);
  return apply(filteredResize, operands, { cubic: mode === 'bicubic', alignCorners: aligned, antialias }, lengths);
}
