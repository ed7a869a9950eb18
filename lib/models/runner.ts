// What stands between a model's callers and its compiled code, for as long as the model lives.
import type { CompileStats } from '../capture/index.js';
import { checkSignal, untilAborted } from '../support/signal.js';
import { Scheduler } from '../serving/scheduler.js';
import type { Batching, CallInputs, QueueStats } from '../serving/scheduler.js';
import type { Device } from '../tensor/index.js';

/** `calls` counts the batches. */
export interface ModelStats extends CompileStats, QueueStats {}

export interface RunnerSettings {
  readonly device: Device;
  readonly maxBatchTokens: number;
  readonly maxQueue: number;
}

/** A model's main method, and its class, as errors name them. */
export interface ModelNames {
  readonly op: string;
  readonly name: string;
}

/** A model's compiled functions. */
export interface Engine {
  /** Compiles them and prepares the weights. It goes on when what it yields has settled, unless it was aborted. */
  warmup(): Iterable<Promise<unknown>>;
  stats(): CompileStats;
}

/** NaN sorts anywhere and compares with nothing, so it would spoil a ranking or an index in silence. */
export function checkFinite(op: string, what: string, values: Float32Array): Float32Array {
  for (let at = 0; at < values.length; at++) {
    if (Number.isFinite(values[at])) continue;
    throw new RangeError(`${op}: the model gave ${values[at]} for ${what}: its weights may be damaged, or overflow`);
  }
  return values;
}

/** The totals of several compiled functions. `calls` counts those of the first alone. */
export function sumStats(main: CompileStats, ...others: readonly CompileStats[]): CompileStats {
  const totals = { ...main };
  for (const other of others)
    for (const key of Object.keys(totals) as (keyof CompileStats)[]) totals[key] += other[key];
  return { ...totals, calls: main.calls };
}

export abstract class Runner {
  private closed = false;

  constructor(
    protected readonly names: ModelNames,
    private readonly engine: Engine,
  ) {}

  async warmup(signal: AbortSignal | undefined): Promise<void> {
    this.checkUsable('warmup', signal);
    for (const step of this.engine.warmup()) {
      await untilAborted(step, signal);
      this.checkUsable('warmup', signal);
    }
  }

  stats(): ModelStats {
    return { ...this.engine.stats(), ...this.queueStats() };
  }

  close(): void {
    this.closed = true;
    this.rejectAll(this.usedAfterDispose(this.names.op));
  }

  protected abstract queueStats(): QueueStats;

  protected abstract rejectAll(reason: Error): void;

  protected checkUsable(op: string, signal: AbortSignal | undefined): void {
    checkSignal(op, signal);
    if (this.closed) throw this.usedAfterDispose(op);
  }

  private usedAfterDispose(op: string): Error {
    return new TypeError(`${op}: the ${this.names.name} is used after dispose()`);
  }
}

/** Joins concurrent calls into batches, for a model that gives each input its result in one run. */
export class BatchRunner<Input, Item, Result> extends Runner {
  private readonly scheduler: Scheduler<Input, Item, Result>;

  constructor(names: ModelNames, engine: Engine, batching: Omit<Batching<Input, Item, Result>, 'op'>) {
    super(names, engine);
    this.scheduler = new Scheduler({ ...batching, op: names.op });
  }

  async run(inputs: CallInputs<Input>, signal: AbortSignal | undefined): Promise<Result[]> {
    this.checkUsable(this.names.op, signal);
    return await this.scheduler.submit(inputs, signal);
  }

  protected queueStats(): QueueStats {
    return this.scheduler.stats();
  }

  protected rejectAll(reason: Error): void {
    this.scheduler.rejectAll(reason);
  }
}
