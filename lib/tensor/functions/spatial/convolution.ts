import * as plain from '../../../ops/convolution.js';
import * as transposed from '../../../ops/transposed-convolution.js';
import { reachOf } from '../../../ops/window.js';
import { apply, applyRule, checkTensor } from '../../apply.js';
import { checkArity, checkChoice, checkInteger, checkOptions } from '../../arguments.js';
import { shapeOf } from '../../dimensions.js';
import type { Tensor } from '../../tensor.js';
import { checkPerAxis, withBatch } from './axes.js';
import type { PerAxis } from './axes.js';

export interface ConvOptions {
  stride?: PerAxis;
  /** Zeros on both sides. `'same'` keeps the input's size, and `'valid'` is 0. */
  padding?: PerAxis | 'same' | 'valid';
  dilation?: PerAxis;
  groups?: number;
}

export interface ConvTransposeOptions extends ConvOptions {
  /** Taken off both sides of the result. */
  padding?: PerAxis;
  /** Added to the far side of the result. */
  outputPadding?: PerAxis;
}

function shapeOfWeight(op: string, weight: Tensor, axes: number, groups: number): readonly number[] {
  const shape = shapeOf(op, weight);
  plain.checkWeight(op, shape, axes, checkInteger(op, 'groups', groups));
  return shape;
}

function operandsOf(op: string, input: Tensor, weight: Tensor, bias: Tensor | undefined): Tensor[] {
  return bias === undefined ? [input, weight] : [input, weight, checkTensor(op, bias)];
}

/** A convolution over one axis is one over an image with a single row. */
function convolve(
  op: string,
  axes: number,
  input: Tensor,
  weight: Tensor,
  bias?: Tensor,
  options?: ConvOptions,
): Tensor {
  const {
    stride = 1,
    padding = 0,
    dilation = 1,
    groups = 1,
  } = checkOptions(op, options, ['stride', 'padding', 'dilation', 'groups']);
  const taps = shapeOfWeight(op, weight, axes, groups).slice(2);
  const asPair = (sizes: number[], forRow: number): number[] => (axes === 1 ? [forRow, ...sizes] : sizes);
  const named = typeof padding === 'string' ? checkChoice(op, 'padding', padding, ['same', 'valid']) : undefined;
  const before = asPair(checkPerAxis(op, 'padding', typeof padding === 'string' ? 0 : padding, axes, 0), 0);
  const attrs = {
    taps: asPair(taps, 1),
    stride: asPair(checkPerAxis(op, 'stride', stride, axes, 1), 1),
    padding: before,
    paddingAfter: [...before],
    dilation: asPair(checkPerAxis(op, 'dilation', dilation, axes, 1), 1),
    groups,
  };
  plain.checkTaps(op, attrs.taps);
  for (let axis = 0; named === 'same' && axis < 2; axis++) {
    if (attrs.stride[axis] !== 1) throw new RangeError(`${op}: padding "same" takes no stride`);
    const half = (reachOf(attrs, axis) - 1) / 2;
    checkPerAxis(op, 'padding', Math.ceil(half), 1, 0);
    [attrs.padding[axis], attrs.paddingAfter[axis]] = [Math.floor(half), Math.ceil(half)];
  }

  return withBatch(op, input, axes, (batched) => {
    const operands = operandsOf(op, axes === 1 ? batched.unsqueeze(2) : batched, weight, bias);
    const result = applyRule(plain.convolutionRule, operands, attrs, [], op);
    return axes === 1 ? result.squeeze(2) : result;
  });
}

/** `input` is [batch?, channels, length], and `weight` [outputs, channels / groups, kernel]. */
export function conv1d(input: Tensor, weight: Tensor, bias?: Tensor, options?: ConvOptions): Tensor {
  checkArity('conv1d', arguments, 4);
  return convolve('conv1d', 1, input, weight, bias, options);
}

/** `input` is [batch?, channels, height, width], and `weight` [outputs, channels / groups, height, width]. */
export function conv2d(input: Tensor, weight: Tensor, bias?: Tensor, options?: ConvOptions): Tensor {
  checkArity('conv2d', arguments, 4);
  return convolve('conv2d', 2, input, weight, bias, options);
}

/** `input` is [batch?, channels, height, width], and `weight` [channels, outputs / groups, height, width]. */
export function convTranspose2d(input: Tensor, weight: Tensor, bias?: Tensor, options?: ConvTransposeOptions): Tensor {
  checkArity('convTranspose2d', arguments, 4);
  const op = 'convTranspose2d';
  const {
    stride = 1,
    padding = 0,
    outputPadding = 0,
    groups = 1,
    dilation = 1,
  } = checkOptions(op, options, ['stride', 'padding', 'outputPadding', 'groups', 'dilation']);
  const taps = shapeOfWeight(op, weight, 2, groups).slice(2);
  const attrs = {
    taps,
    stride: checkPerAxis(op, 'stride', stride, 2, 1),
    padding: checkPerAxis(op, 'padding', padding, 2, 0),
    outputPadding: checkPerAxis(op, 'outputPadding', outputPadding, 2, 0),
    dilation: checkPerAxis(op, 'dilation', dilation, 2, 1),
    groups,
  };
  transposed.checkTransposedWindow(weight.type, attrs);

  return withBatch(op, input, 2, (batched) => {
    const operands = operandsOf(op, batched, weight, bias);
    transposed.checkTransposedOperands(
      operands.map(({ type }) => type),
      attrs,
    );
    return apply(transposed.convTranspose2d, operands, attrs);
  });
}
