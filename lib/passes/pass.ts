import { rewrite } from '../ir/graph.js';
import type { Graph, Rewriter } from '../ir/graph.js';
import { printGraph } from '../ir/print.js';
import { verify } from '../ir/verify.js';
import { messageOf } from '../support/describe.js';
import { log } from '../support/log.js';

/** A pure rewrite of a graph. `explain` counts its replacements under its name. */
export interface Pass {
  readonly name: string;
  /** Nothing, where it is plain that the graph has no work for it. */
  rewriterFor(graph: Graph): Rewriter | undefined;
}

export type PassCounts = Record<string, number>;

export function rule(name: string, rewriter: Rewriter): Pass {
  return { name, rewriterFor: () => rewriter };
}

/** Returns the same graph if nothing was rewritten, and a verified one otherwise. */
export function runPass(before: Graph, pass: Pass, counts: PassCounts): Graph {
  counts[pass.name] ??= 0;
  try {
    const rewriter = pass.rewriterFor(before);
    if (rewriter === undefined) return before;
    let count = 0;
    const counting: Rewriter = (node, original, rewritten) => {
      const replacement = rewriter(node, original, rewritten);
      if (replacement !== undefined && replacement !== node) count++;
      return replacement;
    };
    const after = rewrite(before, Object.assign(counting, { order: rewriter.order }));
    if (count === 0) return before;
    counts[pass.name] += count;
    verify(after, before);
    log('passes', () => `${pass.name} made ${count} rewrites\n${printGraph(after)}`);
    return after;
  } catch (error) {
    throw new Error(`pass ${pass.name}: ${messageOf(error)}`, { cause: error });
  }
}
