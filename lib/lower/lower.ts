// From a traced graph to a program, for any target: the passes, the schedule, and then each kernel's launches.
import type { Graph } from '../ir/graph.js';
import type { Node } from '../ir/node.js';
import { printGraph } from '../ir/print.js';
import type { Assumptions } from '../ir/symbols.js';
import { addressedInputs } from '../loops/placement.js';
import { schedule } from '../loops/schedule.js';
import { runPassInSteps } from '../passes/pass.js';
import type { PassCounts } from '../passes/pass.js';
import { optimise } from '../passes/pipeline.js';
import type { PrepareGraph } from '../passes/prepare.js';
import { freshPlace } from '../program/place.js';
import { kernelNameOf, printProgram } from '../program/print.js';
import type { Preparation, Program } from '../program/program.js';
import { getKnown, getOrAdd } from '../support/collections.js';
import { log } from '../support/log.js';
import type { Steps } from '../support/steps.js';
import { admitEmptyLoops, admitEmptyOperands, guardNode } from './empty-sizes.js';
import type { Planner } from './planner.js';
import { logFusion, reportOf } from './report.js';
import type { KernelReport } from './report.js';
import { hasKernel } from './target.js';
import type { KernelTable, Target } from './target.js';

interface Planned {
  readonly program: Program;
  /** One for each launch that was planned. */
  readonly kernels: readonly KernelReport[];
  /** For each of those, the nodes that it computes. A node that is computed again is in several. */
  readonly groups: readonly (readonly Node[])[];
}

/** A program, with what `explain` tells of how it came about. */
export interface Lowering extends Planned {
  /** The graph after the passes. */
  readonly graph: Graph;
  readonly passes: PassCounts;
}

export interface LowerOptions {
  /** Those of the graph's symbols. Lowering adds to them, and they become the program's guards. */
  readonly assumptions?: Assumptions;
  readonly skippedPasses?: readonly string[];
}

/** For a graph that the passes are done with. */
export function* planKernels<P extends Planner>(graph: Graph, rules: KernelTable<P>, planner: P): Steps<Planned> {
  const scheduled = yield* schedule(graph, (node) => rules.get(node.op)?.place?.(node, planner) ?? freshPlace(node));
  graph.nodes.forEach(guardNode);
  yield;
  const { placement } = scheduled;
  const { launches } = planner;
  const kernels: KernelReport[] = [];
  const groups: (readonly Node[])[] = [];
  for (const kernel of scheduled.kernels) {
    yield;
    if (kernel.kind === 'fused') {
      planner.addFused(kernel, placement);
      admitEmptyLoops(planner, kernels.length, kernel, kernel.matmul && rules.get(kernel.matmul.op));
    } else {
      const { node } = kernel;
      for (const input of addressedInputs(node)) planner.places.set(input, placement.placeOf(input));
      const [rule, output] = [getKnown(rules, node.op), placement.placeOf(node)];
      rule.plan(planner, node, output);
      admitEmptyOperands(planner, kernels.length, node, output, rule);
    }
    for (let at = kernels.length; at < launches.length; at++) {
      kernels.push(reportOf(kernel, kernelNameOf(launches[at])));
      groups.push(kernel.kind === 'fused' ? kernel.ops : [kernel.node]);
      launches[at] = { ...launches[at], ops: kernels[at].ops };
    }
  }
  return { program: planner.finish(graph.outputs.map((output) => placement.placeOf(output))), kernels, groups };
}

function* lowerPreparations(
  graphs: readonly PrepareGraph[],
  lowerEager: (graph: Graph) => Program,
): Steps<Preparation[]> {
  // A model's layers do the same to their weights.
  const programs = new Map<string, Program>();
  const preparations: Preparation[] = [];
  for (const { graph, inputs } of graphs) {
    const key = printGraph(graph);
    preparations.push({ key, inputs, program: getOrAdd(programs, key, () => lowerEager(graph)) });
    yield;
  }
  return preparations;
}

export function* lower<P extends Planner>(
  traced: Graph,
  target: Target<P>,
  options: LowerOptions = {},
): Steps<Lowering> {
  const { assumptions, skippedPasses = [] } = options;
  const stays = (node: Node): boolean => hasKernel(target.kernels, node);
  const split = yield* optimise(traced, stays, [...skippedPasses, ...target.skippedPasses], target.passes);
  const passes = split.counts;
  let graph = split.main;
  for (const pass of target.latePasses) graph = yield* runPassInSteps(graph, pass, passes);
  const planned = yield* planKernels(graph, target.kernels, target.plannerFor(graph));
  const preparations = yield* lowerPreparations(split.preparations, (each) => target.lowerEager(each));
  const program = { ...planned.program, preparations, guards: assumptions?.guards ?? [] };
  logFusion(planned.kernels);
  log('program', () => `\n${printProgram(program)}`);
  return { ...planned, program, graph, passes };
}
