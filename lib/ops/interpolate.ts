// Which resizing op `interpolate` comes to, and with what lengths and factors.
import { floorDiv } from '../ir/derived.js';
import { formatShape, hintsOf } from '../ir/shape.js';
import { is, sizeRule } from '../ir/signature.js';
import { times } from '../ir/size.js';
import type { Size } from '../ir/size.js';
import { hintOf } from '../ir/symbols.js';
import { isFloat } from '../support/dtype.js';
import { averageAreas } from './pooling.js';
import { filteredResize, maxShrink, nearestResize } from './resize.js';
import { checkHasPixels, checkLengths } from './window.js';

const op = 'interpolate';

export const resizeModes = ['nearest', 'nearest-exact', 'linear', 'bilinear', 'trilinear', 'bicubic', 'area'] as const;

export type ResizeMode = (typeof resizeModes)[number];

/** The number of axes that each filter takes. */
const filterAxes: Partial<Record<ResizeMode, number>> = { linear: 1, bilinear: 2, trilinear: 3, bicubic: 2 };

interface InterpolateAttrs {
  readonly mode: ResizeMode;
  /** The arguments are scale factors, and not lengths. */
  readonly scales: boolean;
  readonly alignCorners: boolean;
  readonly antialias: boolean;
}

/** `aligns`: `alignCorners` was given at all. */
export function checkMode(shape: readonly number[], mode: ResizeMode, aligns: boolean, antialias: boolean): void {
  const [given, axes] = [shape.length - 2, filterAxes[mode]];
  if (given < 1 || given > 3 || (axes !== undefined && axes !== given)) {
    const rank = axes === undefined ? '3 to 5' : axes + 2;
    throw new RangeError(`${op}: mode "${mode}" takes ${rank} dimensions, not ${formatShape(shape)}`);
  }
  if (aligns && axes === undefined) throw new TypeError(`${op}: mode "${mode}" takes no alignCorners`);
  if (antialias && axes !== 2) throw new TypeError(`${op}: mode "${mode}" takes no antialias`);
}

/** A multiple of the denominators of usual factors. */
const fraction = 720_720 * 64;

function scaled(length: Size, factor: number): Size {
  if (typeof length === 'number') return Math.floor(length * factor) + 0;
  return floorDiv(times(length, Math.round(factor * fraction)), fraction);
}

/** Arguments: a length or a scale factor for each axis after the channels. */
export const interpolateRule = sizeRule<InterpolateAttrs>(
  op,
  {
    operands: 't',
    attrs: { mode: is.oneOf(resizeModes), scales: is.flag, alignCorners: is.flag, antialias: is.flag },
    sizes: Number.isFinite,
    check([{ shape }], { mode, scales, alignCorners, antialias }, args) {
      checkMode(shape, mode, alignCorners, antialias);
      if (args.length !== shape.length - 2 || !(scales || args.every(Number.isInteger)))
        throw new RangeError(`${op}: cannot resize ${formatShape(shape)} to ${formatShape(args)}`);
    },
  },
  (operands, [input], { mode, scales, alignCorners, antialias }, args) => {
    const sizes = scales ? args.map((factor, axis) => scaled(input.shape[2 + axis], hintOf(factor))) : args;
    if (mode === 'area') return averageAreas(op, operands, input, sizes);

    const [{ dtype }, axes] = [input, filterAxes[mode]];
    const [shape, lengths] = [hintsOf(input.shape), hintsOf(sizes)];
    const from = shape.slice(2);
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
    // A factor is 0 where the sizes decide it.
    const all = [...operands, ...args.map((factor, axis) => (!scales || ignoresFactor(axis) ? 0 : hintOf(factor)))];
    if (axes === undefined)
      return { op: nearestResize, operands: all, attrs: { exact: mode === 'nearest-exact' }, sizes };
    if (antialias && from.some((length, axis) => length / lengths[axis] > maxShrink)) {
      throw new RangeError(
        `${op}: antialias shrinks at most ${maxShrink} times, not ${formatShape(from)} to ${formatShape(lengths)}`,
      );
    }
    return { op: filteredResize, operands: all, attrs: { cubic: mode === 'bicubic', alignCorners, antialias }, sizes };
  },
);
