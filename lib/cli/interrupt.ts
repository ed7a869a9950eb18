const interruptions = ['SIGINT', 'SIGTERM'] as const;

/** Lets the work remove its unfinished files before an interruption ends the process. */
export async function interruptibly<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const controller = new AbortController();
  const abort = (name: NodeJS.Signals): void => controller.abort(name);
  for (const name of interruptions) process.once(name, abort);
  try {
    return await work(controller.signal);
  } finally {
    for (const name of interruptions) process.off(name, abort);
    if (controller.signal.aborted) process.kill(process.pid, controller.signal.reason as NodeJS.Signals);
  }
}
