// The way from plans to memory and the queue. A profile wraps it to time the launches, and tests to guard the buffers.
import { allocateForCall } from '../runtime/buffer-pool.js';
import { submit } from '../runtime/queue.js';
import type { Job, Submission } from '../runtime/queue.js';
import type { Plan } from './bind.js';

export interface Dispatcher {
  allocate(byteLength: number): Uint8Array;
  /** `numbers` are those that the plan was bound to. */
  submit(submission: Submission, plan: Plan, numbers: readonly number[]): Job | undefined;
}

export interface Wrapper extends Dispatcher {
  /** Where it passes things on. It changes as other wrappers come and go. */
  inner: Dispatcher;
}

const direct: Dispatcher = { allocate: allocateForCall, submit };
const wrappers = new Set<Wrapper>();

export let dispatcher = direct;

function rewrap(): void {
  dispatcher = direct;
  for (const wrapper of wrappers) [wrapper.inner, dispatcher] = [dispatcher, wrapper];
}

/** Returns the function that undoes it. */
export function wrapDispatcher(wrapper: Wrapper): () => void {
  wrappers.add(wrapper);
  rewrap();
  return () => {
    wrappers.delete(wrapper);
    rewrap();
  };
}
