// Outputs that are a stride apart meet the same taps. So a transposed convolution is a plain one with a set of channels
// for each phase of the stride, which are then interleaved. No zeros are put between the input's pixels.
// Where a phase has no tap the weight is -0, which no real tap is, so that the kernels can leave it out of a sum.
import * as build from '../ir/build.js';
import type { Node } from '../ir/node.js';
import { checkFits, formatShape } from '../ir/shape.js';
import type { TensorType } from '../ir/shape.js';
import { is, storable } from '../ir/signature.js';
import { plus, times } from '../ir/size.js';
import { assumeEqual } from '../ir/symbols.js';
import { isFloat } from '../support/dtype.js';
import { toChannelsLast } from './channels.js';
import { composite } from './composite.js';
import {
  checkOperands,
  checkStoredWeight,
  checkTaps,
  checkWeight,
  convolve,
  finishConvolution,
  fixedShape,
} from './convolution.js';
import type { ConvolutionAttrs } from './convolution.js';
import { padWith, takeAlong } from './padding.js';
import { checkLengths, maxWindowSize, perAxis, reachOf, windowAttrs } from './window.js';

export interface TransposedAttrs extends ConvolutionAttrs {
  readonly outputPadding: readonly number[];
}

/** The taps of the plain convolution along an axis. */
function phaseTaps(attrs: ConvolutionAttrs, axis: number): number {
  return attrs.stride[axis] === 1 ? attrs.taps[axis] : Math.ceil(reachOf(attrs, axis) / attrs.stride[axis]);
}

/** Turns the taps at `dim` into [taps of a phase, phases], with the taps reversed. */
function splitPhases(weight: Node, dim: number, attrs: ConvolutionAttrs, axis: number): Node {
  const { shape, dtype } = weight;
  const [stride, taps, zero] = [attrs.stride[axis], phaseTaps(attrs, axis), build.scalar(-0, dtype)];
  const gap = stride === 1 ? 0 : attrs.dilation[axis] - 1;
  const spread = attrs.taps[axis] * (gap + 1);
  const dilated = padWith(build.reshape(weight, shape.toSpliced(dim + 1, 0, 1)), dim + 1, 0, gap, zero);
  const whole = padWith(build.reshape(dilated, shape.with(dim, spread)), dim, 0, taps * stride - spread, zero);
  const phases = build.reshape(whole, shape.toSpliced(dim, 1, taps, stride));
  return taps === 1 ? phases : takeAlong(phases, dim, build.sub(taps - 1, build.iota(taps)));
}

/** To `[groups * phases * outputs of a group, channels of a group, ...taps of a phase]`. */
function weightOfPhases(weight: Node, attrs: ConvolutionAttrs): Node {
  const { groups, stride } = attrs;
  const [channels, outputs] = fixedShape(weight);
  const grouped = build.reshape(weight, [groups, channels / groups, outputs, ...attrs.taps]);
  const split = splitPhases(splitPhases(grouped, 4, attrs, 1), 3, attrs, 0);
  return build.reshape(build.permute(split, [0, 4, 6, 2, 1, 3, 5]), [
    groups * stride[0] * stride[1] * outputs,
    channels / groups,
    phaseTaps(attrs, 0),
    phaseTaps(attrs, 1),
  ]);
}

/** Each output then has one tap, and the plain convolution has neither padding nor empty taps. */
function tilesExactly(attrs: TransposedAttrs): boolean {
  return attrs.stride.every(
    (step, axis) => attrs.taps[axis] === step && reachOf(attrs, axis) === step && attrs.outputPadding[axis] === 0,
  );
}

/** What the result's length is past `(length - 1) * stride`. */
function overhangOf(attrs: TransposedAttrs, axis: number): number {
  return reachOf(attrs, axis) - 2 * attrs.padding[axis] + attrs.outputPadding[axis];
}

