// A graph to generated C++ and the program that launches it.
import { printKernel } from '../codegen/cpp-kernel.js';
import { CppLibrary } from '../codegen/cpp-library.js';
import type { Graph } from '../ir/graph.js';
import { isOp } from '../ir/node.js';
import type { Node } from '../ir/node.js';
import { formatShape, formatType } from '../ir/shape.js';
import { plus } from '../ir/size.js';
import { freshPlace } from '../loops/place.js';
import type { Place } from '../loops/place.js';
import type { Placement } from '../loops/placement.js';
import { schedule } from '../loops/schedule.js';
import type { ExternalKernel, FusedKernel } from '../loops/schedule.js';
import { tiledAttention } from '../ops/attention.js';
import { optimise } from '../passes/pipeline.js';
import { compileInBackground, compileNow, loadCached } from '../runtime/kernel-loader.js';
import type { LoadedKernels } from '../runtime/kernel-loader.js';
import { log } from '../support/log.js';
import type { Compilation, Executable, KernelReport } from './backend.js';
import { cpuExecutable } from './cpu-executable.js';
import type { Launch } from './program.js';
import { attentionLaunch, attentionPlace, matmulCore, randomLaunch } from './tuned.js';

function externalLaunch({ node }: ExternalKernel, placement: Placement): Launch {
  const placeOf = (operand: Node): Place => placement.placeOf(operand);
  if (node.kind === 'random') return randomLaunch(node, placeOf(node.inputs[0]), placeOf(node));
  if (isOp(node, tiledAttention)) return attentionLaunch(node, placeOf, placeOf(node));
  throw new Error(`the CPU has no kernel for ${node.op.name}`);
}

function fusedLaunch(kernel: FusedKernel, placement: Placement, library: CppLibrary): Launch {
  const { body, parameters, work } = printKernel(kernel);
  const [left, ...rights] = kernel.matmul?.inputs.map((operand) => placement.placeOf(operand)) ?? [];
  const core = kernel.matmul && matmulCore(left, rights, (right) => right.allocation.constant === true);
  return {
    kernel: library.add(body),
    operands: [...(core?.operands ?? []), ...parameters.places],
    sizes: [...(core?.sizes ?? []), ...parameters.sizes],
    scalars: parameters.scalars,
    work: plus(work, core?.work ?? 0),
    multiplyAdds: core?.multiplyAdds,
  };
}

function reportOf(kernel: FusedKernel | ExternalKernel, name: string): KernelReport {
  if (kernel.kind === 'external') return { name, ops: [kernel.node.op.name], description: formatType(kernel.node) };
  const { domain, matmul, ops } = kernel;
  const loops = formatShape([domain.outer, domain.reduced, domain.inner].filter((size) => size !== 1));
  const shape = matmul
    ? `matmul of depth ${matmul.inputs[0].shape.at(-1)?.toString()} into`
    : domain.reduced === 1
      ? 'loop over'
      : 'reduction over';
  return { name, ops: ops.map((node) => node.op.name), description: `${shape} ${loops}` };
}

export function compileForCpu(traced: Graph): Compilation {
  const { main, preparations, counts } = optimise(traced, (node) => node.op === tiledAttention);
  const { kernels, placement } = schedule(main, (node) =>
    node.op === tiledAttention ? attentionPlace(node) : freshPlace(node),
  );
  const library = new CppLibrary();
  const launches = kernels.map((kernel) =>
    kernel.kind === 'fused' ? fusedLaunch(kernel, placement, library) : externalLaunch(kernel, placement),
  );
  const program = { launches, outputs: main.outputs.map((output) => placement.placeOf(output)) };

  const reports = launches.map(({ kernel }, at) =>
    reportOf(kernels[at], typeof kernel === 'string' ? kernel : library.names[kernel]),
  );
  const code = { source: library.source, names: library.names };
  log('fusion', () =>
    reports.map(({ name, description, ops }) => `\n  ${name}: ${description}: ${ops.join(' ')}`).join(''),
  );
  log('code', () => `\n${code.source}`);

  const packed = launches.flatMap(({ operands }) =>
    operands.flatMap(({ allocation: { packedFrom, input } }) => (packedFrom ? (input ?? []) : [])),
  );
  const executable = (loaded: LoadedKernels): Executable => cpuExecutable(program, preparations, loaded);
  return {
    source: code.source,
    kernels: reports,
    passes: counts,
    preparedInputs: [
      ...new Set([
        ...preparations.flatMap(({ inputs }) => inputs),
        ...packed.filter((input) => input < traced.inputs.length),
      ]),
    ],
    loadCached() {
      const loaded = loadCached(code);
      return loaded && executable(loaded);
    },
    compileNow: () => executable(compileNow(code)),
    compileInBackground: async () => executable(await compileInBackground(code)),
  };
}
