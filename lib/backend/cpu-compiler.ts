// A graph to generated C++ and the program that launches it.
import { printKernel } from '../codegen/cpp-kernel.js';
import { CppLibrary } from '../codegen/cpp-library.js';
import type { Graph } from '../ir/graph.js';
import type { Node } from '../ir/node.js';
import { plus, product } from '../ir/size.js';
import { freshPlace } from '../loops/place.js';
import type { Place } from '../loops/place.js';
import { addressedInputs } from '../loops/placement.js';
import type { Placement } from '../loops/placement.js';
import { schedule } from '../loops/schedule.js';
import type { ExternalKernel, FusedKernel } from '../loops/schedule.js';
import { isTiledAttention } from '../ops/attention.js';
import { byteMatmul } from '../ops/integer-matmul.js';
import { optimise } from '../passes/pipeline.js';
import { compileInBackground, compileNow, loadCached } from '../runtime/kernel-loader.js';
import type { LoadedKernels } from '../runtime/kernel-loader.js';
import { getKnown } from '../support/collections.js';
import { log } from '../support/log.js';
import type { Steps } from '../support/steps.js';
import { attentionLaunch, attentionPlace } from './attention-launch.js';
import type { Compilation, Executable, KernelReport } from './backend.js';
import { cpuLinking } from './bind.js';
import { logFusion, reportOf, skippedPasses } from './diagnostics.js';
import { EagerPlanner } from './eager-planner.js';
import { runEager } from './eager.js';
import { makeExecutable } from './executable.js';
import { packedForm } from './packed.js';
import { prebuiltOps } from './prebuilt-ops.js';
import type { Launch } from './program.js';
import { tablesAmong } from './tables.js';
import { hasAlignedBlocks, productCore, randomLaunch } from './tuned.js';

const isConstant = ({ allocation }: Place): boolean => allocation.constant === true;

function externalLaunches({ node }: ExternalKernel, placement: Placement): Launch[] {
  const placeOf = (operand: Node): Place => placement.placeOf(operand);
  if (node.kind === 'random') return [randomLaunch(node, placeOf(node.inputs[0]), placeOf(node))];
  if (isTiledAttention(node)) return [attentionLaunch(node, placeOf, placeOf(node))];
  const planner = new EagerPlanner(isConstant);
  for (const input of addressedInputs(node)) planner.places.set(input, placeOf(input));
  getKnown(prebuiltOps, node.op).plan(planner, node, placeOf(node));
  return planner.launches;
}

function fusedLaunch(
  kernel: FusedKernel,
  placement: Placement,
  library: CppLibrary,
  isWeight: (right: Place) => boolean,
): Launch {
  const { matmul } = kernel;
  const core = matmul && productCore(matmul, (operand) => placement.placeOf(operand), isWeight);
  const { body, parameters, work } = printKernel(
    kernel,
    matmul && core && { operands: core.operands.length, sizes: core.sizes.length, aligned: hasAlignedBlocks(matmul) },
  );
  return {
    kernel: library.add(body),
    operands: [...(core?.operands ?? []), ...parameters.places],
    sizes: [...(core?.sizes ?? []), ...parameters.sizes],
    scalars: parameters.scalars,
    work: plus(work, core?.work ?? 0),
    multiplyAdds: core?.multiplyAdds,
    points: product(Object.values(kernel.domain)),
  };
}

function hasKernel(node: Node): boolean {
  const { op } = node;
  return isTiledAttention(node) || op === byteMatmul || prebuiltOps.has(op);
}

export function* compileForCpu(traced: Graph): Steps<Compilation> {
  const { main, preparations, counts } = yield* optimise(traced, hasKernel, skippedPasses());
  const { kernels, placement } = yield* schedule(main, (node) =>
    isTiledAttention(node) ? attentionPlace(node) : freshPlace(node),
  );
  const tables = tablesAmong(main.inputs, main.nodes);
  const isWeight = (right: Place): boolean => isConstant(right) && !tables.includes(right.allocation.input ?? -1);
  const library = new CppLibrary();
  const launches: Launch[] = [];
  const reports: KernelReport[] = [];
  const groups: (readonly Node[])[] = [];
  for (const kernel of kernels) {
    yield;
    const fused = kernel.kind === 'fused';
    for (const launch of fused
      ? [fusedLaunch(kernel, placement, library, isWeight)]
      : externalLaunches(kernel, placement)) {
      const report = reportOf(kernel, typeof launch.kernel === 'string' ? launch.kernel : library.names[launch.kernel]);
      launches.push({ ...launch, ops: report.ops });
      reports.push(report);
      groups.push(fused ? kernel.ops : [kernel.node]);
    }
  }
  const program = { launches, outputs: main.outputs.map((output) => placement.placeOf(output)) };

  const code = { source: library.source, names: library.names };
  logFusion(reports);
  log('code', () => `\n${code.source}`);

  const packed = launches.flatMap(({ operands }) =>
    operands.flatMap(({ allocation: { packedFrom, input } }) => (packedFrom ? (input ?? []) : [])),
  );
  const executable = ({ first, fromCache }: LoadedKernels): Executable =>
    makeExecutable(
      { program, preparations, runEager, linking: cpuLinking(first), fromCache },
      { pack: packedForm, kept: false },
    );
  return {
    source: code.source,
    kernels: reports,
    graph: main,
    groups,
    passes: counts,
    preparedInputs: [...new Set([...preparations.flatMap(({ inputs }) => inputs), ...packed])].filter(
      (input) => input < traced.inputs.length,
    ),
    loadCached() {
      const loaded = loadCached(code);
      return loaded && executable(loaded);
    },
    compileNow: () => executable(compileNow(code)),
    compileInBackground: async () => executable(await compileInBackground(code)),
  };
}
