import * as build from '../ir/build.js';
import { floorDiv } from '../ir/derived.js';
import { makeNode } from '../ir/node.js';
import type { Node } from '../ir/node.js';
import { defineOp } from '../ir/registry.js';
import { formatShape, formatType, hintsOf } from '../ir/shape.js';
import type { Shape, TensorType } from '../ir/shape.js';
import { is, sizeRule } from '../ir/signature.js';
import { plus, product } from '../ir/size.js';
import { assumeEqual, hintOf } from '../ir/symbols.js';
import { sameItems } from '../support/collections.js';
import { isFloat, isHalf, widened } from '../support/dtype.js';
import { toChannelsFirst, toChannelsLast } from './channels.js';
import { composite } from './composite.js';
import {
  checkHasPixels,
  checkIsImage,
  checkLengths,
  maxTaps,
  perAxis,
  reachOf,
  slidLengths,
  windowAttrs,
} from './window.js';
import type { Window } from './window.js';

export interface ConvolutionAttrs extends Window {
  readonly groups: number;
  /** It may take Winograd's form, which rounds differently. */
  readonly winograd?: boolean;
  /** It stands for a transposed convolution: the padding and each weight of -0 are left out, even beside an infinity. */
  readonly transposed?: boolean;
}

/**
 * `[batch, height, width, channels]` by a weight of `[channels / groups * taps, outputs]`, into
 * `[batch, rows, columns, outputs]`. It is a kind of matmul, so what follows it becomes its epilogue. The image is
 * float32, float64 or int64. Beside float32, the weight may be a 16-bit float. Sizes: the rows, the columns.
 */
export const convolution = defineOp<ConvolutionAttrs>({
  name: 'convolution',
  kind: 'matmul',
  isView: false,
  infer: ([{ shape, dtype }, weight], _, sizes) => ({ shape: [shape[0], ...sizes, weight.shape[1]], dtype }),
});

/** Guards that a weight's sizes are what they are now. `checkWeight` has passed them. */
export function fixedShape({ shape }: TensorType): number[] {
  return shape.map((size) => {
    const value = hintOf(size);
    assumeEqual(size, value);
    return value;
  });
}

/** `image` is channels-last and `weight` is `[outputs, channels / groups, ...taps]`. Narrow dtypes come out wide. */
export function convolve(image: Node, weight: Node, attrs: ConvolutionAttrs, lengths: Shape): Node {
  const [outputs, ...depth] = fixedShape(weight);
  const float = isFloat(image.dtype);
  const matrix = build.transpose(
    build.reshape(float ? weight : build.cast(weight, 'int64'), [outputs, product(depth)]),
  );
  return makeNode(convolution, [build.cast(image, float ? widened(image.dtype) : 'int64'), matrix], attrs, lengths);
}

/** From channels-last sums to an op's result. */
export function finishConvolution(sums: Node, bias: Node | undefined, { dtype }: TensorType): Node {
  return toChannelsFirst(build.cast(bias ? build.add(sums, build.cast(bias, sums.dtype)) : sums, dtype));
}

export interface PaddedWindow extends Window {
  readonly paddingAfter: readonly number[];
}

export type Conv2dAttrs = ConvolutionAttrs & PaddedWindow;

/** The height and width of a convolution's result. Errors show an image with a single row as the user gave it. */
export function slidSizes(op: string, shape: Shape, window: PaddedWindow, isRow = false): Shape {
  const sizes = window.stride.map((step, axis) => {
    const room = plus(shape[2 + axis], window.padding[axis] + window.paddingAfter[axis] - reachOf(window, axis));
    return plus(floorDiv(room, step), 1);
  });
  checkLengths(op, hintsOf(isRow ? shape.toSpliced(2, 1) : shape), hintsOf(isRow ? sizes.slice(1) : sizes));
  return sizes;
}

