// A graph of known sizes as a program of prebuilt kernels, an op at a time. It serves single ops, the work on weights,
// and graphs that have no generated kernels.
import { rewrite } from '../../ir/graph.js';
import type { Graph } from '../../ir/graph.js';
import { viewLayout } from '../../ir/layout.js';
import { baseOf, isViewNode } from '../../ir/node.js';
import type { Node, NodeOf } from '../../ir/node.js';
import { decomposer } from '../../passes/decompose.js';
import { freshPlace, inputPlace, placeIn } from '../../program/place.js';
import type { Place } from '../../program/place.js';
import type { Program } from '../../program/program.js';
import { getKnown } from '../../support/collections.js';
import { cpuKernels } from './kernels.js';
import { CpuPlanner } from './planner.js';
import { tablesAmong } from './tables.js';

/** Which inputs are worth packing. An eager graph does not say, so its caller goes by what it has seen of them. */
export interface WeightAdvice {
  /** The graph looks up rows of this input. */
  noteTable(input: number): void;
  isWeight(input: number): boolean;
}

function hasEagerKernel(node: Node): boolean {
  const rule = cpuKernels.get(node.op);
  return rule !== undefined && (rule.whenEager?.(node) ?? true);
}

const decompose = decomposer(hasEagerKernel);

function planNode(planner: CpuPlanner, node: Node): Place {
  if (isViewNode(node)) {
    const input = planner.placeOf(node.inputs[0]);
    const layout = viewLayout(node, input);
    return layout === undefined ? planner.dense(input, node.shape) : placeIn(input.allocation, layout);
  }
  if (node.shape.includes(0)) return freshPlace(node);
  const rule = getKnown(cpuKernels, node.op);
  const output = rule.place?.(node, planner) ?? freshPlace(node);
  rule.plan(planner, node, output);
  return output;
}

/** With no advice, nothing is packed. */
export function lowerEager(graph: Graph, advice?: WeightAdvice): Program {
  const planner = new CpuPlanner(({ allocation: { input = 0 } }) => advice?.isWeight(input) === true);
  graph.inputs.forEach((node, position) => planner.places.set(node, inputPlace(node as NodeOf<'input'>, position)));

  const ready = graph.nodes.every((node) => node.kind !== 'composite' || hasEagerKernel(node));
  const { nodes, outputs } = ready ? graph : rewrite(graph, decompose);
  for (const position of tablesAmong(graph.inputs, nodes)) advice?.noteTable(position);
  for (const output of outputs) planner.results.add(baseOf(output));
  for (const node of nodes)
    if (node.kind !== 'input' && node.kind !== 'scalar') planner.places.set(node, planNode(planner, node));
  return planner.finish(outputs.map((node) => planner.placeOf(node)));
}
