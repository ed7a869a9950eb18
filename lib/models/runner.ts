// The queue that joins a model's concurrent calls into batches, for as long as the model lives.
import type { CompileStats } from '../capture/index.js';
import { checkSignal } from '../io/signal.js';
import type { QueueStats, Scheduler } from '../serving/scheduler.js';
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

/** NaN sorts anywhere and compares with nothing, so it would spoil a ranking or an index in silence. */
export function checkFinite(op: string, what: string, values: Float32Array): Float32Array {
  for (let at = 0; at < values.length; at++) {
    if (Number.isFinite(values[at])) continue;
    throw new RangeError(`${op}: the model gave ${values[at]} for ${what}: its weights may be damaged, or overflow`);
  }
  return values;
}

export abstract class Runner<Input, Item, Result> {
  protected abstract readonly scheduler: Scheduler<Input, Item, Result>;
  private closed = false;

  constructor(private readonly names: ModelNames) {}

  abstract warmup(signal: AbortSignal | undefined): Promise<void>;

  abstract stats(): ModelStats;

  async run(inputs: readonly Input[], signal: AbortSignal | undefined): Promise<Result[]> {
    this.checkUsable(this.names.op, signal);
    return await this.scheduler.submit(inputs, signal);
  }

  close(): void {
    this.closed = true;
    this.scheduler.rejectAll(this.usedAfterDispose(this.names.op));
  }

  protected checkUsable(op: string, signal: AbortSignal | undefined): void {
    checkSignal(op, signal);
    if (this.closed) throw this.usedAfterDispose(op);
  }

  private usedAfterDispose(op: string): Error {
    return new TypeError(`${op}: the ${this.names.name} is used after dispose()`);
  }
}
