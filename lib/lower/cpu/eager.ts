// A graph of known sizes as a program of prebuilt kernels, an op at a time. It serves single ops, the work on weights,
// and graphs that have no generated kernels.
import { rewrite } from '../../ir/graph.js';
import type { Graph } from '../../ir/graph.js';
import { viewLayout } from '../../ir/layout.js';
import { baseOf, isViewNode } from '../../ir/node.js';
import type { Node, NodeOf } from '../../ir/node.js';
import { isControl } from '../../ops/control.js';
import { decomposer } from '../../passes/decompose.js';
import { freshPlace, inputPlace, placeIn } from '../../program/place.js';
import type { Place } from '../../program/place.js';
import type { Program } from '../../program/program.js';
import { getKnown } from '../../support/collections.js';
import { runToEnd } from '../../support/steps.js';
import { planControl } from '../control.js';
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
  if (isControl(node)) {
    // oxlint-disable-next-line require-yield -- an eager program is planned at once
    const steps = planControl(planner, node, function* (body, inputs) {
      return planGraph(planner, body, inputs);
    });
    runToEnd(steps);
  }
  if (node.shape.includes(0) || node.op.isTuple === true) return freshPlace(node);
  const rule = getKnown(cpuKernels, node.op);
  const output = node.op.overwrites
    ? planner.placeOf(node.inputs[0])
    : (rule.place?.(node, planner) ?? freshPlace(node));
  rule.plan(planner, node, output);
  return output;
}

/** Gives the places of its outputs. */
function planGraph(planner: CpuPlanner, graph: Graph, inputs: readonly Place[], advice?: WeightAdvice): Place[] {
  graph.inputs.forEach((node, position) => planner.places.set(node, inputs[position]));
  const ready = graph.nodes.every((node) => node.kind !== 'composite' || hasEagerKernel(node));
  const { nodes, outputs } = ready ? graph : rewrite(graph, decompose);
  for (const position of advice ? tablesAmong(graph.inputs, nodes) : []) {
    advice?.noteTable(position);
    const table = inputs[position];
    planner.places.set(graph.inputs[position], placeIn({ ...table.allocation, constant: true }, table));
  }
  for (const output of outputs) planner.results.add(baseOf(output));
  for (const node of nodes)
    if (node.kind !== 'input' && node.kind !== 'scalar') planner.places.set(node, planNode(planner, node));
  return outputs.map((node) => planner.placeOf(node));
}

/** With no advice, nothing is packed. */
export function lowerEager(graph: Graph, advice?: WeightAdvice): Program {
  const planner = new CpuPlanner(({ allocation: { input = 0 } }) => advice?.isWeight(input) === true);
  const inputs = graph.inputs.map((node, position) => inputPlace(node as NodeOf<'input'>, position));
  return planner.finish(planGraph(planner, graph, inputs, advice));
}
