// Whether tensors are sound, without reading them or holding on to them.
import { mayFail } from '../runtime/job.js';
import type { Job } from '../runtime/job.js';
import { waitFor } from '../runtime/queue.js';
import type { Tensor } from './tensor.js';

export type Outcome = readonly Job[];

export function outcomeOf(tensors: readonly Tensor[]): Outcome {
  const jobs: Job[] = [];
  for (const { view } of tensors) if (view?.storage.job !== undefined) jobs.push(view.storage.job);
  return jobs;
}

/** Waits for the runs only if they may still meet an error in the data. */
export function hasFailed(outcome: Outcome): boolean {
  if (outcome.length === 0 || !mayFail(outcome)) return false;
  for (const job of outcome) waitFor(job);
  return outcome.some(({ fault }) => fault !== undefined);
}
