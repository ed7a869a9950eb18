import type { Rewriter } from '../ir/graph.js';
import type { Node } from '../ir/node.js';

/** Replaces each op that has a definition with it, unless the backend has a kernel for it. */
export function decomposer(hasKernel: (node: Node) => boolean): Rewriter {
  return (node) => (node.op.decompose !== undefined && !hasKernel(node) ? node.op.decompose(node) : undefined);
}
