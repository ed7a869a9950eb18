// The ops of one call from its start, or from a graph break, to the next. It is the recipe of each tensor that it makes.
import { backendOf } from '../backend/devices.js';
import type { Device } from '../backend/devices.js';
import type { RunResult } from '../backend/eager.js';
import type { View } from '../backend/view.js';
import type { Op } from '../ir/node.js';
import { input } from '../ir/primitives.js';
import type { TensorType } from '../ir/shape.js';
import type { Demand, Operand, Recipe } from '../tensor/recorder.js';
import { Tensor } from '../tensor/tensor.js';
import { countFallback, fallbacks } from './fallbacks.js';
import type { Fallback } from './fallbacks.js';
import { initialOutputs } from './graph-store.js';
import type { GraphStore } from './graph-store.js';
import { evaluateEagerly } from './replay.js';
import type { Recording } from './replay.js';
import { pathTo, scalarOperand } from './trace-tree.js';
import type { Entry, Step } from './trace-tree.js';
import type { TracedGraph } from './traced-graph.js';

/** The call that a segment belongs to. */
export interface Owner {
  isCaptured(tensor: Tensor): boolean;
  /** Runs the open segment, because this tensor is needed. */
  breakGraph(tensor: Tensor, demand: Demand): void;
  /** Throws under `fullgraph`. */
  fallBack(fallback: Fallback): void;
}

/** What is needed only while ops are being added. Letting go of it frees the call and the other tensors. */
interface Open {
  readonly owner: Owner;
  readonly tensors: Tensor[];
  readonly consumed: boolean[];
  readonly entered: Map<Tensor, number>;
  readonly inputs: View[];
}

/** How much of what an escape computes on its way is kept, for other escapes of the same call. */
const bytesForSiblings = 64 << 20;

const noOperands: readonly number[] = [];

export class Segment implements Recipe {
  opCount = 0;
  private last: Step;
  private device: Device = 'cpu';
  private readonly numbers: number[] = [];
  private readonly values: (View | undefined)[] = [];
  private open: Open | undefined;
  private graph: TracedGraph | undefined;

  constructor(
    private readonly store: GraphStore,
    owner: Owner,
  ) {
    this.last = store.tree.root;
    this.open = { owner, tensors: [], consumed: [], entered: new Map(), inputs: [] };
  }

  record(
    op: Op,
    operands: readonly Operand[],
    attrs: unknown,
    sizes: readonly number[],
    type: TensorType<number>,
  ): Tensor {
    const open = this.open as Open;
    // Entries first, and nothing else until all are in: one may throw, and the trace must then still be whole.
    const positions = operands.map((operand) => {
      if (typeof operand === 'number') return scalarOperand;
      return operand.recipe === this ? operand.position : this.enter(open, operand);
    });
    for (let at = 0; at < operands.length; at++) {
      if (positions[at] === scalarOperand) this.numbers.push(operands[at] as number);
      else open.consumed[positions[at]] = true;
    }
    for (const size of sizes) this.numbers.push(size);
    this.last = this.store.tree.next(this.last, op, positions, attrs, sizes.length);
    this.opCount++;
    const result = new Tensor(type, this.device, undefined, this, open.tensors.length);
    this.append(open, result, undefined);
    return result;
  }

  /** Ends the segment, and runs it as one graph. */
  run(needed: readonly Tensor[]): void {
    const { owner, tensors, consumed, inputs } = this.open as Open;
    this.close();
    if (this.opCount === 0) return;
    const { context } = this.store;
    const backend = backendOf(this.device);
    const asked: number[] = [];
    for (const { recipe, position } of needed) if (recipe === this && consumed[position]) asked.push(position);
    const graph = this.store.find(
      this.last,
      asked.length > 1 ? [...new Set(asked)].sort((a, b) => a - b) : asked,
      backend,
    );
    this.graph = graph;

    const variant =
      graph?.variantFor(this.numbers, inputs) ?? fallbacks.graphLimit(this.store.tree.root.children[0].site);
    let positions: readonly number[];
    let result: RunResult;
    if (!('reason' in variant) && variant.executable !== undefined) {
      positions = variant.outputs;
      result = variant.executable.run(inputs, this.numbers);
      context.stats.compiledRuns++;
    } else {
      const fallback = 'reason' in variant ? variant : variant.failure;
      if (fallback !== undefined) owner.fallBack(fallback);
      if (context.observer === undefined) countFallback(fallback?.reason ?? 'compiling');
      const recording = this.recording();
      positions = graph?.outputs ?? initialOutputs(recording.steps, asked);
      result = evaluateEagerly(backend, recording, positions);
      context.stats.eagerRuns++;
    }
    context.stats.kernelLaunches += result.launches;
    for (let at = 0; at < positions.length; at++) tensors[positions[at]].fulfil(result.outputs[at]);
  }

  /** Ends the segment with no run. Its tensors are computed if they are ever needed. */
  close(): void {
    this.open = undefined;
  }

  resolve(tensor: Tensor, demand: Demand): void {
    if (this.open !== undefined) return this.open.owner.breakGraph(tensor, demand);
    // It escaped: the graph did not output it.
    const { position } = tensor;
    this.graph?.noteEscape(position);
    if (this.values[position] === undefined) {
      const { positions, outputs } = evaluateEagerly(
        backendOf(this.device),
        this.recording(),
        [position],
        bytesForSiblings,
      );
      positions.forEach((computed, at) => (this.values[computed] = outputs[at]));
    }
    tensor.fulfil(this.values[position] as View);
  }

  private recording(): Recording {
    return { steps: this.graph?.steps ?? pathTo(this.last), numbers: this.numbers, values: this.values };
  }

  private append(open: Open, tensor: Tensor, value: View | undefined): void {
    open.tensors.push(tensor);
    open.consumed.push(false);
    this.values.push(value);
  }

  private enter(open: Open, tensor: Tensor): number {
    // Before the look-up, so that a tensor that has been disposed since is refused as it is in eager mode.
    const view = tensor.materialise('eagerUse');
    const known = open.entered.get(tensor);
    if (known !== undefined) return known;

    const { dtype, shape, strides, contiguous } = view;
    const entry: Entry = { dtype, rank: shape.length, strided: !contiguous, captured: open.owner.isCaptured(tensor) };
    for (const size of shape) this.numbers.push(size);
    if (!contiguous) for (const stride of strides) this.numbers.push(stride);
    this.last = this.store.tree.next(this.last, input, noOperands, entry, shape.length * (contiguous ? 1 : 2));
    this.device = tensor.device;
    const position = open.tensors.length;
    open.entered.set(tensor, position);
    open.inputs.push(view);
    this.append(open, tensor, view);
    return position;
  }
}
