// What differs between the CPU and a GPU once there is a plan.
import type { Launch, Program } from '../program/program.js';
import type { Gpu } from '../runtime/cuda/gpu.js';
import type { Memory } from '../runtime/storage.js';
import { bind } from './bind.js';
import type { Plan } from './bind.js';
import { dispatcher } from './dispatch.js';

export interface Processor {
  readonly gpu: Gpu | undefined;
  allocate(byteLength: number): Memory;
  /** For a program of known sizes, such as a preparation. */
  plan(program: Program): Plan;
  /** For launches that `copyLaunch` has made. */
  planCopies(launches: readonly Launch[]): Plan;
}

export const host: Processor = {
  gpu: undefined,
  allocate: (byteLength) => dispatcher.allocate(byteLength),
  plan: (program) => bind(program, []),
  planCopies: (launches) => bind({ launches, outputs: [] }, []),
};
