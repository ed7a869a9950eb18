// Turns concurrent calls, each a list of inputs, into batches. It knows nothing of tensors or texts.
import { setImmediate } from 'node:timers/promises';
import { currentObservers, runDetached } from '../support/observers.js';
import type { Observers } from '../support/observers.js';
import type { Steps } from '../support/steps.js';
import { checkInteger } from '../tensor/arguments.js';
import { onAbort } from '../support/abort.js';

/** A call was refused, because `maxQueue` others had not finished. Nothing of it ran, so it can be tried again. */
export class QueueFullError extends Error {
  override readonly name = 'QueueFullError';

  constructor(op: string, maxQueue: number) {
    super(`${op}: the queue is full: ${maxQueue} calls have not finished, which is its maxQueue`);
  }
}

export interface QueueStats {
  /** Calls that wait or run now. */
  pendingCalls: number;
  /** Calls that met a full queue, in total. */
  refusedCalls: number;
}

/** Has aborted once the call has left the queue. */
export type CallSignal = Pick<AbortSignal, 'aborted' | 'reason'>;

/** A call's inputs, or a function that finds them, such as the windows of a long text, while the call is in the queue. */
export type CallInputs<Input> = readonly Input[] | ((signal: CallSignal) => Promise<readonly Input[]>);

/** Preparation that runs elsewhere. A call keeps enough of it under way to fill its share of the next batches. */
export interface RemotePreparation<Input, Item> {
  start(input: Input, signal: CallSignal): Promise<Item>;
  /** About what `sizeOf` will say of the input's item. */
  guessSize(input: Input): number;
}

export interface Batching<Input, Item, Result> {
  /** Starts the errors. */
  readonly op: string;
  /** The most that the sizes in a batch add up to. A larger item runs alone. */
  readonly capacity: number;
  readonly maxQueue: number;
  /** Runs shortly before the input's turn, so that a long call holds few items at a time. */
  readonly prepare: ((input: Input) => Steps<Item>) | RemotePreparation<Input, Item>;
  sizeOf(item: Item): number;
  /** Whether the item may be in the batch that `first` opened. */
  joins(first: Item, item: Item): boolean;
  /** A result for each item. Settles when the work is done, and may be called again with some of the same items. */
  run(items: readonly Item[]): Promise<readonly Result[]>;
}

export const defaultMaxQueue = 1024;

/** While one batch computes, the next is queued behind it, so the compute threads never wait for JavaScript. */
const maxRunningBatches = 2;

/** Preparing items gives the event loop a turn after this long. */
const sliceMs = 4;

export function checkLimit(op: string, name: string, value: number): number {
  if (value === Infinity || checkInteger(op, name, value) > 0) return value;
  throw new RangeError(`${op}: ${name} must be positive, not ${value}`);
}

interface Underway<Item> {
  readonly guessedSize: number;
  outcome?: { readonly item: Item } | { readonly error: unknown };
}

interface Call<Input, Item, Result> {
  inputs: readonly Input[];
  readonly results: Result[];
  readonly observers: Observers;
  /** How many of its inputs have gone into batches, and how many have their results. */
  taken: number;
  finished: number;
  /** The input after those taken. */
  preparing?: Steps<Item>;
  prepared?: { readonly item: Item };
  /** With remote preparation: the inputs after those, and the sum of their guessed sizes. */
  readonly ahead: Underway<Item>[];
  sizeAhead: number;
  readonly signal: { aborted: boolean; reason: unknown };
  resolve(): void;
  reject(reason: unknown): void;
}

interface Entry<Input, Item, Result> {
  readonly call: Call<Input, Item, Result>;
  readonly index: number;
  readonly item: Item;
}

export class Scheduler<Input, Item, Result> {
  private readonly pending = new Set<Call<Input, Item, Result>>();
  /** The pending calls that have inputs left and await no remote preparation, in the order of their turns. */
  private readonly turns = new Set<Call<Input, Item, Result>>();
  private runningBatches = 0;
  private dispatching = false;
  private refusedCalls = 0;

  constructor(private readonly batching: Batching<Input, Item, Result>) {}

