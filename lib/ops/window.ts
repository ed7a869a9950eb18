// What convolutions and pools share: a window that slides over the two axes of an image.
import { formatShape } from '../ir/shape.js';
import type { Shape, TensorType } from '../ir/shape.js';
import { is } from '../ir/signature.js';
import type { Test } from '../ir/signature.js';
import { plus } from '../ir/size.js';

/** Of a stride, padding, dilation or axis. */
export const maxWindowSize = 2 ** 30;

/** Of the positions in a convolution's kernel. The pixels under them fit a thread's scratch memory. */
export const maxTaps = 2 ** 16;

/** Each has a number for each axis. Tap `t` of output `o` reads position `o * stride + t * dilation - padding`. */
export interface Window {
  readonly taps: readonly number[];
  readonly stride: readonly number[];
  /** Before the first element. What comes after the last follows from the result's size. */
  readonly padding: readonly number[];
  readonly dilation: readonly number[];
}

/** As the kernels take it. */
export function windowSizes({ taps, stride, padding, dilation }: Window): number[] {
  return [...taps, ...stride, ...padding, ...dilation];
}

/** From the first tap to the last. */
export function reachOf({ taps, dilation }: Window, axis: number): number {
  return (taps[axis] - 1) * dilation[axis] + 1;
}

/**
 * The lengths of a result's axes. With a stride they need a division, so they come as the op's sizes. Without one they
 * follow from the input's, and so are no symbols of their own. `after` is the padding after the last element.
 */
export function slidLengths(window: Window, input: Shape, sizes: Shape, after = window.padding): Shape {
  return input.map((length, axis) =>
    window.stride[axis] === 1
      ? plus(length, window.padding[axis] + after[axis] - reachOf(window, axis) + 1)
      : sizes[axis],
  );
}

/** Only the batch may be empty. */
export function checkHasPixels(op: string, shape: readonly number[]): void {
  if (shape.includes(0, 1)) throw new RangeError(`${op}: only the batch may be empty in ${formatShape(shape)}`);
}

export function checkLengths(op: string, shape: readonly number[], lengths: readonly number[], lowest = 1): void {
  if (lengths.some((length) => !(length >= lowest))) {
    throw new RangeError(`${op}: an input of ${formatShape(shape)} gives a result of size ${formatShape(lengths)}`);
  }
  let longest = 0;
  for (let dim = 2; dim < shape.length; dim++) longest = Math.max(longest, shape[dim]);
  for (const length of lengths) longest = Math.max(longest, length);
  if (longest > maxWindowSize)
    throw new RangeError(`${op}: an axis of ${longest} is over the limit of ${maxWindowSize}`);
}

export function checkIsImage(op: string, { shape }: TensorType): void {
  if (shape.length !== 4) throw new RangeError(`${op}: the input must have 4 dimensions, not ${formatShape(shape)}`);
}

export const perAxis = (lowest: number): Test => is.listOf(is.between(lowest, maxWindowSize), 2);

export const windowAttrs = { taps: perAxis(1), stride: perAxis(1), padding: perAxis(0), dilation: perAxis(1) };
