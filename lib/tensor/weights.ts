// What compiled functions that do not run on every call need to know of modules.
import { activeRecorder } from './recorder.js';

const modules = new WeakSet<object>();

export function registerModule(module: object): void {
  modules.add(module);
}

export function isModule(value: unknown): value is object {
  return modules.has(value as object);
}

/** A module is about to run, so assigning to one of its fields, or to one of a module in it, must be noticed. */
export function noteModule(module: object): void {
  activeRecorder()?.onModule?.(module);
}

/** What holds on to weights as they were. All of it is let go when any module gets new ones. */
export let keptWithWeights = new WeakMap<object, unknown>();

export function weightsChanged(): void {
  keptWithWeights = new WeakMap();
}
