// The scheduler ends a slice of work by the clock, so on a busy machine it makes other batches than on an idle one.

/** Until `restartClock`, no slice ends. Timers are not affected. */
export function stopClock(): void {
  const now = performance.now();
  performance.now = () => now;
}

export function restartClock(): void {
  Reflect.deleteProperty(performance, 'now');
}

export async function withStoppedClock<T>(work: () => Promise<T>): Promise<T> {
  stopClock();
  try {
    return await work();
  } finally {
    restartClock();
  }
}
