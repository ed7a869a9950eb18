import { rewrite } from '../ir/graph.js';
import type { Graph, Rewriter } from '../ir/graph.js';
import { printGraph } from '../ir/print.js';
import { verify } from '../ir/verify.js';
import { messageOf } from '../support/describe.js';
import { log } from '../support/log.js';

/** A pure rewrite of a graph. `explain` counts its replacements under its name. */
export interface Pass {
  readonly name: string;
  rewriterFor(graph: Graph): Rewriter;
}

export type PassCounts = Record<string, number>;

export function rule(name: string, rewriter: Rewriter): Pass {
  return { name, rewriterFor: () => rewriter };
}

export function runPasses(graph: Graph, passes: readonly Pass[], counts: PassCounts): Graph {
  return passes.reduce((before, pass) => {
    const rewriter = pass.rewriterFor(before);
    let count = 0;
    try {
      const after = rewrite(before, (node, original, rewritten) => {
        const replacement = rewriter(node, original, rewritten);
        if (replacement !== undefined && replacement !== node) count++;
        return replacement;
      });
      counts[pass.name] = (counts[pass.name] ?? 0) + count;
      if (count === 0) return before;
      verify(after, before);
      log('passes', () => `${pass.name} made ${count} rewrites\n${printGraph(after)}`);
      return after;
    } catch (error) {
      throw new Error(`pass ${pass.name}: ${messageOf(error)}`, { cause: error });
    }
  }, graph);
}
