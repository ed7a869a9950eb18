// What one call of a pure function did, in a form that can be done again with other tensors of the same types.
import { isDeepStrictEqual } from 'node:util';
import type { Backend } from '../../backend/backend.js';
import { cpu } from '../../backend/cpu.js';
import type { Device } from '../../backend/devices.js';
import type { Memo } from '../../execute/executable.js';
import type { View } from '../../execute/view.js';
import type { TensorType } from '../../ir/shape.js';
import { attendToFailures } from '../../runtime/queue.js';
import { sameItems } from '../../support/collections.js';
import type { Generator } from '../../tensor/functions/random.js';
import { findIndexFault } from '../../tensor/index-checks.js';
import type { IndexCheck } from '../../tensor/index-checks.js';
import { Tensor } from '../../tensor/tensor.js';
import { errorFor } from '../fallbacks.js';
import type { GraphStore } from '../graph-store.js';
import { runCompiled, runPrebuilt } from '../run-graph.js';
import type { TracedGraph } from '../traced-graph.js';
import { Variant } from '../variant.js';
import type { FieldGuards } from './field-guards.js';
import { putTogether } from './result-tree.js';
import type { ResultTree } from './result-tree.js';

/** With a seed, the generator is seeded. Without one, it gives a key. */
export interface Draw {
  readonly generator: Generator;
  readonly seed: bigint | undefined;
  readonly device: Device;
}

export interface ReplayedRun {
  readonly graph: TracedGraph;
  readonly backend: Backend;
  readonly numbers: readonly number[];
  /** Slots. */
  readonly inputs: readonly number[];
  /** The positions whose values fill the next slots. */
  readonly wanted: readonly number[];
}

/** Its values have slots: the arguments, the weights, the constants, the draws' keys, and then what the runs give. */
export interface Recorded {
  readonly argumentCount: number;
  readonly checks: readonly { readonly argument: number; readonly check: IndexCheck }[];
  readonly fields: FieldGuards;
  readonly weights: readonly Tensor[];
  /** What the function made from JavaScript's data. */
  readonly constants: readonly View[];
  readonly draws: readonly Draw[];
  /** More than one where a long trace was cut. */
  readonly runs: readonly ReplayedRun[];
  readonly results: readonly { readonly slot: number; readonly type: TensorType<number>; readonly device: Device }[];
  readonly tree: ResultTree;
  readonly itemCount: number;
}

/** A variant with kernels, and where the wanted values are among its outputs. */
interface Kernels {
  readonly variant: Variant;
  readonly places: readonly number[];
  readonly memo: Memo;
}

/** Only what is on the host already is compared. */
function mayBeEqual(a: View, b: View): boolean {
  const [left, right] = [a, b].map((view) =>
    view.contiguous && view.storage.job === undefined ? cpu.peek(view) : undefined,
  );
  return !(left instanceof Uint8Array && right instanceof Uint8Array) || Buffer.compare(left, right) === 0;
}

/** A generator that the function makes and seeds is another one each time, with the same draws. */
function sameDraws(a: readonly Draw[], b: readonly Draw[]): boolean {
  const counterparts = new Map<Generator, Generator>();
  return (
    a.length === b.length &&
    a.every(({ generator, seed }, at) => {
      if (seed !== undefined) counterparts.set(generator, b[at].generator);
      return seed === b[at].seed && (counterparts.get(generator) ?? generator) === b[at].generator;
    })
  );
}

export class Replay {
  /** It is replayed only while this is its function's epoch. */
  trustedIn = -1;
  private readonly kernels: (Kernels | undefined)[];
  /** For each result, a tensor of its type with no elements. */
  private models: readonly Tensor[] = [];
  /** The slots up to the draws', with none yet for the arguments. */
  private fixed: readonly (View | undefined)[] = [];
  /** For each run: its inputs among those, and the positions of the others. */
  private inputs: readonly { readonly fixed: readonly (View | undefined)[]; readonly changing: readonly number[] }[] =
    [];

  constructor(
    private readonly store: GraphStore,
    readonly recorded: Recorded,
  ) {
    this.kernels = recorded.runs.map(() => undefined);
    for (const { storage } of recorded.constants) storage.holders++;
  }

  trust(epoch: number): void {
    const { argumentCount, weights, constants, results } = this.recorded;
    this.trustedIn = epoch;
    this.models = results.map(({ type, device }) => new Tensor(type, device, undefined));
    // A constant may be returned, and whoever gets it must not take its memory.
    for (const { storage } of constants) storage.holders++;
    const kept = weights.map((weight) => weight.keepAsWeight());
    this.fixed = [...Array.from({ length: argumentCount }, () => undefined), ...kept, ...constants];
    this.inputs = this.recorded.runs.map(({ inputs: slots }) => {
      const fixed = slots.map((slot) => this.fixed[slot]);
      return { fixed, changing: fixed.flatMap((view, at) => (view === undefined ? [at] : [])) };
    });
  }

