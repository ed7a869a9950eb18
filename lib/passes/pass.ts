import { rewriteInSteps } from '../ir/graph.js';
import type { Graph, Rewriter } from '../ir/graph.js';
import { nextNodeSerial, originOf } from '../ir/node.js';
import type { Node } from '../ir/node.js';
import { printGraph } from '../ir/print.js';
import { verifyInSteps } from '../ir/verify.js';
import { messageOf } from '../support/describe.js';
import { log } from '../support/log.js';
import { runToEnd } from '../support/steps.js';
import type { Steps } from '../support/steps.js';

/** A pure rewrite of a graph. `explain` counts its replacements under its name. */
export interface Pass {
  readonly name: string;
  /** Nothing, where it is plain that the graph has no work for it. A long search of the graph comes as steps. */
  rewriterFor(graph: Graph): Rewriter | undefined | Steps<Rewriter | undefined>;
}

export type PassCounts = Record<string, number>;

export function rule(name: string, rewriter: Rewriter): Pass {
  return { name, rewriterFor: () => rewriter };
}

/** An op that is recognised or folded into keeps its own name. Other new nodes do the work of the one that they replace. */
function passOnOrigin(replaced: Node, replacement: Node, firstSerial: number, isDefinition: boolean): void {
  const made = new Set([replacement]);
  for (const node of made) {
    if (node.serial < firstSerial || node.origin !== undefined) continue;
    const isPart = isDefinition || (replaced.kind === 'composite' && node.kind !== 'composite');
    if (isPart || node.op === replaced.op) node.origin = originOf(replaced);
    for (const input of node.inputs) made.add(input);
  }
}

/** Returns the same graph if nothing was rewritten, and a verified one otherwise. */
export function runPass(before: Graph, pass: Pass, counts: PassCounts): Graph {
  return runToEnd(runPassInSteps(before, pass, counts));
}

export function* runPassInSteps(before: Graph, pass: Pass, counts: PassCounts): Steps<Graph> {
  counts[pass.name] ??= 0;
  try {
    const found = pass.rewriterFor(before);
    const rewriter = typeof found === 'object' ? yield* found : found;
    if (rewriter === undefined) return before;
    yield;
    let count = 0;
    const counting: Rewriter = (node, original, rewritten) => {
      const firstSerial = nextNodeSerial();
      const replacement = rewriter(node, original, rewritten);
      if (replacement === undefined || replacement === node) return replacement;
      count++;
      passOnOrigin(node, replacement, firstSerial, pass.name === 'decompose');
      return replacement;
    };
    const { order, workBefore } = rewriter;
    const after = yield* rewriteInSteps(before, Object.assign(counting, { order, workBefore }));
    if (count === 0) return before;
    counts[pass.name] += count;
    yield* verifyInSteps(after, before);
    log('passes', () => `${pass.name} made ${count} rewrites\n${printGraph(after)}`);
    return after;
  } catch (error) {
    throw new Error(`pass ${pass.name}: ${messageOf(error)}`, { cause: error });
  }
}

export function* runPasses(before: Graph, passes: readonly Pass[], counts: PassCounts): Steps<Graph> {
  let graph = before;
  for (const pass of passes) graph = yield* runPassInSteps(graph, pass, counts);
  return graph;
}
