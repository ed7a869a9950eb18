// Nodes of one level cannot depend on each other, so any of them can be joined with no cycle and no search.
import type { Graph } from '../../ir/graph.js';
import type { Node } from '../../ir/node.js';

/** More than the ops of any graph. */
const heavyStep = 2 ** 24;

/**
 * Counts the heavy ops on the longest path to each node, and then the other ops since the last of them. Towers so stay
 * in step at their linears, even if one has an activation more. Views and constants count for nothing.
 */
export function levelsOf(
  graph: Graph,
  constant: ReadonlySet<Node>,
  isHeavy: (node: Node) => boolean,
): ReadonlyMap<Node, number> {
  const levels = new Map<Node, number>();
  for (const node of graph.nodes) {
    let level = 0;
    for (const input of node.inputs) level = Math.max(level, levels.get(input) ?? 0);
    const counts = node.inputs.length > 0 && !node.op.isView && !constant.has(node);
    if (counts) level = isHeavy(node) ? (Math.floor(level / heavyStep) + 1) * heavyStep : level + 1;
    levels.set(node, level);
  }
  return levels;
}