  /** Roughly what it holds. */
  get byteLength(): number {
    const { runs, fields, constants, itemCount } = this.recorded;
    const words = runs.reduce((sum, { numbers, inputs }) => sum + numbers.length + 4 * inputs.length, 6 * fields.count);
    return constants.reduce((sum, { storage }) => sum + storage.byteLength, 8 * words + 64 * itemCount);
  }

  /** Whether both ran the same graphs on the same weights. */
  resembles({ recorded: other }: Replay): boolean {
    const { runs, weights } = this.recorded;
    return (
      sameItems(weights, other.weights) &&
      runs.length === other.runs.length &&
      runs.every(({ graph, inputs }, at) => graph === other.runs[at].graph && sameItems(inputs, other.runs[at].inputs))
    );
  }

  /** For two calls with one key: whether they did the same in every way. */
  equals(replay: Replay): boolean {
    const [{ runs, constants, draws, results, tree }, other] = [this.recorded, replay.recorded];
    const outline = ({ numbers, wanted }: ReplayedRun): unknown => [numbers, wanted];
    return (
      this.resembles(replay) &&
      isDeepStrictEqual([runs.map(outline), results, tree], [other.runs.map(outline), other.results, other.tree]) &&
      sameDraws(draws, other.draws) &&
      constants.length === other.constants.length &&
      constants.every((constant, at) => mayBeEqual(constant, other.constants[at]))
    );
  }

  /** Whether no op would throw for an index among the arguments. The function might catch that. */
  accepts(args: readonly Tensor[]): boolean {
    const { checks } = this.recorded;
    for (let at = 0; at < checks.length; at++)
      if (findIndexFault(args[checks[at].argument], checks[at].check) !== undefined) return false;
    return true;
  }

  play(args: readonly Tensor[]): unknown {
    const { weights, draws, runs, results, tree } = this.recorded;
    attendToFailures();
    const values = this.fixed.slice() as View[];
    for (let at = 0; at < args.length; at++) values[at] = args[at].materialise('eagerUse');
    for (let at = 0; at < draws.length; at++) {
      const { generator, seed, device } = draws[at];
      if (seed === undefined) values.push(generator.nextKey(device).view as View);
      else generator.manualSeed(seed);
    }
    for (let at = 0; at < runs.length; at++) this.run(at, values);
    const tensors: Tensor[] = [];
    for (let at = 0; at < results.length; at++) {
      const { slot } = results[at];
      if (slot >= args.length + weights.length) tensors.push(Tensor.like(this.models[at], values[slot]));
      else tensors.push(slot < args.length ? args[slot] : weights[slot - args.length]);
    }
    return putTogether(tree, tensors);
  }

  private run(at: number, values: View[]): void {
    const { context } = this.store;
    const { graph, backend, numbers, inputs: slots, wanted } = this.recorded.runs[at];
    const { fixed, changing } = this.inputs[at];
    const inputs = fixed.slice() as View[];
    for (let next = 0; next < changing.length; next++) inputs[changing[next]] = values[slots[changing[next]]];
    const run = { backend, steps: graph.steps, numbers, inputs };
    const found = this.kernels[at]?.variant ?? this.findKernels(at);
    const kernels = this.kernels[at];
    const outputs = kernels && runCompiled(context, kernels.variant, run, kernels.memo);
    if (kernels !== undefined && outputs !== undefined) {
      for (let place = 0; place < wanted.length; place++) values.push(outputs[kernels.places[place]]);
      return;
    }
    this.kernels[at] = undefined;
    const fallback = found instanceof Variant ? found.failure : found;
    if (fallback !== undefined && context.settings.fullgraph) throw errorFor(fallback);
    if (fallback !== undefined) context.reportFallback(fallback);
    for (const output of runPrebuilt(context, fallback, run, wanted)) values.push(output);
  }

  private findKernels(at: number): ReturnType<TracedGraph['variantFor']> | undefined {
    if (this.store.context.settings.backend === 'eager') return undefined;
    const { graph, numbers, wanted } = this.recorded.runs[at];
    const variant = graph.variantFor(numbers);
    if (!(variant instanceof Variant) || variant.executable === undefined) return variant;
    const places = wanted.map((position) => variant.outputs.indexOf(position));
    if (!places.includes(-1)) this.kernels[at] = { variant, places, memo: { changing: this.inputs[at].changing } };
    return variant;
  }
}
