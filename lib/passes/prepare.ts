// Splits off the work that depends only on constant inputs, so that it is done once for each set of weights.
import * as build from '../ir/build.js';
import { makeGraph, rewriteInSteps, useCounts } from '../ir/graph.js';
import type { Graph } from '../ir/graph.js';
import { baseOf } from '../ir/node.js';
import type { Node } from '../ir/node.js';
import { getKnown } from '../support/collections.js';
import type { Steps } from '../support/steps.js';
import { constantNodes } from './constants.js';

export interface PrepareGraph {
  /** Has one output. */
  readonly graph: Graph;
  /** Where its inputs are among those of the main graph, so it may take an earlier one's result. */
  readonly inputs: readonly number[];
}

export interface Split {
  /** Its inputs are the original ones, then the result of each preparation. */
  readonly main: Graph;
  readonly preparations: readonly PrepareGraph[];
}

/** Shared work of more nodes than this is kept too. Otherwise each preparation along a chain would repeat all before it. */
const maxRepeatedNodes = 32;

/** In the graph's order. */
function nodesToPrepare(graph: Graph): Node[] {
  const constant = constantNodes(graph);
  const used = graph.nodes.flatMap((node) => (constant.has(node) ? [] : node.inputs));
  // Views stay in the main graph, where they are free and a stored expansion would not be.
  const prepared = new Set(used.filter((node) => constant.has(node)).map(baseOf));
  // So do outputs. One may be the next call's input, and each would then keep the next alive for good.
  const excluded = new Set([...graph.inputs, ...graph.outputs].map(baseOf));

  const needed = makeGraph([], [...prepared]);
  const uses = useCounts(needed);
  const work = new Map<Node, number>();
  for (const node of needed.nodes) {
    const total = node.inputs.reduce((sum, input) => sum + (work.get(input) ?? 0), 1);
    if (constant.has(node) && total > maxRepeatedNodes && getKnown(uses, node) > 1) prepared.add(baseOf(node));
    if (!prepared.has(baseOf(node))) work.set(node, total);
  }
  return graph.nodes.filter((node) => prepared.has(node) && !excluded.has(node));
}

export function* splitPrepare(graph: Graph): Steps<Split> {
  const prepared = nodesToPrepare(graph);
  if (prepared.length === 0) return { main: graph, preparations: [] };
  const standIns = new Map(
    prepared.map((node) => [node, build.input({ shape: node.shape, dtype: node.dtype, constant: true })]),
  );
  const allInputs = [...graph.inputs, ...standIns.values()];
  const positions = new Map(allInputs.map((input, position) => [input, position]));
  const preparations: PrepareGraph[] = [];
  const main = yield* rewriteInSteps({ ...graph, inputs: allInputs }, (node, original) => {
    if (!standIns.has(original)) return undefined;
    // The main graph counts on a contiguous result, which a tuned kernel need not give.
    const { nodes, outputs } = makeGraph([], [node.kind === 'composite' ? build.copy(node) : node]);
    const inputs = nodes.filter(({ kind }) => kind === 'input');
    preparations.push({ graph: { inputs, outputs, nodes }, inputs: inputs.map((input) => getKnown(positions, input)) });
    return standIns.get(original);
  });
  return { main, preparations };
}
