// From a traced graph to a program, for any target: the passes, the schedule, and then each kernel's launches.
import type { Graph } from '../ir/graph.js';
import type { Node } from '../ir/node.js';
import { printGraph } from '../ir/print.js';
import type { Assumptions } from '../ir/symbols.js';
import { addressedInputs } from '../loops/placement.js';
import { schedule } from '../loops/schedule.js';
import { isControl } from '../ops/control.js';
import { everywhere } from '../passes/bodies.js';
import { runPasses } from '../passes/pass.js';
import type { PassCounts } from '../passes/pass.js';
import { optimise } from '../passes/pipeline.js';
import type { PrepareGraph } from '../passes/prepare.js';
import { freshPlace } from '../program/place.js';
import type { Place } from '../program/place.js';
import { kernelNameOf, printProgram } from '../program/print.js';
import type { Preparation, Program } from '../program/program.js';
import { getKnown, getOrAdd } from '../support/collections.js';
import { log } from '../support/log.js';
import type { Steps } from '../support/steps.js';
import { planControl } from './control.js';
import { admitEmptyLoops, admitEmptyOperands, guardNode } from './empty-sizes.js';
import type { Planner } from './planner.js';
import { logFusion, reportOf } from './report.js';
import type { KernelReport } from './report.js';
import { hasKernel } from './target.js';
import type { KernelTable, Target } from './target.js';

interface Planned {
  readonly program: Program;
  /** One for each launch that was planned. A branch or loop has one, and then those of its bodies. */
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

interface PlannedGraph extends Omit<Planned, 'program'> {
  readonly outputs: readonly Place[];
}

/** Adds the launches of a whole graph, or of a body whose inputs are at these places. */
function* planGraph<P extends Planner>(
  graph: Graph,
  rules: KernelTable<P>,
  planner: P,
  inputs?: readonly Place[],
): Steps<PlannedGraph> {
  const externalPlace = (node: Node): Place => rules.get(node.op)?.place?.(node, planner) ?? freshPlace(node);
  const { kernels: scheduled, placement } = yield* schedule(graph, externalPlace, inputs);
  graph.nodes.forEach(guardNode);
  yield;
  const { launches } = planner;
  const kernels: KernelReport[] = [];
  const groups: (readonly Node[])[] = [];
  for (const kernel of scheduled) {
    yield;
    const first = launches.length;
    if (kernel.kind === 'fused') {
      planner.addFused(kernel, placement);
      admitEmptyLoops(planner, first, kernel, kernel.matmul && rules.get(kernel.matmul.op));
    } else {
      const { node } = kernel;
      for (const input of addressedInputs(node)) planner.places.set(input, placement.placeOf(input));
      if (isControl(node)) {
        const reports = [reportOf(kernel, node.op.label)];
        yield* planControl(planner, node, function* (body, places) {
          const planned = yield* planGraph(body, rules, planner, places);
          reports.push(...planned.kernels);
          return planned.outputs;
        });
        kernels.push(...reports);
        groups.push(...reports.map(() => [node]));
        for (let at = first; at < launches.length; at++) launches[at] = { ops: reports[0].ops, ...launches[at] };
        continue;
      }
      const [rule, output] = [getKnown(rules, node.op), placement.placeOf(node)];
      rule.plan(planner, node, output);
      admitEmptyOperands(planner, first, node, output, rule);
    }
    for (let at = first; at < launches.length; at++) {
      const report = reportOf(kernel, kernelNameOf(launches[at]));
      kernels.push(report);
      groups.push(kernel.kind === 'fused' ? kernel.ops : [kernel.node]);
      launches[at] = { ...launches[at], ops: report.ops };
    }
  }
  return { outputs: graph.outputs.map((output) => placement.placeOf(output)), kernels, groups };
}

/** For a graph that the passes are done with. */
export function* planKernels<P extends Planner>(graph: Graph, rules: KernelTable<P>, planner: P): Steps<Planned> {
  const { outputs, kernels, groups } = yield* planGraph(graph, rules, planner);
  return { program: planner.finish(outputs), kernels, groups };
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
  const graph = yield* everywhere(split.main, (each) => runPasses(each, target.latePasses, passes));
  const planned = yield* planKernels(graph, target.kernels, target.plannerFor(graph));
  const preparations = yield* lowerPreparations(split.preparations, (each) => target.lowerEager(each));
  const program = { ...planned.program, preparations, guards: assumptions?.guards ?? [] };
  logFusion(planned.kernels);
  log('program', () => `\n${printProgram(program)}`);
  return { ...planned, program, graph, passes };
}
