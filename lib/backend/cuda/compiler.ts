// A graph to CUDA source and the program that launches it.
import { printCudaKernel } from '../../codegen/cuda-kernel.js';
import { kernelName, printModule } from '../../codegen/cuda-module.js';
import type { CudaKernel } from '../../codegen/cuda-module.js';
import type { Graph } from '../../ir/graph.js';
import type { Node } from '../../ir/node.js';
import { product } from '../../ir/size.js';
import { freshPlace } from '../../loops/place.js';
import { addressedInputs } from '../../loops/placement.js';
import type { Placement } from '../../loops/placement.js';
import { schedule } from '../../loops/schedule.js';
import type { FusedKernel } from '../../loops/schedule.js';
import { tiledAttention } from '../../ops/attention.js';
import { decomposer } from '../../passes/decompose.js';
import { rule, runPass } from '../../passes/pass.js';
import type { PassCounts } from '../../passes/pass.js';
import { optimise } from '../../passes/pipeline.js';
import { mergeViews, removeEmpty } from '../../passes/simplify.js';
import { useWinograd } from '../../passes/winograd.js';
import type { KernelSource } from '../../runtime/kernel-loader.js';
import { getKnown } from '../../support/collections.js';
import { runToEnd } from '../../support/steps.js';
import type { Steps } from '../../support/steps.js';
import { attentionPlace } from '../attention-launch.js';
import type { KernelReport } from '../backend.js';
import { logFusion, reportOf, skippedPasses } from '../diagnostics.js';
import type { Launch, Program } from '../program.js';
import { lowerConvolutions } from './convolution.js';
import { inlineHeaders } from './headers.js';
import { cudaOps } from './ops.js';
import type { CompiledCudaProgram, CudaProgram, CudaTarget } from './planned.js';
import { CudaPlanner, gridFor, maxBlocks } from './planner.js';
import { productPasses, widenWeights } from './products.js';

/** A kernel takes 4 KB of them, and the first is for its faults. */
const maxParameters = 511;

const hasKernel = ({ op, kind }: Node): boolean => kind === 'matmul' || cudaOps.has(op);

const lowerings = [lowerConvolutions, ...productPasses];
const eagerPasses = [rule('decompose', decomposer(hasKernel)), removeEmpty, mergeViews, ...lowerings, widenWeights];

function planFused(planner: CudaPlanner, kernel: FusedKernel): void {
  const print = (general: boolean): ReturnType<typeof printCudaKernel> =>
    printCudaKernel(kernel, { multiprocessors: planner.target.multiprocessors, general });
  let printed = print(planner.general);
  if (printed.some(({ parameters }) => parameters.count > maxParameters)) printed = print(false);
  const points = product(Object.values(kernel.domain));
  for (const { body, parameters, threads, blocks } of printed) {
    const { places: operands, sizes, scalars } = parameters;
    const grid: Launch['grid'] = { threads, blocks: (valueOf) => Math.min(blocks(valueOf), maxBlocks) };
    planner.call({ header: 'generated.h', body, operands, sizes, scalars, grid, work: points, points });
  }
}

function planExternal(planner: CudaPlanner, node: Node, placement: Placement): void {
  for (const input of addressedInputs(node)) planner.places.set(input, placement.placeOf(input));
  const output = placement.placeOf(node);
  if (node.kind !== 'random') return getKnown(cudaOps, node.op).plan(planner, node, output);
  const [callee, count] = [`drawRandom<${node.attrs.normal}>`, product(node.shape)];
  const operands = [planner.placeOf(node.inputs[0]), output];
  planner.call({ header: 'random.h', callee, operands, sizes: [count], grid: gridFor(count) });
}

interface Planned {
  readonly program: Program;
  readonly kernels: readonly KernelReport[];
  readonly groups: readonly (readonly Node[])[];
}

function* plan(graph: Graph, planner: CudaPlanner): Steps<Planned> {
  const scheduled = yield* schedule(graph, (node) =>
    node.op === tiledAttention ? attentionPlace(node) : freshPlace(node),
  );
  const { placement } = scheduled;
  const launches: Launch[] = [];
  const kernels: KernelReport[] = [];
  const groups: (readonly Node[])[] = [];
  for (const kernel of scheduled.kernels) {
    yield;
    if (kernel.kind === 'fused') planFused(planner, kernel);
    else planExternal(planner, kernel.node, placement);
    for (const launch of planner.launches.splice(0)) {
      const report = reportOf(kernel, typeof launch.kernel === 'string' ? launch.kernel : kernelName(launch.kernel));
      launches.push({ ...launch, ops: report.ops });
      kernels.push(report);
      groups.push(kernel.kind === 'fused' ? kernel.ops : [kernel.node]);
    }
  }
  return { program: { launches, outputs: graph.outputs.map((output) => placement.placeOf(output)) }, kernels, groups };
}

function moduleOf(kernels: readonly CudaKernel[]): KernelSource {
  const { source, names } = printModule(kernels);
  return { source: inlineHeaders(source), names };
}

/** For known sizes. Each kernel is a module of its own and takes its numbers as parameters, so other graphs reuse it. */
export function planEagerForCuda(traced: Graph, target: CudaTarget): CudaProgram {
  const graph = eagerPasses.reduce((before, pass) => runPass(before, pass, {}), traced);
  const planner = new CudaPlanner(target, true);
  const { program } = runToEnd(plan(graph, planner));
  return { program, modules: planner.kernels.map((kernel) => moduleOf([kernel])) };
}

export function* planForCuda(traced: Graph, target: CudaTarget): Steps<CompiledCudaProgram> {
  const { main, preparations, counts } = yield* optimise(
    traced,
    hasKernel,
    [...skippedPasses(), useWinograd.name],
    lowerings,
  );
  const passes: PassCounts = { ...counts };
  const graph = runPass(main, widenWeights, passes);
  const planner = new CudaPlanner(target, false);
  const planned = yield* plan(graph, planner);
  logFusion(planned.kernels);
  return { ...planned, modules: [moduleOf(planner.kernels)], graph, passes, preparations };
}
