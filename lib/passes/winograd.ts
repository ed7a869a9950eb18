// A 3x3 convolution with a constant weight takes 4/9 of the multiplications in Winograd's form, whose weight is made in
// the prepare graph. native/prebuilt/winograd.cc has the rest.
import * as build from '../ir/build.js';
import { isOp, makeNode } from '../ir/node.js';
import type { Node, NodeWith } from '../ir/node.js';
import { product } from '../ir/size.js';
import { hintOf } from '../ir/symbols.js';
import { convolution } from '../ops/convolution.js';
import type { ConvolutionAttrs } from '../ops/convolution.js';
import { constantNodes } from './constants.js';
import type { Pass } from './pass.js';

/** With fewer, the transforms cost more than they save. */
const minChannels = 32;

/** With fewer, reading the weight takes the time, and this form of it is larger. */
const minPixels = 96;

function gains({ attrs, shape, inputs: [image, weight] }: NodeWith<ConvolutionAttrs>): boolean {
  const { taps, stride, dilation, groups, winograd } = attrs;
  const fits = taps.every((size) => size === 3) && [...stride, ...dilation, groups].every((size) => size === 1);
  const wide = Math.min(hintOf(image.shape[3]), hintOf(shape[3])) >= minChannels;
  return fits && wide && !winograd && weight.dtype === 'float32' && hintOf(product(shape.slice(0, 3))) >= minPixels;
}

/** From three taps to four points. */
function transformAlong(taps: Node, dim: number): Node {
  const [first, middle, last] = [0, 1, 2].map((tap) => build.slice(taps, dim, tap, 1));
  const ends = build.add(first, last);
  return build.cat(
    [first, build.mul(build.add(ends, middle), 0.5), build.mul(build.sub(ends, middle), 0.5), last],
    dim,
  );
}

/** From `[channels * 3 * 3, outputs]` to `[4 * 4 * channels, outputs]`. */
function transformWeight(weight: Node): Node {
  const [channels, outputs] = [hintOf(weight.shape[0]) / 9, weight.shape[1]];
  const taps = build.copy(build.permute(build.reshape(weight, [channels, 3, 3, outputs]), [1, 2, 0, 3]));
  return build.reshape(transformAlong(transformAlong(taps, 1), 0), [16 * channels, outputs]);
}

export const useWinograd: Pass = {
  name: 'use-winograd',
  rewriterFor(graph) {
    if (!graph.nodes.some(({ op }) => op === convolution)) return () => undefined;
    const constant = constantNodes(graph);
    return (node: NodeWith<unknown>, original) => {
      if (!isOp(node, convolution) || !gains(node) || !constant.has(original.inputs[1])) return undefined;
      const [image, weight] = node.inputs;
      return makeNode(convolution, [image, transformWeight(weight)], { ...node.attrs, winograd: true }, node.sizes);
    };
  },
};
