import { isPause, runToEnd } from '../support/steps.js';
import type { Steps } from '../support/steps.js';
import { newWalk } from './graph.js';
import type { Graph } from './graph.js';
import { assumeSameShape, formatType } from './shape.js';
import type { TensorType } from './shape.js';

function checkType(what: string, actual: TensorType, expected: TensorType): void {
  if (actual.dtype !== expected.dtype || !assumeSameShape(actual.shape, expected.shape)) {
    throw new Error(`${what} is ${formatType(actual)}, not ${formatType(expected)}`);
  }
}

/** Throws unless the graph is well formed and its outputs have the types of `before`'s. */
export function verify(graph: Graph, before: Graph = graph): void {
  runToEnd(verifyInSteps(graph, before));
}

export function* verifyInSteps(graph: Graph, before: Graph): Steps<void> {
  const declared = new Set(graph.inputs);
  const defined = newWalk();
  for (let at = 0; at < graph.nodes.length; at++) {
    const node = graph.nodes[at];
    if (isPause(at)) yield;
    if (node.kind === 'input' && !declared.has(node)) throw new Error('a node reads an input that the graph lacks');
    for (const input of node.inputs)
      if (input.listedIn !== defined) throw new Error(`${node.op.name} comes before its input`);
    checkType(node.op.name, node, node.op.infer(node.inputs, node.attrs, node.sizes));
    node.listedIn = defined;
  }
  if (graph.outputs.length !== before.outputs.length) throw new Error('the number of outputs has changed');
  graph.outputs.forEach((output, position) => {
    if (output.listedIn !== defined) throw new Error(`output ${position} is not among the nodes`);
    checkType(`output ${position}`, output, before.outputs[position]);
  });
}
