import type { Graph } from './graph.js';
import type { Node } from './node.js';
import { assumeSameShape, formatType } from './shape.js';
import type { TensorType } from './shape.js';

function checkType(what: string, actual: TensorType, expected: TensorType): void {
  if (actual.dtype !== expected.dtype || !assumeSameShape(actual.shape, expected.shape)) {
    throw new Error(`${what} is ${formatType(actual)}, not ${formatType(expected)}`);
  }
}

/** Throws unless the graph is well formed and its outputs have the types of `before`'s. */
export function verify(graph: Graph, before: Graph = graph): void {
  const declared = new Set(graph.inputs);
  const defined = new Set<Node>();
  for (const node of graph.nodes) {
    if (node.kind === 'input' && !declared.has(node)) throw new Error('a node reads an input that the graph lacks');
    for (const input of node.inputs) if (!defined.has(input)) throw new Error(`${node.op.name} comes before its input`);
    checkType(node.op.name, node, node.op.infer(node.inputs, node.attrs, node.sizes));
    defined.add(node);
  }
  if (graph.outputs.length !== before.outputs.length) throw new Error('the number of outputs has changed');
  graph.outputs.forEach((output, position) => {
    if (!defined.has(output)) throw new Error(`output ${position} is not among the nodes`);
    checkType(`output ${position}`, output, before.outputs[position]);
  });
}
