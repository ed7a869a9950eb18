import * as plain from '../../../ops/convolution.js';
import * as transposed from '../../../ops/transposed-convolution.js';
import { checkLengths, reachOf } from '../../../ops/window.js';
import { apply, applyRule, calledAs, checkTensor } from '../../apply.js';
import { checkArity, checkInteger, checkOptions } from '../../arguments.js';
import { shapeOf } from '../../dimensions.js';
import type { Tensor } from '../../tensor.js';
import { checkPerAxis, unflattenLike, withBatch } from './axes.js';
import type { PerAxis } from './axes.js';
import { asPair, imageWindowOf, windowOf } from './window.js';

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

/** With a number for each of the op's own axes. */
function attrsOf(op: string, axes: number, weight: Tensor, options: ConvOptions | undefined): plain.Conv2dAttrs {
  const checked = checkOptions(op, options, ['stride', 'padding', 'dilation', 'groups']);
  const { groups = 1 } = checked;
  return Object.assign(windowOf(op, shapeOfWeight(op, weight, axes, groups).slice(2), checked), { groups });
}

function convolveImages(op: string, operands: readonly Tensor[], asked: plain.Conv2dAttrs): Tensor {
  const attrs = Object.assign(imageWindowOf(op, asked), { groups: asked.groups });
  return applyRule(plain.convolutionRule, operands, attrs, [], op);
}

/** Each layer of the result is a convolution of one image, whose channels hold all the layers under the kernel. */
function convolveVolumes(op: string, operands: readonly Tensor[], attrs: plain.Conv2dAttrs): Tensor {
  const [volumes, weight, ...bias] = operands;
  const [{ shape }, [outputs, channels]] = [volumes.type, weight.type.shape];
  const { stride, padding, paddingAfter, dilation, groups } = attrs;
  plain.checkOperands(
    op,
    shape,
    operands.map(({ type }) => type),
    channels * groups,
    outputs,
  );
  const room = (axis: number): number => shape[2 + axis] + padding[axis] + paddingAfter[axis] - reachOf(attrs, axis);
  checkLengths(
    op,
    shape,
    stride.map((step, axis) => Math.floor(room(axis) / step) + 1),
  );

  const padded = paddingAfter[0] > 0 ? volumes.pad([0, 0, 0, 0, padding[0], paddingAfter[0]]) : volumes;
  const windows = padded.unfold(2, reachOf(attrs, 0), stride[0]).slice(-1, 0, Infinity, dilation[0]);
  const images = windows.permute([0, 2, 1, 5, 3, 4]).flatten(2, 3).flatten(0, 1);
  const layers = convolveImages(op, [images, weight.flatten(1, 2), ...bias], attrs);
  return unflattenLike(layers, 0, windows, [0, 2]).transpose(1, 2);
}

function convolve(
  op: string,
  axes: number,
  input: Tensor,
  weight: Tensor,
  bias?: Tensor,
  options?: ConvOptions,
): Tensor {
  const attrs = attrsOf(op, axes, weight, options);
  return withBatch(op, input, axes, (batched) => {
    if (axes === 1) return convolveImages(op, operandsOf(op, batched.unsqueeze(2), weight, bias), attrs).squeeze(2);
    return (axes === 2 ? convolveImages : convolveVolumes)(op, operandsOf(op, batched, weight, bias), attrs);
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

/** `input` is [batch?, channels, depth, height, width], and `weight` [outputs, channels / groups, depth, height, width]. */
export function conv3d(input: Tensor, weight: Tensor, bias?: Tensor, options?: ConvOptions): Tensor {
  checkArity('conv3d', arguments, 4);
  return convolve('conv3d', 3, input, weight, bias, options);
}

function convolveTransposed(
  op: string,
  axes: number,
  input: Tensor,
  weight: Tensor,
  bias?: Tensor,
  options?: ConvTransposeOptions,
): Tensor {
  const {
    stride = 1,
    padding = 0,
    outputPadding = 0,
    groups = 1,
    dilation = 1,
  } = checkOptions(op, options, ['stride', 'padding', 'outputPadding', 'groups', 'dilation']);
  const pairOf = (name: string, value: PerAxis, lowest: number): readonly number[] =>
    asPair(checkPerAxis(op, name, value, axes, lowest), lowest);
  const attrs = {
    taps: asPair(shapeOfWeight(op, weight, axes, groups).slice(2), 1),
    stride: pairOf('stride', stride, 1),
    padding: pairOf('padding', padding, 0),
    outputPadding: pairOf('outputPadding', outputPadding, 0),
    dilation: pairOf('dilation', dilation, 1),
    groups,
  };
  transposed.checkTransposedWindow(op, weight.type, attrs);

  const asImage = (operand: Tensor): Tensor => (axes === 1 ? operand.unsqueeze(2) : operand);
  return withBatch(op, input, axes, (batched) => {
    const operands = operandsOf(op, asImage(batched), asImage(weight), bias);
    transposed.checkTransposedOperands(
      op,
      operands.map(({ type }) => type),
      attrs,
    );
    const result = apply(transposed.convTranspose2d, operands, attrs);
    return axes === 1 ? calledAs({ label: op }, result).squeeze(2) : result;
  });
}

/** `input` is [batch?, channels, length], and `weight` [channels, outputs / groups, kernel]. */
export function convTranspose1d(input: Tensor, weight: Tensor, bias?: Tensor, options?: ConvTransposeOptions): Tensor {
  checkArity('convTranspose1d', arguments, 4);
  return convolveTransposed('convTranspose1d', 1, input, weight, bias, options);
}

/** `input` is [batch?, channels, height, width], and `weight` [channels, outputs / groups, height, width]. */
export function convTranspose2d(input: Tensor, weight: Tensor, bias?: Tensor, options?: ConvTransposeOptions): Tensor {
  checkArity('convTranspose2d', arguments, 4);
  return convolveTransposed('convTranspose2d', 2, input, weight, bias, options);
}
