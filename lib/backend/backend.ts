// What a device provides. Tensors and capture reach kernels and device memory through this alone.
import type { Graph } from '../ir/graph.js';
import type { Node } from '../ir/node.js';
import type { TensorType } from '../ir/shape.js';
import type { PassCounts } from '../passes/pass.js';
import type { Steps } from '../support/steps.js';
import type { RunResult } from './eager.js';
import type { View } from './view.js';

export type Device = 'cpu' | 'cuda' | `cuda:${number}`;

export interface KernelReport {
  /** The kernel's name in the source, or the prebuilt one's. Equal kernels share a name. */
  readonly name: string;
  /** The ops that it fuses. */
  readonly ops: readonly string[];
  readonly description: string;
}

export interface Executable {
  readonly fromCache: boolean;
  run(inputs: readonly View[], numbers: readonly number[]): RunResult;
}

/** A graph's source code, and the ways to make it run. */
export interface Compilation {
  readonly source: string;
  /** One for each launch. */
  readonly kernels: readonly KernelReport[];
  /** The graph after the passes. */
  readonly graph: Graph;
  /** For each launch, the nodes of that graph that it computes. A node that is computed again is in several. */
  readonly groups: readonly (readonly Node[])[];
  readonly passes: PassCounts;
  /** The inputs that something is computed from once, and kept. */
  readonly preparedInputs: readonly number[];
  loadCached(): Executable | undefined;
  compileNow(): Executable;
  compileInBackground(): Promise<Executable>;
}

export interface Backend {
  /** The first GPU's is 'cuda'. */
  readonly device: Device;
  /** The bytes become the backend's: nobody may write to them any more. */
  adopt(bytes: Uint8Array, type: TensorType<number>): View;
  /** A copy, made before this returns. */
  copyIn(bytes: Uint8Array, type: TensorType<number>): View;
  /** A contiguous view's elements, on their way from the CPU to this device, or back. */
  fromHost(view: View): View;
  toHost(view: View): View;
  /** The elements of a contiguous view, if that needs no waiting and no copy. They last until the next run. */
  peek(view: View): Uint8Array | undefined;
  /** Likewise, but blocking. Throws the fault of the run that made them. */
  readSync(view: View): Uint8Array;
  /** The caller's own copy, made without blocking. */
  read(view: View): Promise<Uint8Array>;
  /** `kept` is for work on weights, whose results stay for good. */
  runEager(graph: Graph, inputs: readonly View[], kept?: boolean): RunResult;
  compile(graph: Graph): Steps<Compilation>;
}
