// A cat that only rearranges a tensor, as a rotary embedding swaps its halves, is a pass over memory that computes next
// to nothing. The elementwise ops that follow are done on each part instead, so the cat stores their result.
import * as build from '../ir/build.js';
import { useCounts } from '../ir/graph.js';
import { makeNode } from '../ir/node.js';
import type { Node, NodeOf } from '../ir/node.js';
import { times } from '../ir/size.js';
import { knownEqual } from '../ir/symbols.js';
import type { Pass } from './pass.js';
import { sameShape } from './recognise/match.js';

/** Each part gets its own copy of the code. */
const maxParts = 4;
const maxSunkOps = 6;

function isCutOut(part: Node): boolean {
  const source = part.kind === 'pointwise' && part.inputs.length === 1 ? part.inputs[0] : part;
  return source.kind === 'slice';
}

/** Parts of one shape are written by one kernel. */
function rearranges({ inputs, attrs: { dim } }: NodeOf<'cat'>): boolean {
  const isLikeFirst = ({ shape }: Node): boolean => knownEqual(shape[dim], inputs[0].shape[dim]);
  return inputs.length <= maxParts && inputs.every((part) => isCutOut(part) && isLikeFirst(part));
}

function sink(node: Node, cat: NodeOf<'cat'>): Node {
  const { dim } = cat.attrs;
  const length = cat.inputs[0].shape[dim];
  const parts = cat.inputs.map((part, at) => {
    const operands = node.inputs.map((operand) => {
      if (operand === cat) return part;
      const along = dim - node.shape.length + operand.shape.length;
      if (along < 0 || knownEqual(operand.shape[along], 1)) return operand;
      return build.slice(operand, along, times(length, at), length);
    });
    return makeNode(node.op, operands, node.attrs);
  });
  return build.cat(parts, dim);
}

export const sinkIntoCats: Pass = {
  name: 'sink-into-cats',
  rewriterFor(graph) {
    if (!graph.nodes.some((node) => node.kind === 'cat' && rearranges(node))) return undefined;
    const uses = useCounts(graph);
    /** By the graph's own nodes. */
    const sunkOps = new Map<Node, number>();
    return (node, original) => {
      if (node.kind === 'cat' && uses.has(original) && rearranges(node)) sunkOps.set(original, 0);
      if (node.kind !== 'pointwise' && node.kind !== 'cast') return undefined;
      for (const [at, cat] of node.inputs.entries()) {
        const sunk = sunkOps.get(original.inputs[at]) ?? maxSunkOps;
        if (cat.kind !== 'cat' || sunk >= maxSunkOps || uses.get(original.inputs[at]) !== 1) continue;
        if (!sameShape(cat, node)) continue;
        sunkOps.set(original, sunk + 1);
        return sink(node, cat);
      }
      return undefined;
    };
  },
};
