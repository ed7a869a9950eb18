// A batch norm after a convolution scales and shifts each output, which the weight and the bias can do instead. They
// are then made in the prepare graph, once.
import * as build from '../ir/build.js';
import { usersOf } from '../ir/graph.js';
import { isOp, makeNode } from '../ir/node.js';
import { batchNorm, scaleAndShift } from '../ops/channel-norms.js';
import { perChannel } from '../ops/channels.js';
import { conv2d } from '../ops/convolution.js';
import { isHalf } from '../support/dtype.js';
import { constantNodes } from './constants.js';
import type { Pass } from './pass.js';

export const foldBatchNorm: Pass = {
  name: 'fold-batch-norm',
  rewriterFor(graph) {
    if (!graph.nodes.some(({ op }) => op === batchNorm)) return () => undefined;
    const [constant, users, outputs] = [constantNodes(graph), usersOf(graph), new Set(graph.outputs)];
    return (node, original) => {
      if (!isOp(node, batchNorm) || isHalf(node.dtype)) return undefined;
      const [source, eps, ...statistics] = original.inputs;
      if (source.op !== conv2d || users.get(source)?.length !== 1 || outputs.has(source)) return undefined;
      if (eps.kind !== 'scalar' || typeof eps.attrs.value !== 'number' || node.shape.includes(0)) return undefined;
      // A 16-bit weight would round, or take twice the room. The norm is then part of the epilogue.
      const parameters = [...source.inputs.slice(1), ...statistics];
      if (!parameters.every((each) => constant.has(each) && each.dtype === node.dtype)) return undefined;

      const [convolved, ...rest] = node.inputs;
      const [image, weight, bias] = convolved.inputs;
      const [scale, shift] = scaleAndShift(rest, node.attrs);
      const folded = [
        build.mul(weight, perChannel(scale, weight.shape.length + 1)),
        bias === undefined ? shift : build.add(build.mul(bias, scale), shift),
      ];
      return makeNode(convolved.op, [image, ...folded], convolved.attrs, convolved.sizes);
    };
  },
};
