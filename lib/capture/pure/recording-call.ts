// A call of a pure function that runs it, and notes what a later call needs in order not to.
import type { View } from '../../execute/view.js';
import { logOnce } from '../../support/log.js';
import { formatSite, userSite } from '../../support/site.js';
import type { Generator } from '../../tensor/functions/random.js';
import type { IndexCheck } from '../../tensor/index-checks.js';
import { nextSerial } from '../../tensor/tensor.js';
import type { Tensor } from '../../tensor/tensor.js';
import { Call } from '../call.js';
import type { GraphStore } from '../graph-store.js';
import type { BreakReason } from '../reasons.js';
import type { SegmentRun } from '../segment.js';
import { FieldGuards } from './field-guards.js';
import { Replay } from './replay.js';
import type { Draw, ReplayedRun } from './replay.js';
import type { Result } from './result-tree.js';

export function logObstacle(reason: string): void {
  logOnce('breaks', () => `a pure call has to run its function, at ${formatSite(userSite(Infinity))}: ${reason}`);
}

export class RecordingCall extends Call {
  readonly fields = new FieldGuards();
  private readonly runs: SegmentRun[] = [];
  private readonly draws: Draw[] = [];
  private readonly keys: Tensor[] = [];
  private readonly checks: { argument: number; check: IndexCheck }[] = [];
  private isReplayable = true;

  constructor(
    store: GraphStore,
    private readonly args: readonly Tensor[],
  ) {
    super(store, args, nextSerial());
  }

  forbidReplay(reason: string): void {
    if (this.isReplayable) logObstacle(reason);
    this.isReplayable = false;
  }

  override interrupt(reason: BreakReason, needed: readonly Tensor[]): void {
    this.forbidReplay(reason.reason);
    super.interrupt(reason, needed);
  }

  override onSignal(signal: AbortSignal): void {
    this.forbidReplay('one of its loops takes a signal');
    super.onSignal(signal);
  }

  onRun(run: SegmentRun): void {
    if (this.isReplayable) this.runs.push(run);
  }

  onModule(module: object): void {
    this.fields.addWeights(module);
  }

  onSeed(generator: Generator, seed: bigint): void {
    this.draws.push({ generator, seed, device: 'cpu' });
  }

  onDraw(generator: Generator, key: Tensor): void {
    this.draws.push({ generator, seed: undefined, device: key.device });
    this.keys.push(key);
  }

  onIndexCheck(index: Tensor, check: IndexCheck): void {
    const argument = this.args.indexOf(index);
    if (argument >= 0) this.checks.push({ argument, check });
  }

  /** The tensors that the call was given or has computed, and has not returned. */
  othersThan({ tensors: returned }: Result): Tensor[] {
    const others = new Set(this.args);
    for (const { graph, tensors } of this.runs)
      graph?.steps.forEach(({ entry }, at) => entry || others.add(tensors[at]));
    for (const tensor of returned) others.delete(tensor);
    return [...others];
  }

  /** Once the call has returned. */
  toReplay(store: GraphStore, result: Result): Replay | undefined {
    const { args, keys, runs } = this;
    if (runs.some(({ graph }) => graph === undefined)) this.forbidReplay('it has too many graphs');
    if (result.tensors.some(({ view }) => view === undefined)) this.forbidReplay('a result has no elements');
    if (!this.isReplayable) return undefined;

    const inputs = runs.map(({ graph, tensors }) => graph?.inputPositions.map((position) => tensors[position]) ?? []);
    const used = new Set([...inputs.flat(), ...result.tensors]);
    for (const given of [...args, ...keys]) used.delete(given);
    const weights = [...used].filter((tensor) => this.isCaptured(tensor));
    for (const weight of weights) used.delete(weight);
    const wanted = runs.map(({ graph, tensors }) =>
      tensors.flatMap((tensor, at) => (graph?.steps[at].entry === undefined && used.has(tensor) ? [at] : [])),
    );
    const computed = wanted.flatMap((positions, run) => positions.map((position) => runs[run].tensors[position]));
    for (const tensor of computed) used.delete(tensor);
    const constants = [...used].map(({ view }) => view);
    if (constants.includes(undefined) || weights.some(({ view }) => view === undefined))
      this.forbidReplay('it disposes of a tensor that it has captured or made from data');
    if (!this.isReplayable) return undefined;

    const slots = new Map([...args, ...weights, ...used, ...keys, ...computed].map((tensor, slot) => [tensor, slot]));
    const slotOf = (tensor: Tensor): number => slots.get(tensor) as number;
    return new Replay(store, {
      argumentCount: args.length,
      checks: this.checks,
      fields: this.fields,
      weights,
      constants: constants as View[],
      draws: this.draws,
      runs: runs.map(({ graph, backend, numbers }, at) => {
        return { graph, backend, numbers, inputs: inputs[at].map(slotOf), wanted: wanted[at] } as ReplayedRun;
      }),
      results: result.tensors.map((tensor) => ({ slot: slotOf(tensor), type: tensor.type, device: tensor.device })),
      tree: result.tree,
      itemCount: result.itemCount,
    });
  }
}
