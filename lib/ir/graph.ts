import { getKnown, getOrAdd } from '../support/collections.js';
import { isPause, runToEnd } from '../support/steps.js';
import type { Steps } from '../support/steps.js';
import { withInputs } from './node.js';
import type { Node } from './node.js';

export interface Graph {
  readonly inputs: readonly Node[];
  readonly outputs: readonly Node[];
  /** All that the outputs need, each after its inputs. */
  readonly nodes: readonly Node[];
}

let walks = 0;

/** A mark that no node has yet. */
export function newWalk(): number {
  return ++walks;
}

export function makeGraph(inputs: readonly Node[], outputs: readonly Node[]): Graph {
  const walk = newWalk();
  const nodes: Node[] = [];
  // A stack, not recursion: a trace can be thousands of ops deep.
  const path = outputs.toReversed();
  const nextInput = path.map(() => 0);
  while (path.length > 0) {
    const top = path.length - 1;
    const node = path[top];
    if (nextInput[top] < node.inputs.length && node.listedIn !== walk) {
      path.push(node.inputs[nextInput[top]++]);
      nextInput.push(0);
    } else {
      if (node.listedIn !== walk) nodes.push(node);
      node.listedIn = walk;
      path.pop();
      nextInput.pop();
    }
  }
  return { inputs, outputs, nodes };
}

export function usersOf(graph: Graph): ReadonlyMap<Node, readonly Node[]> {
  const users = new Map<Node, Node[]>(graph.nodes.map((node) => [node, []]));
  for (const node of graph.nodes) {
    for (const input of node.inputs) {
      const known = getKnown(users, input);
      if (known.at(-1) !== node) known.push(node);
    }
  }
  return users;
}

/** Several passes in a row ask about one graph. */
export function perGraph<Answer>(find: (graph: Graph) => Answer): (graph: Graph) => Answer {
  const answers = new WeakMap<Graph, Answer>();
  return (graph) => getOrAdd(answers, graph, () => find(graph));
}

/** How often each node is an operand or an output. */
export const useCounts = perGraph((graph): ReadonlyMap<Node, number> => {
  const counts = new Map<Node, number>();
  const count = (node: Node): unknown => counts.set(node, (counts.get(node) ?? 0) + 1);
  for (const node of graph.nodes) node.inputs.forEach(count);
  graph.outputs.forEach(count);
  return counts;
});

/**
 * Gives a node's replacement, or nothing. `node` has its rewritten inputs already. `original` is what it was in the
 * graph, and `rewritten` maps any other node of the graph that does not depend on it.
 */
export interface Rewriter {
  (node: Node, original: Node, rewritten: (other: Node) => Node): Node | undefined;
  /** The graph's nodes, each after its inputs, in an order in which `rewritten` has its answers ready. */
  readonly order?: readonly Node[];
  /** Long work that it needs for this node, which can be paused if it is done ahead. */
  readonly workBefore?: (original: Node, rewritten: (other: Node) => Node) => Steps<void> | undefined;
}

/** Replacements are rewritten in turn, so one call reaches a fixed point. The rewriter must not call this itself. */
export function rewrite(graph: Graph, rewriter: Rewriter): Graph {
  return runToEnd(rewriteInSteps(graph, rewriter));
}

export function* rewriteInSteps(graph: Graph, rewriter: Rewriter): Steps<Graph> {
  const walk = newWalk();
  const replacements: Node[] = [];
  const visit = (original: Node): Node => {
    if (original.rewrittenIn === walk) return original.replacement < 0 ? original : replacements[original.replacement];
    let unchanged = true;
    for (const input of original.inputs) if (visit(input) !== input) unchanged = false;
    return settle(original, unchanged ? original : withInputs(original, original.inputs.map(visit)));
  };
  const settle = (original: Node, node: Node): Node => {
    const replacement = rewriter(node, original, visit) ?? node;
    const result = replacement === node ? node : visit(replacement);
    original.rewrittenIn = result.rewrittenIn = walk;
    result.replacement = -1;
    if (result !== original) original.replacement = replacements.push(result) - 1;
    return result;
  };
  // In order, so that the recursion only ever enters nodes that were just made.
  const { order = graph.nodes, workBefore } = rewriter;
  for (let at = 0; at < order.length; at++) {
    const node = order[at];
    const work = workBefore?.(node, visit);
    if (work !== undefined) yield* work;
    if (isPause(at)) yield;
    // Most passes find nothing, and until one does, no node's inputs need a look.
    if (replacements.length === 0 && node.rewrittenIn !== walk) settle(node, node);
    else visit(node);
  }
  return replacements.length > 0 ? makeGraph(graph.inputs, graph.outputs.map(visit)) : graph;
}
