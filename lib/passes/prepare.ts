// Splits off the work that depends only on constant inputs, so that it is done once for each set of weights.
import * as build from '../ir/build.js';
import { makeGraph, rewriteInSteps, useCounts } from '../ir/graph.js';
import type { Graph } from '../ir/graph.js';
import { contiguousLayout, viewLayout } from '../ir/layout.js';
import { baseOf, isViewNode } from '../ir/node.js';
import type { Node, ViewNode } from '../ir/node.js';
import type { Size } from '../ir/size.js';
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

/**
 * What a kernel's operand has to be made from, if it is a view whose elements the kernel would have to rearrange on every
 * run: strides cannot express it, or it is a product's matrix that is dense along neither of its sides.
 */
function rearrangedUnder(operand: Node, user: Node): Node | undefined {
  const views: ViewNode[] = [];
  for (let view = operand; isViewNode(view); [view] = view.inputs) views.unshift(view);
  const base = baseOf(operand);
  let layout = contiguousLayout(base.shape);
  if (base.kind === 'input' && base.attrs.strides) layout = { ...layout, strides: base.attrs.strides };
  let moved: Node | undefined;
  for (const view of views) {
    const next = viewLayout(view, layout);
    if (next === undefined) moved = view;
    layout = next ?? contiguousLayout(view.shape);
  }
  // A single matrix is packed once, whatever its strides.
  const isScattered = user.kind === 'matmul' && layout.shape.length > 2 && !layout.strides.slice(-2).some(isUnit);
  return isScattered ? (views.findLast((view) => view.kind !== 'expand') ?? moved) : moved;
}

const isUnit = (stride: Size): boolean => stride === 0 || stride === 1;

/** In the graph's order. */
function nodesToPrepare(graph: Graph): Node[] {
  const constant = constantNodes(graph);
  // Outputs stay in the main graph. One may be the next call's input, and each would then keep the next alive for good.
  const returned = new Set(graph.outputs.map(baseOf));
  const excluded = new Set([...graph.inputs, ...returned]);
  // So do the views that are free, where a stored expansion would not be.
  const prepared = new Set<Node>();
  for (const user of graph.nodes) {
    if (constant.has(user)) continue;
    for (const operand of user.inputs) {
      if (!constant.has(operand)) continue;
      const base = baseOf(operand);
      const readsMemory = user.kind === 'matmul' || user.kind === 'composite';
      prepared.add((readsMemory && !returned.has(base) ? rearrangedUnder(operand, user) : undefined) ?? base);
    }
  }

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
    // The main graph counts on a contiguous result, which a tuned kernel or a view need not give.
    const { nodes, outputs } = makeGraph([], [node.kind === 'composite' || isViewNode(node) ? build.copy(node) : node]);
    const inputs = nodes.filter(({ kind }) => kind === 'input');
    preparations.push({ graph: { inputs, outputs, nodes }, inputs: inputs.map((input) => getKnown(positions, input)) });
    return standIns.get(original);
  });
  return { main, preparations };
}
