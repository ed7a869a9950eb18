// Who watches the work of a call, across its awaits and into the work that the library does on its behalf.
import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';

export type Observers = readonly object[];

const nobody: Observers = [];
const storage = new AsyncLocalStorage<Observers>();
const emptyContext = new AsyncResource('tracefuse.detached');
let observedCalls = 0;

export function currentObservers(): Observers {
  return storage.getStore() ?? nobody;
}

/** An async context slows every promise in the process, so this one lasts only as long as the call. */
export async function observe(observer: object, call: () => unknown): Promise<void> {
  observedCalls++;
  try {
    await storage.run([...currentObservers(), observer], call);
  } finally {
    if (--observedCalls === 0) storage.disable();
  }
}

/** Runs the work outside its caller's async context, and so with no recorder. Only the observers go with it. */
export function runDetached<T>(observers: Observers, work: () => T): T {
  const isObserved = observedCalls > 0 && observers.length > 0;
  return emptyContext.runInAsyncScope(isObserved ? () => storage.run(observers, work) : work);
}
