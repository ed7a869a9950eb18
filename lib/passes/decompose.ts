import type { Rewriter } from '../ir/graph.js';
import type { Node } from '../ir/node.js';

/** Replaces each composite with its definition, unless the backend has a kernel for it. */
export function decomposer(hasKernel: (node: Node) => boolean): Rewriter {
  return (node) => (node.kind === 'composite' && !hasKernel(node) ? node.op.decompose?.(node) : undefined);
}
