import { formatShape } from '../../../ir/shape.js';
import { checkMode, interpolateRule, resizeModes } from '../../../ops/interpolate.js';
import { applyRule } from '../../apply.js';
import { checkArity, checkChoice, checkFlag, checkNumber, checkOptions } from '../../arguments.js';
import { shapeOf } from '../../dimensions.js';
import type { Tensor } from '../../tensor.js';
import { checkPerAxis } from './axes.js';
import type { PerAxis } from './axes.js';

const op = 'interpolate';

export interface InterpolateOptions {
  /** The result's size after the channels. Give this or `scaleFactor`. */
  size?: PerAxis;
  scaleFactor?: PerAxis;
  /** By default `'nearest'`. */
  mode?: 'nearest' | 'nearest-exact' | 'linear' | 'bilinear' | 'trilinear' | 'bicubic' | 'area';
  /** For the linear and cubic modes: lines up the centres of the corner pixels, not their edges. */
  alignCorners?: boolean;
  /** For `'bilinear'` and `'bicubic'`: widens the filter when shrinking, as image libraries do. */
  antialias?: boolean;
}

function argumentsOf(from: readonly number[], size?: PerAxis, scaleFactor?: PerAxis): number[] {
  const asked = size ?? scaleFactor;
  if (asked === undefined || (size !== undefined && scaleFactor !== undefined))
    throw new TypeError(`${op}: takes either size or scaleFactor`);
  const name = size === undefined ? 'scaleFactor' : 'size';
  if (Array.isArray(asked) && asked.length !== from.length)
    throw new RangeError(`${op}: ${name} has ${asked.length} numbers, for axes of ${formatShape(from)}`);
  if (size !== undefined) return checkPerAxis(op, name, size, from.length, 0);
  return from.map((_, axis) =>
    checkNumber(op, name, Array.isArray(asked) ? (asked[axis] as number) : (asked as number)),
  );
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
  checkMode(
    shape,
    checkChoice(op, 'mode', mode, resizeModes),
    alignCorners !== undefined,
    checkFlag(op, 'antialias', antialias),
  );
  const args = argumentsOf(shape.slice(2), size, scaleFactor);
  const aligned = alignCorners !== undefined && checkFlag(op, 'alignCorners', alignCorners);
  return applyRule(
    interpolateRule,
    [input],
    { mode, scales: size === undefined, alignCorners: aligned, antialias },
    args,
  );
}
