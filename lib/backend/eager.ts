// Runs a graph of known sizes on the prebuilt kernels, as one plan. It serves single ops, and graphs that have no
// generated kernels.
import * as build from '../ir/build.js';
import { rewrite } from '../ir/graph.js';
import type { Graph } from '../ir/graph.js';
import { baseOf } from '../ir/node.js';
import type { Node, NodeOf } from '../ir/node.js';
import { inputPlace } from '../loops/place.js';
import type { Place } from '../loops/place.js';
import { decomposer } from '../passes/decompose.js';
import type { Storage } from '../runtime/storage.js';
import { bind } from './bind.js';
import { EagerPlanner } from './eager-planner.js';
import { hasEagerKernel, planNode } from './eager-rules.js';
import { execute } from './execute.js';
import { updatingInPlace } from './in-place.js';
import { hasPackedForm, packedForm } from './packed.js';
import { tablesAmong } from './tables.js';
import type { View } from './view.js';

export interface RunResult {
  readonly outputs: View[];
  readonly launches: number;
}

const decompose = decomposer(hasEagerKernel);

/** A right operand that is multiplied a second time is taken for a weight, and is packed for good. */
const multipliedBefore = new WeakSet<Storage>();

/** Unless it is a table too. */
const lookedUp = new WeakSet<Storage>();

export function inputFor({ shape, dtype, strides, contiguous }: View): Node {
  return build.input({ shape, dtype, strides: contiguous ? undefined : strides });
}

export function runEager(graph: Graph, inputs: readonly View[], kept = false): RunResult {
  const isWeight = ({ allocation: { input = 0 } }: Place): boolean => {
    const { storage } = inputs[input];
    if (hasPackedForm(storage)) return true;
    if (multipliedBefore.has(storage)) return !lookedUp.has(storage);
    multipliedBefore.add(storage);
    return false;
  };
  const planner = new EagerPlanner(isWeight);
  graph.inputs.forEach((node, position) => planner.places.set(node, inputPlace(node as NodeOf<'input'>, position)));

  const ready = graph.nodes.every((node) => node.kind !== 'composite' || hasEagerKernel(node));
  const { nodes, outputs } = ready ? graph : rewrite(graph, decompose);
  for (const position of tablesAmong(graph.inputs, nodes)) lookedUp.add(inputs[position].storage);
  for (const output of outputs) planner.results.add(baseOf(output));
  for (const node of nodes) planNode(planner, node);
  const program = { outputs: outputs.map((node) => planner.placeOf(node)), launches: planner.launches };
  const plan = bind(updatingInPlace(program), []);
  return { outputs: execute(plan, inputs, [], { pack: packedForm, kept }), launches: planner.launches.length };
}
