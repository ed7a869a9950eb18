// Finds independent nodes that do the same. Nodes of one level cannot depend on each other, so any of them can be joined
// with no cycle and no search.
import type { Graph, Rewriter } from '../../ir/graph.js';
import type { Node, Op } from '../../ir/node.js';
import { formatArguments } from '../../ir/print.js';
import { getKnown, getOrAdd, numbering } from '../../support/collections.js';
import { isPause, runToEnd } from '../../support/steps.js';
import type { Steps } from '../../support/steps.js';
import { constantNodes } from '../constants.js';
import type { Pass } from '../pass.js';

/** More than the ops of any graph. */
const heavyStep = 2 ** 24;

const lightKinds: ReadonlySet<string> = new Set(['pointwise', 'cast', 'cat', 'gather']);

/**
 * Counts the heavy ops on the longest path to each node, and then the other ops since the last of them. Towers so stay
 * in step at their linears, even if one has an activation more. Views and constants count for nothing.
 */
function* levelsOf(graph: Graph, constant: ReadonlySet<Node>): Steps<ReadonlyMap<Node, number>> {
  const levels = new Map<Node, number>();
  for (const node of graph.nodes) {
    let level = 0;
    for (const input of node.inputs) level = Math.max(level, getKnown(levels, input));
    const counts = node.inputs.length > 0 && !node.op.isView && !constant.has(node);
    if (counts) level = lightKinds.has(node.kind) ? level + 1 : (Math.floor(level / heavyStep) + 1) * heavyStep;
    if (isPause(levels.set(node, level).size)) yield;
  }
  return levels;
}

export interface Known {
  readonly constant: ReadonlySet<Node>;
  readonly idOf: (item: Node | Op) => number;
}

export interface Batching {
  readonly name: string;
  takes(node: Node): boolean;
  /** What siblings must have in common, besides their op and all its attributes. */
  keyOf(node: Node, known: Known): string;
  /** The replacements of those that it joins. */
  join(
    siblings: readonly Node[],
    rewritten: (node: Node) => Node,
    known: Known,
  ): Map<Node, Node> | Steps<Map<Node, Node>>;
}

export function batchingPass(batching: Batching): Pass {
  return {
    name: batching.name,
    *rewriterFor(graph): Steps<Rewriter | undefined> {
      const candidates = graph.nodes.filter((node) => batching.takes(node));
      if (candidates.length < 2) return undefined;
      yield;
      const constant = constantNodes(graph);
      const levels = yield* levelsOf(graph, constant);
      const known = { constant, idOf: numbering<Node | Op>() };
      const byKey = new Map<string, Node[]>();
      const groups = new Map<Node, readonly Node[]>();
      for (const node of candidates.filter((candidate) => !constant.has(candidate))) {
        const key = [
          getKnown(levels, node),
          known.idOf(node.op),
          ...formatArguments(node),
          batching.keyOf(node, known),
        ];
        const group = getOrAdd(byKey, key.join('|'), () => []);
        group.push(node);
        if (isPause(groups.set(node, group).size)) yield;
      }
      if (byKey.size === groups.size) return undefined;

      const results = new Map<readonly Node[], Map<Node, Node>>();
      function* join(group: readonly Node[], rewritten: (node: Node) => Node): Steps<void> {
        const joined = batching.join(group, rewritten, known);
        results.set(group, joined instanceof Map ? joined : yield* joined);
      }
      const workBefore: NonNullable<Rewriter['workBefore']> = (original, rewritten) => {
        const group = groups.get(original);
        return group === undefined || group.length < 2 || results.has(group) ? undefined : join(group, rewritten);
      };
      const rewriter: Rewriter = (_, original, rewritten) => {
        const work = workBefore(original, rewritten);
        if (work !== undefined) runToEnd(work);
        const group = groups.get(original);
        return group && results.get(group)?.get(original);
      };
      const order = graph.nodes.toSorted((a, b) => getKnown(levels, a) - getKnown(levels, b));
      return Object.assign(rewriter, { order, workBefore });
    },
  };
}
