import type { Graph } from '../../ir/graph.js';
import { printGraph } from '../../ir/print.js';
import { byteLengthOf } from '../../ir/shape.js';
import type { TensorType } from '../../ir/shape.js';
import type { Gpu } from '../../runtime/cuda/gpu.js';
import type { DeviceBytes } from '../../runtime/cuda/memory.js';
import { throwFaultOf, whenFinished } from '../../runtime/queue.js';
import type { Job } from '../../runtime/queue.js';
import { allocateBytes, allocateUnshared, Storage } from '../../runtime/storage.js';
import type { Steps } from '../../support/steps.js';
import type { Backend, Compilation, Device, Executable } from '../backend.js';
import type { Plan } from '../bind.js';
import { cpu } from '../cpu.js';
import type { RunResult } from '../eager.js';
import { makeExecutable } from '../executable.js';
import { execute } from '../execute.js';
import type { Processor } from '../processor.js';
import { bytesOf, wholeView } from '../view.js';
import type { View } from '../view.js';
import { planEagerForCuda, planForCuda } from './compiler.js';
import { link, planAtOnce } from './linked.js';

/** Planning an eager op generates its source again, which takes far longer than launching it. */
const maxEagerPlans = 4096;

export class CudaBackend implements Backend {
  private readonly processor: Processor;
  private readonly eagerPlans = new Map<string, Plan>();

  constructor(
    readonly device: Device,
    private readonly gpu: Gpu,
  ) {
    this.processor = {
      gpu,
      allocate: (byteLength) => gpu.memory.allocate(byteLength),
      planCopies: (launches) => planAtOnce(gpu, { program: { launches, outputs: [] }, modules: [] }),
    };
  }

  adopt(bytes: Uint8Array, type: TensorType<number>): View {
    return this.fromHost(cpu.adopt(bytes, type));
  }

  copyIn(bytes: Uint8Array, type: TensorType<number>): View {
    return this.fromHost(cpu.copyIn(bytes, type));
  }

  fromHost(view: View): View {
    const host = bytesOf(view) as Uint8Array;
    const bytes = this.gpu.memory.allocate(host.byteLength);
    return wholeView(new Storage(bytes, this.gpu.transfer('upload', host, bytes, view.storage.job)), view);
  }

  toHost(view: View): View {
    const host = allocateBytes(byteLengthOf(view));
    return wholeView(new Storage(host, this.download(view, host)), view);
  }

  peek(): undefined {
    return undefined;
  }

  readSync(view: View): Uint8Array {
    return cpu.readSync(this.toHost(view));
  }

  async read(view: View): Promise<Uint8Array> {
    const host = allocateUnshared(byteLengthOf(view));
    const job = this.download(view, host);
    if (job !== undefined) await whenFinished(job);
    throwFaultOf(job);
    return host;
  }

  runEager(graph: Graph, inputs: readonly View[], kept = false): RunResult {
    const { eagerPlans, gpu, processor } = this;
    const key = printGraph(graph);
    let plan = eagerPlans.get(key);
    if (plan === undefined) {
      if (eagerPlans.size >= maxEagerPlans) eagerPlans.clear();
      eagerPlans.set(key, (plan = planAtOnce(gpu, planEagerForCuda(graph, gpu.facts))));
    }
    return { outputs: execute(plan, inputs, [], { processor, kept }), launches: plan.launches.length };
  }

  *compile(traced: Graph): Steps<Compilation> {
    const planned = yield* planForCuda(traced, this.gpu.facts);
    const { kernels, graph, groups, passes, preparations } = planned;
    const { program, linking, modules } = link(this.gpu, planned);
    const runEager = this.runEager.bind(this);
    const executable = (fromCache: boolean): Executable =>
      makeExecutable({ program, preparations, linking, fromCache, runEager }, { processor: this.processor });
    return {
      source: planned.modules.map(({ source }) => source).join('\n'),
      kernels,
      graph,
      groups,
      passes,
      preparedInputs: [...new Set(preparations.flatMap(({ inputs }) => inputs))].filter(
        (input) => input < traced.inputs.length,
      ),
      loadCached: () => (modules.every(({ isReady }) => isReady) ? executable(modules.length > 0) : undefined),
      compileNow() {
        for (const module of modules) module.compileNow();
        return executable(false);
      },
      async compileInBackground() {
        await Promise.all(modules.map((module) => module.compileInBackground()));
        return executable(false);
      },
    };
  }

  private download(view: View, host: Uint8Array): Job | undefined {
    const bytes = bytesOf(view) as DeviceBytes;
    return this.gpu.transfer('download', host, bytes, view.storage.job);
  }
}
