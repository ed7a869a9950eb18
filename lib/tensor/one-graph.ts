// An op with regions cannot run an op at a time. Outside `compile`, it is recorded here and run on the eager kernels.
import { backendOf } from '../backend/devices.js';
import type { Device } from '../backend/devices.js';
import { inputFor } from '../backend/eager.js';
import type { View } from '../execute/view.js';
import * as build from '../ir/build.js';
import { mayMeetDataError } from '../ir/data-errors.js';
import { makeGraph } from '../ir/graph.js';
import { makeNode } from '../ir/node.js';
import type { Node, Op } from '../ir/node.js';
import { outlined } from '../ir/region.js';
import type { TensorType } from '../ir/shape.js';
import { abortOn, attendToFailures, latestJob } from '../runtime/queue.js';
import { getOrAdd } from '../support/collections.js';
import { userSite } from '../support/site.js';
import { scalarDType } from './apply.js';
import { activeRecorder, withRecorder } from './recorder.js';
import type { Operand, Recipe, Recorder } from './recorder.js';
import { Tensor } from './tensor.js';

class EagerGraph implements Recorder, Recipe {
  active = true;
  private readonly nodes: Node[] = [];
  private readonly signals: AbortSignal[] = [];
  private readonly inputs = new Map<View, Node>();

  record(
    op: Op,
    operands: readonly Operand[],
    attrs: unknown,
    sizes: readonly number[],
    type: TensorType<number>,
    device: Device,
  ): Tensor {
    const dtype = scalarDType(op, operands.find((operand) => typeof operand !== 'number')?.dtype);
    const inputs = operands.map((each) => (typeof each === 'number' ? build.scalar(each, dtype) : this.nodeOf(each)));
    return new Tensor(type, device, undefined, this, this.nodes.push(outlined(makeNode(op, inputs, attrs, sizes))) - 1);
  }

  onSignal(signal: AbortSignal): void {
    this.signals.push(signal);
  }

  resolve(): never {
    throw new Error('a value was needed in the middle of an op. This is a bug in tracefuse');
  }

  run(results: readonly Tensor[]): void {
    const own = results.filter(({ recipe }) => recipe === this);
    if (own.length === 0) return;
    attendToFailures();
    const graph = makeGraph(
      [...this.inputs.values()],
      own.map((result) => this.nodeOf(result)),
    );
    const earlier = latestJob();
    const { outputs } = backendOf(own[0].device).runEager(graph, [...this.inputs.keys()]);
    for (const signal of this.signals) abortOn(signal, earlier);
    own.forEach((result, at) => result.fulfil(outputs[at]));
    const job = outputs.map(({ storage }) => storage.job).find((each) => each !== undefined && each.id > earlier);
    if (job !== undefined && graph.nodes.some(mayMeetDataError)) job.blame(userSite());
  }

  private nodeOf(tensor: Tensor): Node {
    if (tensor.recipe === this) return this.nodes[tensor.position];
    const view = tensor.materialise('eagerUse');
    return getOrAdd(this.inputs, view, () => inputFor(view));
  }
}

/** The ops of `work` join the graph that is being recorded, or else run as one. Only its results get values. */
export function asOneGraph<Results extends readonly Tensor[]>(work: () => Results): Results {
  if (activeRecorder() !== undefined) return work();
  const graph = new EagerGraph();
  try {
    const results = withRecorder(graph, work);
    graph.run(results);
    return results;
  } finally {
    graph.active = false;
  }
}
