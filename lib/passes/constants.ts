import type { Graph } from '../ir/graph.js';
import type { Node } from '../ir/node.js';

function variesItself(node: Node): boolean {
  if (node.kind === 'input' && node.attrs.constant !== true) return true;
  if (node.kind === 'scalar') return typeof node.attrs.value !== 'number';
  const strides = node.kind === 'input' ? (node.attrs.strides ?? []) : [];
  return node.kind === 'random' || [...node.shape, ...node.sizes, ...strides].some((size) => typeof size !== 'number');
}

/** The nodes that come from constant inputs and literals alone, and from at least one such input. */
export function constantNodes(graph: Graph): ReadonlySet<Node> {
  const varying = new Set<Node>();
  const constant = new Set<Node>();
  for (const node of graph.nodes) {
    if (variesItself(node) || node.inputs.some((input) => varying.has(input))) varying.add(node);
    else if (node.kind === 'input' || node.inputs.some((input) => constant.has(input))) constant.add(node);
  }
  return constant;
}
