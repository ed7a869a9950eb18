// From a convolution's options to the window that its op takes.
import { checkTaps } from '../../../ops/convolution.js';
import type { PaddedWindow } from '../../../ops/convolution.js';
import { reachOf } from '../../../ops/window.js';
import { checkChoice } from '../../arguments.js';
import { checkPerAxis } from './axes.js';
import type { PerAxis } from './axes.js';

export interface WindowOptions {
  stride?: PerAxis;
  padding?: PerAxis | 'same' | 'valid';
  dilation?: PerAxis;
}

/** With a number for each of the op's own axes. */
export function windowOf(op: string, taps: readonly number[], options: WindowOptions): PaddedWindow {
  const { stride = 1, padding = 0, dilation = 1 } = options;
  const axes = taps.length;
  const named = typeof padding === 'string' ? checkChoice(op, 'padding', padding, ['same', 'valid']) : undefined;
  const before = checkPerAxis(op, 'padding', typeof padding === 'string' ? 0 : padding, axes, 0);
  const window = {
    taps,
    stride: checkPerAxis(op, 'stride', stride, axes, 1),
    padding: before,
    paddingAfter: [...before],
    dilation: checkPerAxis(op, 'dilation', dilation, axes, 1),
  };
  for (let axis = 0; named === 'same' && axis < axes; axis++) {
    if (window.stride[axis] !== 1) throw new RangeError(`${op}: padding "same" takes no stride`);
    const half = (reachOf(window, axis) - 1) / 2;
    checkPerAxis(op, 'padding', Math.ceil(half), 1, 0);
    [window.padding[axis], window.paddingAfter[axis]] = [Math.floor(half), Math.ceil(half)];
  }
  return window;
}

/** The numbers of the last two axes. A single axis is an image with one row, which has `forRow`. */
export function asPair(sizes: readonly number[], forRow: number): readonly number[] {
  return sizes.length === 2 ? sizes : [forRow, ...sizes].slice(-2);
}

export function imageWindowOf(op: string, window: PaddedWindow): PaddedWindow {
  const taps = asPair(window.taps, 1);
  checkTaps(op, taps);
  return {
    taps,
    stride: asPair(window.stride, 1),
    padding: asPair(window.padding, 0),
    paddingAfter: asPair(window.paddingAfter, 0),
    dilation: asPair(window.dilation, 1),
  };
}
