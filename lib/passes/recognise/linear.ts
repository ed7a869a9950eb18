// A product with a constant matrix, and a constant bias after it, are a linear: the batching passes then see one form.
import * as build from '../../ir/build.js';
import { useCounts } from '../../ir/graph.js';
import { makeNode } from '../../ir/node.js';
import { knownEqual } from '../../ir/symbols.js';
import { linear, matmul } from '../../ops/linear.js';
import { constantNodes } from '../constants.js';
import { recogniser } from './match.js';

export const recogniseLinear = recogniser('recognise-linear', ['matmul', 'linear'], (graph) => {
  const [constant, uses] = [constantNodes(graph), useCounts(graph)];
  return (node, original) => {
    if (node.op === matmul) {
      const [input, matrix] = node.inputs;
      const fits = matrix.shape.length === 2 && constant.has(original.inputs[1]);
      return fits ? makeNode(linear, [input, build.transpose(matrix)], undefined) : undefined;
    }
    if (node.op.name !== 'add') return undefined;
    const at = node.inputs.findIndex(({ op, inputs }) => op === linear && inputs.length === 2);
    if (at < 0 || uses.get(original.inputs[at]) !== 1 || !constant.has(original.inputs[1 - at])) return undefined;
    const [[input, weight], bias] = [node.inputs[at].inputs, node.inputs[1 - at]];
    const fits = weight.shape.length === 2 && bias.shape.length === 1 && knownEqual(bias.shape[0], weight.shape[0]);
    return fits ? makeNode(linear, [input, weight, bias], undefined) : undefined;
  };
});