/** Operands: the input, the weight, an optional bias. Sizes: the result's height and width. */
export const conv2d = composite<Conv2dAttrs>(
  'conv2d',
  ([{ shape, dtype }, weight], attrs, sizes) => {
    const [outputs, groupChannels] = fixedShape(weight);
    assumeEqual(shape[1], groupChannels * attrs.groups);
    const lengths = slidLengths(attrs, shape.slice(2), sizes, attrs.paddingAfter);
    // As in PyTorch, no channels give none.
    return { shape: [shape[0], groupChannels === 0 ? 0 : outputs, ...lengths], dtype };
  },
  ([input, weight, bias], node) => {
    if (node.shape.includes(0)) return build.expand(build.scalar(0, node.dtype), node.shape);
    const { paddingAfter: _, ...attrs } = node.attrs;
    return finishConvolution(convolve(toChannelsLast(input), weight, attrs, node.shape.slice(2)), bias, node);
  },
);

export function checkWeight(op: string, shape: readonly number[], axes: number, groups: number): void {
  if (groups < 1) throw new RangeError(`${op}: groups must be positive, not ${groups}`);
  if (shape.length !== axes + 2)
    throw new RangeError(`${op}: the weight must have ${axes + 2} dimensions, not ${formatShape(shape)}`);
  if (shape[0] === 0 || shape.includes(0, 2)) throw new RangeError(`${op}: the weight ${formatShape(shape)} is empty`);
  if (shape[0] % groups !== 0)
    throw new RangeError(`${op}: a weight of ${formatShape(shape)} does not form ${groups} groups`);
}

export function checkTaps(op: string, [down, across]: readonly number[]): void {
  if (down * across > maxTaps)
    throw new RangeError(`${op}: a kernel of ${down * across} positions is over the limit of ${maxTaps}`);
}

/** `shape` is the input's, as the user knows it. */
export function checkOperands(
  op: string,
  shape: readonly number[],
  [{ dtype }, weight, bias]: readonly TensorType[],
  channels: number,
  outputs: number,
): void {
  for (const type of bias === undefined ? [weight] : [weight, bias]) {
    if (dtype === 'bool' || (type.dtype !== dtype && !(dtype === 'float32' && isHalf(type.dtype))))
      throw new TypeError(`${op}: cannot convolve ${formatType({ shape, dtype })} with ${formatType(type)}`);
  }
  if (shape[1] !== channels) {
    throw new RangeError(
      `${op}: a weight of ${formatShape(weight.shape)} takes ${channels} channels, and the input has ${shape[1]}`,
    );
  }
  if (bias !== undefined && (bias.shape.length !== 1 || hintOf(bias.shape[0]) !== outputs))
    throw new RangeError(`${op}: the bias is ${formatShape(bias.shape)}, not [${outputs}]`);
  if (shape[0] !== 0 && channels !== 0) checkHasPixels(op, shape);
}

/** The weight of a convolution over one axis has three dimensions, and its input is an image with a single row. */
export function checkStoredWeight(
  op: string,
  [input, { shape }]: readonly TensorType<number>[],
  attrs: ConvolutionAttrs,
): void {
  checkIsImage(op, input);
  const isRow = shape.length === 3 && input.shape[2] === 1;
  checkWeight(op, shape, isRow ? 1 : 2, attrs.groups);
  if (!sameItems(isRow ? [1, shape[2]] : shape.slice(2), attrs.taps))
    throw new RangeError(`${op}: a weight of ${formatShape(shape)} has no kernel of ${formatShape(attrs.taps)}`);
}

export const convolutionRule = sizeRule<Conv2dAttrs>(
  'conv2d',
  {
    operands: 'ttt?',
    attrs: { ...windowAttrs, paddingAfter: perAxis(0), groups: is.positive },
    check(inputs, attrs, _, op) {
      checkStoredWeight(op, inputs, attrs);
      checkTaps(op, attrs.taps);
    },
  },
  (operands, inputs, attrs, _, op) => {
    const { shape } = inputs[0];
    const weight = hintsOf(inputs[1].shape);
    const isRow = weight.length === 3;
    const given = hintsOf(isRow ? shape.toSpliced(2, 1) : shape);
    checkOperands(op, given, inputs, weight[1] * attrs.groups, weight[0]);
    return { op: conv2d, operands, attrs, sizes: slidSizes(op, shape, attrs, isRow) };
  },
);
