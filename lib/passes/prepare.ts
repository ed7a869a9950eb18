// Splits off the work that depends only on constant inputs, so that it is done once for each set of weights.
import * as build from '../ir/build.js';
import { makeGraph, rewrite } from '../ir/graph.js';
import type { Graph } from '../ir/graph.js';
import { baseOf } from '../ir/node.js';
import { constantNodes } from './constants.js';

export interface Preparation {
  /** Has one output. */
  readonly graph: Graph;
  /** Where its inputs are among those of the whole graph. */
  readonly inputs: readonly number[];
}

export interface Split {
  /** Its inputs are the original ones, then the result of each preparation. */
  readonly main: Graph;
  readonly preparations: readonly Preparation[];
}

export function splitPrepare(graph: Graph): Split {
  const constant = constantNodes(graph);
  const used = graph.nodes.flatMap((node) => (constant.has(node) ? [] : node.inputs));
  // Views stay in the main graph, where they are free and a stored expansion would not be.
  const prepared = new Set(used.filter((node) => constant.has(node)).map(baseOf));
  // So do outputs. One may be the next call's input, and each would then keep the next alive for good.
  for (const node of [...graph.inputs, ...graph.outputs]) prepared.delete(baseOf(node));

  const positions = new Map(graph.inputs.map((input, position) => [input, position]));
  const preparations = [...prepared].map((output) => {
    // The main graph counts on a contiguous result, which a tuned kernel need not give.
    const { nodes, outputs } = makeGraph([], [output.kind === 'composite' ? build.copy(output) : output]);
    const inputs = nodes.filter((node) => node.kind === 'input');
    return { graph: { inputs, outputs, nodes }, inputs: inputs.flatMap((input) => positions.get(input) ?? []) };
  });
  const standIns = new Map(
    [...prepared].map((node) => [node, build.input({ shape: node.shape, dtype: node.dtype, constant: true })]),
  );
  const main = rewrite({ ...graph, inputs: [...graph.inputs, ...standIns.values()] }, (_, original) =>
    standIns.get(original),
  );
  return { main, preparations };
}
