// The ops of one call from its start, or from a graph break, to the next. It is the recipe of each tensor that it makes.
import { backendOf } from '../backend/devices.js';
import type { Device } from '../backend/devices.js';
import type { RunResult } from '../execute/executable.js';
import type { View } from '../execute/view.js';
import type { Op } from '../ir/node.js';
import type { TensorType } from '../ir/shape.js';
import { attendToFailures, latestJob } from '../runtime/queue.js';
import type { Demand, Operand, Recipe } from '../tensor/recorder.js';
import { Tensor } from '../tensor/tensor.js';
import { diagnoseOnFailure, openJobOf } from './diagnosis.js';
import { countFallback, fallbacks } from './fallbacks.js';
import type { Fallback } from './fallbacks.js';
import { initialOutputs } from './graph-store.js';
import type { GraphStore } from './graph-store.js';
import { isRehearsing } from './precompile.js';
import { evaluateEagerly, valuesOf } from './replay.js';
import type { Evaluation, Recording } from './replay.js';
import { pathTo } from './trace-tree.js';
import type { Step } from './trace-tree.js';
import type { TracedGraph } from './traced-graph.js';
import { Variant } from './variant.js';

/** What a segment has run on generated kernels. */
export interface CompiledRun {
  readonly variant: Variant;
  readonly device: Device;
  readonly numbers: readonly number[];
  readonly inputs: readonly View[];
  /** One for each step, and where the inputs are among them. */
  readonly tensors: readonly Tensor[];
  readonly inputPositions: readonly number[];
}

/** The call that a segment belongs to. */
export interface Owner {
  readonly firstSerial: number;
  isCaptured(tensor: Tensor): boolean;
  /** Runs the open segment, because this tensor is needed. */
  breakGraph(tensor: Tensor, demand: Demand): void;
  /** Throws under `fullgraph`. */
  fallBack(fallback: Fallback): void;
  onCompiledRun?(run: CompiledRun): void;
}

/** How much of what an escape computes on its way is kept, for other escapes of the same call. */
const bytesForSiblings = 64 << 20;

const noTensors: Tensor[] = [];

let segments = 0;

/** An input's `position` is where the latest segment to take one in has it, which spares each segment a Map. */
let positionsAreOf = 0;

export class Segment implements Recipe {
  opCount = 0;
  private readonly id = ++segments;
  private last: Step;
  private readonly numbers: number[] = [];
  private readonly inputs: View[] = [];
  /** One for each step. Closing lets go of these and of the owner, so that an escape holds neither. */
  private tensors: Tensor[] = [];
  private graph: TracedGraph | undefined;
  private recorded: (Recording & { values: (View | undefined)[] }) | undefined;

  constructor(
    private readonly store: GraphStore,
    private owner: Owner | undefined,
    /** Of all its tensors. */
    readonly device: Device,
  ) {
    this.last = store.tree.rootFor(device);
  }

  record(
    op: Op,
    operands: readonly Operand[],
    attrs: unknown,
    sizes: readonly number[],
    type: TensorType<number>,
  ): Tensor {
    const { numbers, tensors } = this;
    // Entries first, and nothing else until all are in: one may throw, and the trace must then still be whole.
    for (let at = 0; at < operands.length; at++) {
      const operand = operands[at];
      if (typeof operand !== 'number' && operand.recipe !== this) this.enter(operand);
    }
    this.last = this.store.tree.next(this.last, op, operands, attrs, sizes.length);
    for (let at = 0; at < operands.length; at++) {
      const operand = operands[at];
      if (typeof operand === 'number') numbers.push(operand);
    }
    for (let at = 0; at < sizes.length; at++) numbers.push(sizes[at]);
    this.opCount++;
    const result = new Tensor(type, this.device, undefined, this, tensors.length);
    tensors.push(result);
    return result;
  }

