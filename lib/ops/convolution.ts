import * as build from '../ir/build.js';
import { makeNode } from '../ir/node.js';
import type { Node } from '../ir/node.js';
import { defineOp } from '../ir/registry.js';
import type { Shape, TensorType } from '../ir/shape.js';
import { product } from '../ir/size.js';
import { assumeEqual, hintOf } from '../ir/symbols.js';
import { isFloat, widened } from '../support/dtype.js';
import { toChannelsFirst, toChannelsLast } from './channels.js';
import { composite } from './composite.js';
import { slidLengths } from './window.js';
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

/** Guards that a weight's sizes are what they are now. The tensor function has checked them. */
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

export interface Conv2dAttrs extends ConvolutionAttrs {
  readonly paddingAfter: readonly number[];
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