  /** The results, in the order of the inputs. The first failure among them is the call's. */
  submit(inputs: CallInputs<Input>, signal: AbortSignal | undefined): Promise<Result[]> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      if (typeof inputs !== 'function' && inputs.length === 0) return resolve([]);
      const { op, maxQueue } = this.batching;
      if (this.pending.size >= maxQueue) {
        this.refusedCalls++;
        throw new QueueFullError(op, maxQueue);
      }
      const leave = (): void => {
        this.pending.delete(call);
        this.turns.delete(call);
        call.signal.aborted = true;
        stopListening?.();
      };
      const call: Call<Input, Item, Result> = {
        inputs: [],
        results: [],
        observers: currentObservers(),
        taken: 0,
        finished: 0,
        ahead: [],
        sizeAhead: 0,
        signal: { aborted: false, reason: undefined },
        resolve() {
          leave();
          resolve(call.results);
        },
        reject(reason) {
          leave();
          reject(reason);
        },
      };
      const stopListening = signal && onAbort(signal, () => call.reject(signal.reason));
      this.pending.add(call);
      if (typeof inputs !== 'function') return this.begin(call, inputs);
      Promise.resolve(call.signal)
        .then(inputs)
        .then((found) => this.begin(call, found))
        .catch((error: unknown) => call.reject(error));
    });
  }

  /** Fails every pending call. */
  rejectAll(reason: unknown): void {
    for (const call of this.pending) call.reject(reason);
  }

  stats(): QueueStats {
    return { pendingCalls: this.pending.size, refusedCalls: this.refusedCalls };
  }

  private begin(call: Call<Input, Item, Result>, inputs: readonly Input[]): void {
    if (call.signal.aborted || inputs.length === 0) return call.resolve();
    call.inputs = inputs;
    const { prepare } = this.batching;
    if (typeof prepare !== 'function') return this.prepareAhead(call, prepare);
    this.turns.add(call);
    this.wake();
  }

  private wake(): void {
    // A batch belongs to no caller, so it must not inherit the async context, and with it the recorder, of the first.
    if (!this.dispatching) void runDetached([], () => this.dispatch());
  }

  private async dispatch(): Promise<void> {
    this.dispatching = true;
    while (this.turns.size > 0 && this.runningBatches < maxRunningBatches) {
      // Calls from this turn of the event loop join in. And small runs finish inline, which would give it no turn.
      await setImmediate();
      const batch = await this.gather();
      this.runningBatches++;
      void this.run(batch).finally(() => {
        this.runningBatches--;
        this.wake();
      });
    }
    this.dispatching = false;
  }

  /**
   * Calls take turns, one item at a time, so a long call and short ones share each batch. One whose item does not fit
   * keeps its place, and so comes to open a batch.
   */
  private async gather(): Promise<Entry<Input, Item, Result>[]> {
    const { batching } = this;
    const batch: Entry<Input, Item, Result>[] = [];
    let size = 0;
    let metSlowInput = false;
    let sliceEnd = performance.now() + sliceMs;
    // The iterator of a Set comes to a call again after it has gone to the back.
    for (const call of this.turns) {
      if (batch.length === 0 && this.awaitsMore(call)) {
        this.turns.delete(call);
        continue;
      }
      this.prepareNext(call);
      if (call.prepared === undefined) {
        metSlowInput = true;
        this.toBack(call);
      } else {
        const { item } = call.prepared;
        const grown = size + batching.sizeOf(item);
        if (batch.length === 0 || batching.joins(batch[0].item, item)) {
          if (batch.length > 0 && grown > batching.capacity) break;
          batch.push({ call, index: call.taken++, item });
          size = grown;
          call.preparing = call.prepared = undefined;
          this.toBack(call);
        }
      }
      if (performance.now() < sliceEnd) continue;
      // An input that is slow to prepare must not hold back the others while nothing computes.
      if (metSlowInput && batch.length > 0 && this.runningBatches === 0) break;
      await setImmediate();
      sliceEnd = performance.now() + sliceMs;
    }
    return batch;
  }

  /** Whether a batch that the call opened now would lack items that are on their way. */
  private awaitsMore({ prepared, ahead }: Call<Input, Item, Result>): boolean {
    let size = prepared === undefined ? 0 : this.batching.sizeOf(prepared.item);
    for (const { outcome } of ahead) {
      if (size >= this.batching.capacity) break;
      if (outcome === undefined) return true;
      if ('error' in outcome) break;
      size += this.batching.sizeOf(outcome.item);
    }
    return false;
  }

  /** Takes one step towards the call's next item. */
  private prepareNext(call: Call<Input, Item, Result>): void {
    if (call.prepared !== undefined) return;
    const { prepare } = this.batching;
    if (typeof prepare !== 'function') return this.takePrepared(call, prepare);
    try {
      const step = (call.preparing ??= prepare(call.inputs[call.taken])).next();
      if (step.done) call.prepared = { item: step.value };
    } catch (error) {
      call.reject(error);
    }
  }

  /** A call whose next item has not come leaves the turns until it has. */
  private takePrepared(call: Call<Input, Item, Result>, remote: RemotePreparation<Input, Item>): void {
    const [{ outcome, guessedSize }] = call.ahead;
    if (outcome === undefined) return void this.turns.delete(call);
    if ('error' in outcome) return call.reject(outcome.error);
    call.prepared = outcome;
    call.ahead.shift();
    call.sizeAhead -= guessedSize;
    this.prepareAhead(call, remote);
  }

  private prepareAhead(call: Call<Input, Item, Result>, remote: RemotePreparation<Input, Item>): void {
    const { inputs, ahead } = call;
    const share = (maxRunningBatches * this.batching.capacity) / this.pending.size;
    let next = call.taken + (call.prepared === undefined ? 0 : 1) + ahead.length;
    for (; next < inputs.length && call.sizeAhead < share; next++) {
      const underway: Underway<Item> = { guessedSize: Math.ceil(remote.guessSize(inputs[next])) };
      const settle = (outcome: Underway<Item>['outcome']): void => {
        underway.outcome = outcome;
        if (call.signal.aborted) return;
        this.turns.add(call);
        this.wake();
      };
      ahead.push(underway);
      call.sizeAhead += underway.guessedSize;
      remote.start(inputs[next], call.signal).then(
        (item) => settle({ item }),
        (error: unknown) => settle({ error }),
      );
    }
  }

  private toBack(call: Call<Input, Item, Result>): void {
    if (this.turns.delete(call) && call.taken < call.inputs.length) this.turns.add(call);
  }

  /** Runs the halves of a batch that fails, until the items that cause it stand alone. */
  private async run(entries: readonly Entry<Input, Item, Result>[]): Promise<void> {
    const batch = entries.filter(({ call }) => this.pending.has(call));
    if (batch.length === 0) return;
    try {
      const observers = batch.flatMap(({ call }) => call.observers);
      const results = await runDetached(observers, () => this.batching.run(batch.map(({ item }) => item)));
      batch.forEach(({ call, index }, position) => {
        call.results[index] = results[position];
        if (++call.finished === call.inputs.length) call.resolve();
      });
    } catch (error) {
      if (batch.length === 1) return batch[0].call.reject(error);
      const middle = batch.length >> 1;
      for (const half of [batch.slice(0, middle), batch.slice(middle)]) {
        await setImmediate();
        await this.run(half);
      }
    }
  }
}