  /** Ends the segment, and runs it as one graph. With `onlyCompile`, its tensors are left as `close` leaves them. */
  run(needed: readonly Tensor[], onlyCompile: boolean): void {
    const { tensors, store } = this;
    const owner = this.owner as Owner;
    this.close();
    if (this.opCount === 0) return;
    attendToFailures();
    const { stats, settings, observer } = store.context;
    const backend = backendOf(this.device);
    const asked: number[] = [];
    for (const { recipe, position } of needed) if (recipe === this) asked.push(position);
    const graph = (this.graph = store.find(this.last, asked, backend, owner.firstSerial));
    if (onlyCompile && isRehearsing()) return graph?.noteChanges(this.numbers);

    if (settings.backend !== 'eager') {
      const variant =
        graph?.variantFor(this.numbers, tensors, this.inputs) ?? fallbacks.graphLimit(store.tree.firstSite);
      if (onlyCompile) return;
      if (variant instanceof Variant) {
        const earlier = latestJob();
        const result = variant.run(this.inputs, this.numbers);
        if (result !== undefined) {
          this.watchForFaults(result.outputs, variant.outputs, earlier);
          stats.compiledRuns++;
          const { device, numbers, inputs } = this;
          owner.onCompiledRun?.({
            variant,
            device,
            numbers,
            inputs,
            tensors,
            inputPositions: (graph as TracedGraph).inputPositions,
          });
          return this.deliver(result, variant.outputs, tensors);
        }
      }
      const fallback = variant instanceof Variant ? variant.failure : variant;
      if (fallback !== undefined) owner.fallBack(fallback);
      if (observer === undefined) countFallback(fallback?.reason ?? 'compiling');
    }
    const positions = graph?.outputs ?? initialOutputs(this.recording().steps, asked);
    this.deliver(this.evaluate(positions), positions, tensors);
    stats.eagerRuns++;
  }

  /** Ends the segment with no run. Its tensors are computed if they are ever needed. */
  close(): void {
    this.owner = undefined;
    this.tensors = noTensors;
  }

  resolve(tensor: Tensor, demand: Demand): void {
    if (this.owner !== undefined) return this.owner.breakGraph(tensor, demand);
    // It escaped: the graph did not output it.
    const { position } = tensor;
    const { values } = this.recording();
    this.graph?.noteEscape(position);
    if (values[position] === undefined) {
      const { positions, outputs } = this.evaluate([position], bytesForSiblings);
      positions.forEach((computed, at) => (values[computed] = outputs[at]));
      // Other escapes may be computed from them after their tensors are disposed.
      for (const { storage } of outputs) storage.holders++;
    }
    tensor.fulfil(values[position] as View, this.store.id);
  }

  private evaluate(wanted: readonly number[], spareBytes?: number): Evaluation {
    const earlier = latestJob();
    const evaluation = evaluateEagerly(backendOf(this.device), this.recording(), wanted, spareBytes);
    this.watchForFaults(evaluation.outputs, evaluation.positions, earlier);
    return evaluation;
  }

  private watchForFaults(outputs: View[], positions: readonly number[], earlier: number): void {
    const job = openJobOf(outputs, earlier);
    if (job === undefined) return;
    const { numbers, inputs } = this;
    const steps = this.graph?.steps ?? this.recording().steps;
    diagnoseOnFailure(
      job,
      { backend: backendOf(this.device), steps, numbers, inputs, isChecked: true },
      outputs,
      positions,
    );
  }

  private deliver({ outputs, launches }: RunResult, positions: readonly number[], tensors: readonly Tensor[]): void {
    const { context, id } = this.store;
    context.stats.kernelLaunches += launches;
    for (let at = 0; at < positions.length; at++) tensors[positions[at]].fulfil(outputs[at], id);
  }

  private recording(): Recording & { values: (View | undefined)[] } {
    if (this.recorded !== undefined) return this.recorded;
    const steps = this.graph?.steps ?? pathTo(this.last);
    return (this.recorded = { steps, numbers: this.numbers, values: valuesOf(steps, this.inputs) });
  }

  /** Gives a tensor from outside the segment its position in it. */
  private enter(tensor: Tensor): void {
    // Before the look-up, so that a tensor that has been disposed since is refused as it is in eager mode.
    const view = tensor.materialise('eagerUse');
    const { numbers, tensors } = this;
    if (positionsAreOf !== this.id) {
      positionsAreOf = this.id;
      for (let position = 0; position < tensors.length; position++) tensors[position].position = position;
    }
    if (tensor.position < tensors.length && tensors[tensor.position] === tensor) return;

    const { dtype, shape, strides, contiguous } = view;
    const captured = (this.owner as Owner).isCaptured(tensor);
    this.last = this.store.tree.enter(this.last, dtype, shape.length, !contiguous, captured);
    for (let dim = 0; dim < shape.length; dim++) numbers.push(shape[dim]);
    if (!contiguous) for (const stride of strides) numbers.push(stride);
    this.inputs.push(view);
    tensor.position = tensors.push(tensor) - 1;
  }
}
