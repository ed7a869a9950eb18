import { describeValue } from './describe.js';

/** Throws the signal's reason if it has aborted already. */
export function checkSignal(op: string, signal: AbortSignal | undefined): void {
  if (signal !== undefined && !(signal instanceof AbortSignal)) {
    throw new TypeError(`${op}: signal must be an AbortSignal, not ${describeValue(signal)}`);
  }
  signal?.throwIfAborted();
}

/** Stops waiting when the signal aborts. The work itself goes on. */
export function untilAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (signal === undefined) return work;
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    signal.addEventListener('abort', abort);
    work.finally(() => signal.removeEventListener('abort', abort)).then(resolve, reject);
    if (signal.aborted) abort();
  });
}
