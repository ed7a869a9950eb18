import { untilAborted } from '../support/signal.js';
import { onAbort } from '../support/abort.js';
import { QueueFullError } from '../serving/scheduler.js';
import type { QueueStats } from '../serving/scheduler.js';
import { currentObservers, runDetached } from '../support/observers.js';
import { Runner } from './runner.js';
import type { Engine, ModelNames } from './runner.js';

/** Bounds and aborts the calls of a model that takes many steps for each, as a generator does. */
export class StepRunner extends Runner {
  private readonly pending = new Set<AbortController>();
  private refusedCalls = 0;

  constructor(
    names: ModelNames,
    engine: Engine,
    private readonly maxQueue: number,
  ) {
    super(names, engine);
  }

  /**
   * Starts the work at once, and gives it a place in the queue until it ends or `controller` aborts. The signal that it
   * gets also aborts with the caller's, and when the model is disposed of.
   */
  async run<Result>(
    op: string,
    signal: AbortSignal | undefined,
    work: (signal: AbortSignal) => Promise<Result>,
    controller = new AbortController(),
  ): Promise<Result> {
    this.checkUsable(op, signal);
    if (this.pending.size >= this.maxQueue) {
      this.refusedCalls++;
      throw new QueueFullError(op, this.maxQueue);
    }
    const stopListening = signal && onAbort(signal, () => controller.abort(signal.reason));
    const leave = (): void => {
      this.pending.delete(controller);
      stopListening?.();
    };
    this.pending.add(controller);
    controller.signal.addEventListener('abort', leave);
    // Steps must not inherit the async context, and with it the recorder, of a compiled caller.
    const working = runDetached(currentObservers(), async () => await work(controller.signal));
    return await untilAborted(working, controller.signal).finally(leave);
  }

  protected queueStats(): QueueStats {
    return { pendingCalls: this.pending.size, refusedCalls: this.refusedCalls };
  }

  protected rejectAll(reason: Error): void {
    for (const controller of this.pending) controller.abort(reason);
  }
}
