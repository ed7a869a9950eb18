// What differs between the CPU and a GPU once there is a plan.
import type { Gpu } from '../runtime/cuda/gpu.js';
import type { Memory } from '../runtime/storage.js';
import { bind } from './bind.js';
import type { Plan } from './bind.js';
import { dispatcher } from './dispatch.js';
import type { Launch } from './program.js';

export interface Processor {
  readonly gpu: Gpu | undefined;
  allocate(byteLength: number): Memory;
  /** For launches that `copyLaunch` has made. */
  planCopies(launches: readonly Launch[]): Plan;
}

export const host: Processor = {
  gpu: undefined,
  allocate: (byteLength) => dispatcher.allocate(byteLength),
  planCopies: (launches) => bind({ launches, outputs: [] }, []),
};
