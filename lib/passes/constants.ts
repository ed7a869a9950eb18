import type { Graph } from '../ir/graph.js';
import type { Node } from '../ir/node.js';
import type { Shape } from '../ir/shape.js';
import { getOrAdd } from '../support/collections.js';

function isFixed(sizes: Shape): boolean {
  for (const size of sizes) if (typeof size !== 'number') return false;
  return true;
}

function variesItself(node: Node): boolean {
  if (node.kind === 'input' && node.attrs.constant !== true) return true;
  if (node.kind === 'scalar') return typeof node.attrs.value !== 'number';
  if (node.kind === 'random' || !isFixed(node.shape) || !isFixed(node.sizes)) return true;
  return node.kind === 'input' && !isFixed(node.attrs.strides ?? []);
}

function findConstants(graph: Graph): ReadonlySet<Node> {
  const varying = new Set<Node>();
  const constant = new Set<Node>();
  for (const node of graph.nodes) {
    if (variesItself(node) || node.inputs.some((input) => varying.has(input))) varying.add(node);
    else if (node.kind === 'input' || node.inputs.some((input) => constant.has(input))) constant.add(node);
  }
  return constant;
}

/** Several passes in a row ask about one graph. */
const found = new WeakMap<Graph, ReadonlySet<Node>>();

/** The nodes that come from constant inputs and literals alone, and from at least one such input. */
export function constantNodes(graph: Graph): ReadonlySet<Node> {
  return getOrAdd(found, graph, () => findConstants(graph));
}
