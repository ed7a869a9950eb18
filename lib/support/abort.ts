import { getOrAdd } from './collections.js';

/** Node warns of a leak at 11 listeners, and a server may give one signal to all its calls. So they share a listener. */
const callbacksBySignal = new WeakMap<AbortSignal, Set<() => void>>();

function runCallbacks(this: AbortSignal): void {
  for (const callback of callbacksBySignal.get(this) ?? []) callback();
}

/** Returns a function that stops listening. */
export function onAbort(signal: AbortSignal, callback: () => void): () => void {
  const callbacks = getOrAdd(callbacksBySignal, signal, () => new Set<() => void>());
  if (callbacks.size === 0) signal.addEventListener('abort', runCallbacks);
  callbacks.add(callback);
  return () => {
    callbacks.delete(callback);
    if (callbacks.size === 0) signal.removeEventListener('abort', runCallbacks);
  };
}
