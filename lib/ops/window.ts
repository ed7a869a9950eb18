// What convolutions and pools share: a window that slides over the two axes of an image.
import type { Shape } from '../ir/shape.js';
import { plus } from '../ir/size.js';

/** Of a stride, padding, dilation or axis. native/prebuilt/window.h has the same limit. */
export const maxWindowSize = 2 ** 30;

/** Of the positions in a convolution's kernel. native/prebuilt/convolution.h has the same limit. */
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
