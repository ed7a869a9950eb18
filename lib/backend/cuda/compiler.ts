// A graph to CUDA source and the program that launches it.
import type { Graph } from '../../ir/graph.js';
import type { Steps } from '../../support/steps.js';
import type { CompiledCudaProgram, CudaProgram, CudaTarget } from './planned.js';

export function planEagerForCuda({ outputs }: Graph, _target: CudaTarget): CudaProgram {
  throw new Error(`${outputs[0].op.name} has no kernel for a GPU`);
}

export function* planForCuda({ outputs }: Graph, _target: CudaTarget): Steps<CompiledCudaProgram> {
  yield;
  throw new Error(`${outputs[0].op.name} has no kernel for a GPU`);
}
