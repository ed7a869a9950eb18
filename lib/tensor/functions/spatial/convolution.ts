import { formatShape, formatType } from '../../../ir/shape.js';
import * as plain from '../../../ops/convolution.js';
import * as transposed from '../../../ops/transposed-convolution.js';
import { maxTaps, maxWindowSize, reachOf } from '../../../ops/window.js';
import { isHalf } from '../../../support/dtype.js';
import { apply, checkFits, checkTensor } from '../../apply.js';
import { checkArity, checkChoice, checkInteger, checkOptions } from '../../arguments.js';
import { shapeOf } from '../../dimensions.js';
import type { Tensor } from '../../tensor.js';
import { checkHasPixels, checkLengths, checkPerAxis, withBatch } from './axes.js';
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

function checkWeight(op: string, weight: Tensor, axes: number, groups: number): readonly number[] {
  const shape = shapeOf(op, weight);
  if (checkInteger(op, 'groups', groups) < 1) throw new RangeError(`${op}: groups must be positive, not ${groups}`);
  if (shape.length !== axes + 2)
    throw new RangeError(`${op}: the weight must have ${axes + 2} dimensions, not ${formatShape(shape)}`);
  if (shape[0] === 0 || shape.includes(0, 2)) throw new RangeError(`${op}: the weight ${formatShape(shape)} is empty`);
  if (shape[0] % groups !== 0)
    throw new RangeError(`${op}: a weight of ${formatShape(shape)} does not form ${groups} groups`);
  return shape;
}

function checkTaps(op: string, [down, across]: readonly number[]): void {
  if (down * across > maxTaps)
    throw new RangeError(`${op}: a kernel of ${down * across} positions is over the limit of ${maxTaps}`);
}

function checkOperands(
  op: string,
  input: Tensor,
  weight: Tensor,
  bias: Tensor | undefined,
  channels: number,
  outputs: number,
): void {
  const { shape, dtype } = input.type;
  for (const { type } of bias === undefined ? [weight] : [weight, checkTensor(op, bias)]) {
    if (dtype === 'bool' || (type.dtype !== dtype && !(dtype === 'float32' && isHalf(type.dtype))))
      throw new TypeError(`${op}: cannot convolve ${formatType(input.type)} with ${formatType(type)}`);
  }
  if (shape[1] !== channels) {
    throw new RangeError(
      `${op}: a weight of ${formatShape(weight.type.shape)} takes ${channels} channels, and the input has ${shape[1]}`,
    );
  }
  if (bias !== undefined && (bias.type.shape.length !== 1 || bias.type.shape[0] !== outputs))
    throw new RangeError(`${op}: the bias is ${formatShape(bias.type.shape)}, not [${outputs}]`);
  if (shape[0] !== 0 && channels !== 0) checkHasPixels(op, shape);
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
  const [outputs, groupChannels, ...taps] = checkWeight(op, weight, axes, groups);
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
  checkTaps(op, attrs.taps);
  for (let axis = 0; named === 'same' && axis < 2; axis++) {
    if (attrs.stride[axis] !== 1) throw new RangeError(`${op}: padding "same" takes no stride`);
    const half = (reachOf(attrs, axis) - 1) / 2;
    checkPerAxis(op, 'padding', Math.ceil(half), 1, 0);
    [attrs.padding[axis], attrs.paddingAfter[axis]] = [Math.floor(half), Math.ceil(half)];
  }

  return withBatch(op, input, axes, (batched) => {
    checkOperands(op, batched, weight, bias, groupChannels * groups, outputs);
    const { shape } = batched.type;
    const lengths = asPair(shape.slice(2), 1).map((length, axis) => {
      const room = length + attrs.padding[axis] + attrs.paddingAfter[axis] - reachOf(attrs, axis);
      return Math.floor(room / attrs.stride[axis]) + 1;
    });
    checkLengths(op, shape, lengths.slice(-axes));
    const operands = axes === 1 ? [batched.unsqueeze(2), weight] : [batched, weight];
    const result = apply(plain.conv2d, bias === undefined ? operands : [...operands, bias], attrs, lengths);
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
  const [channels, groupOutputs, ...taps] = checkWeight(op, weight, 2, groups);
  if (groupOutputs === 0) throw new RangeError(`${op}: the weight ${formatShape(weight.type.shape)} is empty`);
  const attrs = {
    taps,
    stride: checkPerAxis(op, 'stride', stride, 2, 1),
    padding: checkPerAxis(op, 'padding', padding, 2, 0),
    outputPadding: checkPerAxis(op, 'outputPadding', outputPadding, 2, 0),
    dilation: checkPerAxis(op, 'dilation', dilation, 2, 1),
    groups,
  };
  attrs.outputPadding.forEach((extra, axis) => {
    if (extra >= Math.max(attrs.stride[axis], attrs.dilation[axis]))
      throw new RangeError(`${op}: an outputPadding of ${extra} is not less than the stride or the dilation`);
    if (reachOf(attrs, axis) > maxWindowSize)
      throw new RangeError(`${op}: a dilated kernel of ${reachOf(attrs, axis)} is over the limit of ${maxWindowSize}`);
  });
  const phaseTaps = taps.map((_, axis) => transposed.phaseTaps(attrs, axis));
  checkTaps(op, phaseTaps);
  checkFits(op, { shape: [channels, groupOutputs, ...attrs.stride, ...phaseTaps], dtype: weight.dtype });

  return withBatch(op, input, 2, (batched) => {
    checkOperands(op, batched, weight, bias, channels, groupOutputs * groups);
    const { shape } = batched.type;
    const lengths = attrs.stride.map((step, axis) => (shape[2 + axis] - 1) * step + transposed.overhangOf(attrs, axis));
    checkLengths(op, shape, lengths);
    return apply(transposed.convTranspose2d, bias === undefined ? [batched, weight] : [batched, weight, bias], attrs);
  });
}