/** Operands: the input, the weight as [channels, outputs / groups, ...taps], an optional bias. */
export const convTranspose2d = composite<TransposedAttrs>(
  'convTranspose2d',
  ([{ shape, dtype }, weight], attrs) => {
    const [channels, outputs] = fixedShape(weight);
    assumeEqual(shape[1], channels);
    const lengths = attrs.stride.map((step, axis) =>
      plus(times(shape[2 + axis], step), overhangOf(attrs, axis) - step),
    );
    return { shape: [shape[0], outputs * attrs.groups, ...lengths], dtype };
  },
  ([input, weight, bias], node) => {
    if (node.shape.includes(0)) return build.expand(build.scalar(0, node.dtype), node.shape);
    const { attrs } = node;
    const { groups, stride } = attrs;
    const [batch, outputs, height, width] = node.shape;
    const taps = stride.map((_, axis) => phaseTaps(attrs, axis));
    const dilation = stride.map((step, axis) => (step === 1 ? attrs.dilation[axis] : 1));
    // Whole strides of the padding are never computed, and the rest is cut off.
    const padding = stride.map(
      (step, axis) => (taps[axis] - 1) * dilation[axis] - Math.floor(attrs.padding[axis] / step),
    );
    const cut = stride.map((step, axis) => attrs.padding[axis] % step);
    const [rows, columns] = stride.map((step, axis) =>
      plus(input.shape[2 + axis], Math.ceil((overhangOf(attrs, axis) + cut[axis]) / step) - 1),
    );

    const transposed = isFloat(node.dtype) && !tilesExactly(attrs);
    const plain = { taps, stride: [1, 1], padding, dilation, groups, transposed };
    // Adding zero turns -0 into 0.
    const realTaps = transposed ? build.add(weight, 0) : weight;
    const sums = convolve(toChannelsLast(input), weightOfPhases(realTaps, attrs), plain, [rows, columns]);
    const phases = build.reshape(sums, [batch, rows, columns, groups, ...stride, fixedShape(weight)[1]]);
    const interleaved = build.reshape(build.permute(phases, [0, 1, 4, 2, 5, 3, 6]), [
      batch,
      times(rows, stride[0]),
      times(columns, stride[1]),
      outputs,
    ]);
    return finishConvolution(build.slice(build.slice(interleaved, 1, cut[0], height), 2, cut[1], width), bias, node);
  },
);

/** All that depends on the weight and the options alone. */
export function checkTransposedWindow(op: string, { shape, dtype }: TensorType<number>, attrs: TransposedAttrs): void {
  if (shape[1] === 0) throw new RangeError(`${op}: the weight ${formatShape(shape)} is empty`);
  attrs.outputPadding.forEach((extra, axis) => {
    if (extra >= Math.max(attrs.stride[axis], attrs.dilation[axis]))
      throw new RangeError(`${op}: an outputPadding of ${extra} is not less than the stride or the dilation`);
    if (reachOf(attrs, axis) > maxWindowSize)
      throw new RangeError(`${op}: a dilated kernel of ${reachOf(attrs, axis)} is over the limit of ${maxWindowSize}`);
  });
  const taps = attrs.taps.map((_, axis) => phaseTaps(attrs, axis));
  checkTaps(op, taps);
  checkFits(op, { shape: [shape[0], shape[1], ...attrs.stride, ...taps], dtype });
}

export function checkTransposedOperands(
  op: string,
  inputs: readonly TensorType<number>[],
  attrs: TransposedAttrs,
): void {
  const [{ shape }, weight] = inputs;
  checkOperands(op, shape, inputs, weight.shape[0], weight.shape[1] * attrs.groups);
  checkLengths(
    op,
    shape,
    attrs.stride.map((step, axis) => (shape[2 + axis] - 1) * step + overhangOf(attrs, axis)),
  );
}

storable(convTranspose2d, {
  operands: 'ttt?',
  attrs: { ...windowAttrs, outputPadding: perAxis(0), groups: is.positive },
  check(inputs, attrs, _, op) {
    checkWeight(op, inputs[1].shape, 2, attrs.groups);
    checkStoredWeight(op, inputs, attrs);
    checkTransposedWindow(op, inputs[1], attrs);
    checkTransposedOperands(op, inputs, attrs);
  },
});
