import { setTimeout as sleep } from 'node:timers/promises';

const delaysMs = [100, 300, 900];

/** The hub counts requests in windows of five minutes. */
const maxDelayMs = 301_000;

/** A request failed in a way that the next one might not. */
export class Interruption extends Error {
  /** How long the hub has asked us to wait. */
  retryAfterMs: number | undefined;
}

/** Decides after each failure whether to try again. */
export class Retries {
  private failures = 0;

  constructor(private readonly signal: AbortSignal | undefined) {}

  /** Only failures in a row count, so a long download survives any number of breaks. */
  noteProgress(): void {
    this.failures = 0;
  }

  /** Throws the error if that is the end. */
  async waitAfter(error: unknown): Promise<void> {
    this.signal?.throwIfAborted();
    if (!(error instanceof Interruption) || this.failures === delaysMs.length) throw error;
    const delayMs = error.retryAfterMs ?? delaysMs[this.failures];
    if (delayMs > maxDelayMs) throw error;
    this.failures++;
    await sleep(delayMs, undefined, { signal: this.signal }).catch(() => this.signal?.throwIfAborted());
  }

  async run<T>(request: () => Promise<T>): Promise<T> {
    for (;;) {
      try {
        return await request();
      } catch (error) {
        await this.waitAfter(error);
      }
    }
  }
}
