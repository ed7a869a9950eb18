// A CUDA program with its kernels' numbers on one GPU.
import { builtInLaunch } from '../../runtime/cuda/gpu.js';
import type { Gpu } from '../../runtime/cuda/gpu.js';
import type { GpuModule } from '../../runtime/cuda/modules.js';
import { range } from '../../support/collections.js';
import { bind } from '../bind.js';
import type { Linking, Plan } from '../bind.js';
import { updatingInPlace } from '../in-place.js';
import type { Program } from '../program.js';
import type { CudaProgram } from './planned.js';
import { withStridedCopies } from './strided-copy.js';

/** That of the driver's own allocations, which cuBLASLt's fastest kernels want. */
const arenaAlignment = 256;

export interface LinkedProgram {
  readonly program: Program;
  readonly linking: Linking;
  readonly modules: readonly GpuModule[];
}

/** Compiles nothing. */
export function link(gpu: Gpu, planned: CudaProgram): LinkedProgram {
  const { program, modules: sources } = withStridedCopies(planned);
  const named = sources.filter(({ names }) => names.length > 0);
  const modules = named.map((source) => gpu.modules.find(source));
  const multiplies = program.launches.some(({ kernel }) => kernel === 'cublasLt');
  gpu.expectToLoad(multiplies ? [...modules, 'cublasLt'] : modules);
  const ids = named.flatMap(({ names }, at) => range(names.length, modules[at].first));
  const kernelId = (kernel: string | number): number =>
    typeof kernel === 'string' ? builtInLaunch(kernel) : ids[kernel];
  return { program, linking: { kernelId, arenaAlignment }, modules };
}

/** For a program of known sizes. Its first run waits for the kernels in the queue. */
export function planAtOnce(gpu: Gpu, planned: CudaProgram): Plan {
  const { program, linking, modules } = link(gpu, planned);
  const plan = bind(updatingInPlace(program), [], linking);
  // A failure reaches the caller with the run's results.
  for (const module of modules) module.compileInBackground().catch(() => {});
  return plan;
}
