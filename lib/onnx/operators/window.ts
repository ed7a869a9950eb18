// The attributes that convolutions and pools share.
import { range, sameItems } from '../../support/collections.js';
import type { NodeInfo } from '../node-info.js';
import { checkLength } from './operator.js';
import type { Shape } from './shape-rules.js';

/** Each has a number for each axis after the channels. */
export interface Window {
  readonly taps: Shape;
  readonly stride: Shape;
  readonly dilation: Shape;
  readonly before: Shape;
  readonly after: Shape;
}

/** Of an axis that is pooled or convolved a tap at a time. */
const maxTaps = 1024;

export function tapsOf({ taps }: Window, axis: number): number[] {
  if (taps[axis] > maxTaps) throw new RangeError(`a kernel of ${taps[axis]} is over the limit of ${maxTaps}`);
  return range(taps[axis]);
}

/** From the first tap to the last. */
export function reachOf({ taps, dilation }: Pick<Window, 'taps' | 'dilation'>, axis: number): number {
  return (taps[axis] - 1) * dilation[axis] + 1;
}

export function isSymmetric({ before, after }: Window): boolean {
  return sameItems(before, after);
}

export class WindowAttributes {
  readonly autoPad: 'NOTSET' | 'VALID' | 'SAME_UPPER' | 'SAME_LOWER';
  private readonly lists: readonly (Shape | undefined)[];
  /** Most windows do not depend on the input's size. */
  private latest: Window | undefined;

  constructor(node: NodeInfo) {
    this.autoPad = node.choice('auto_pad', ['NOTSET', 'VALID', 'SAME_UPPER', 'SAME_LOWER']);
    this.lists = ['strides', 'dilations', 'pads'].map((name) => node.ints(name));
  }

  get isSame(): boolean {
    return this.autoPad.startsWith('SAME');
  }

  /** With the padding that the attributes list. */
  listed(shape: Shape, taps: Shape): Window {
    const axes = checkLength("the input's shape", shape, taps.length + 2).length - 2;
    if (this.latest !== undefined && sameItems(this.latest.taps, taps)) return this.latest;
    const ones = taps.map(() => 1);
    const [stride = ones, dilation = ones, given] = this.lists;
    const pads = this.autoPad === 'NOTSET' && given ? checkLength('pads', given, 2 * axes) : range(2 * axes).fill(0);
    const sizes = [...taps, ...checkLength('strides', stride, axes), ...checkLength('dilations', dilation, axes)];
    if (axes === 0 || sizes.some((size) => size < 1))
      throw new RangeError('the kernel, strides and dilations must be positive');
    if (pads.some((amount) => amount < 0)) throw new RangeError('pads must not be negative');
    return (this.latest = { taps, stride, dilation, before: pads.slice(0, axes), after: pads.slice(axes) });
  }

  /** With this much padding on each axis. An odd one out goes to the end under `SAME_UPPER`, and else to the start. */
  padded(window: Window, totals: Shape): Window {
    const before = totals.map((total) =>
      this.autoPad === 'SAME_UPPER' ? Math.trunc(total / 2) : total - Math.trunc(total / 2),
    );
    return { ...window, before, after: totals.map((total, axis) => total - before[axis]) };
  }

  /** For a window that slides over an input of this shape. */
  over(shape: Shape, taps: Shape): Window {
    const window = this.listed(shape, taps);
    if (!this.isSame) return window;
    const totals = window.stride.map((step, axis) => {
      const size = shape[2 + axis];
      return Math.max((Math.ceil(size / step) - 1) * step + reachOf(window, axis) - size, 0);
    });
    return this.padded(window, totals);
  }
}
