import { perGraph } from '../ir/graph.js';
import type { Node } from '../ir/node.js';
import { regionsOf } from '../ir/region.js';
import type { Shape } from '../ir/shape.js';

function isFixed(sizes: Shape): boolean {
  for (const size of sizes) if (typeof size !== 'number') return false;
  return true;
}

function variesItself(node: Node): boolean {
  if (node.kind === 'input' && node.attrs.constant !== true) return true;
  if (node.kind === 'scalar') return typeof node.attrs.value !== 'number';
  // A region may have symbols and scalars of its own.
  if (regionsOf(node).length > 0) return true;
  if (node.kind === 'random' || !isFixed(node.shape) || !isFixed(node.sizes)) return true;
  return node.kind === 'input' && !isFixed(node.attrs.strides ?? []);
}

/** The nodes that come from constant inputs and literals alone, and from at least one such input. */
export const constantNodes = perGraph((graph): ReadonlySet<Node> => {
  const literal = new Set<Node>();
  const constant = new Set<Node>();
  for (const node of graph.nodes) {
    if (!node.inputs.every((input) => constant.has(input) || literal.has(input)) || variesItself(node)) continue;
    (node.kind === 'input' || node.inputs.some((input) => constant.has(input)) ? constant : literal).add(node);
  }
  return constant;
});
