// What the CUDA compiler hands to the runtime. Making it needs no GPU and no library of NVIDIA's.
import type { Preparation } from '../../passes/prepare.js';
import type { KernelSource } from '../../runtime/kernel-loader.js';
import type { Compilation } from '../backend.js';
import type { Program } from '../program.js';

export interface CudaTarget {
  /** 90 for compute capability 9.0. */
  readonly architecture: number;
  readonly multiprocessors: number;
}

export interface CudaProgram {
  /** A launch's kernel number counts through the names of all the modules, in order. */
  readonly program: Program;
  /** Each is compiled and cached on its own, by its source. */
  readonly modules: readonly KernelSource[];
}

export interface CompiledCudaProgram extends CudaProgram, Pick<Compilation, 'kernels' | 'graph' | 'groups' | 'passes'> {
  readonly preparations: readonly Preparation[];
}
