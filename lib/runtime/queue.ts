// The JavaScript side of the in-order queue: which jobs are pending, who waits for them, and whose results are faulty.
import { faultKinds } from '../support/fault.js';
import type { Fault } from '../support/fault.js';
import { native, watch } from './addon.js';
import type { Progress } from './addon.js';

/** A loop that never reads a result is held back here, so that it cannot queue up all memory. */
const maxQueuedBytes = 256 << 20;
const maxQueuedJobs = 8192;

export class Job {
  finished = false;
  fault: Fault | undefined = undefined;
  waiters: (() => void)[] | undefined = undefined;

  constructor(
    readonly id: number,
    readonly bytes: number,
    /** The jobs behind its inputs. Their faults are its own. */
    public sources: readonly Job[],
  ) {}
}

const pending = new Map<number, Job>();
let submitted = 0;
let settled = 0;
let queuedBytes = 0;
let awaitedJobs = 0;

function settle(progress: Progress): void {
  if (typeof progress !== 'number') {
    for (const { job, fault, value, limit } of progress.failures) {
      const failed = pending.get(job);
      if (failed) failed.fault = { kind: faultKinds[fault], value, limit };
    }
  }
  const finished = typeof progress === 'number' ? progress : progress.finished;
  while (settled < finished) {
    const job = pending.get(++settled);
    if (job === undefined) continue;
    pending.delete(settled);
    queuedBytes -= job.bytes;
    // A source's fault comes first: this job then ran on garbage.
    job.fault = job.sources.find((source) => source.fault)?.fault ?? job.fault;
    job.sources = [];
    job.finished = true;
    if (job.waiters === undefined) continue;
    awaitedJobs--;
    for (const wake of job.waiters.splice(0)) wake();
  }
}

function waitUntil(id: number): void {
  const { engine } = native();
  engine.wait(id);
  settle(engine.poll());
}

export interface Submission {
  readonly table: Float64Array;
  readonly buffers: readonly Uint8Array[];
  /** The jobs behind the inputs that are unfinished or faulty. */
  readonly sources: readonly Job[];
  /** The memory that it holds while it waits. */
  readonly bytes: number;
  readonly small: boolean;
}

/** Returns no job when the work is done already and its results are sound. */
export function submit({ table, buffers, sources, bytes, small }: Submission): Job | undefined {
  // One job alone may be over the limit, so that a large model's first run does not block the call after it.
  while ((queuedBytes > maxQueuedBytes && pending.size > 1) || pending.size >= maxQueuedJobs) waitUntil(settled + 1);
  const progress = native().engine.submit(table, buffers, small);
  const id = ++submitted;
  let job: Job | undefined;
  if (progress !== id || sources.length > 0) {
    pending.set(id, (job = new Job(id, bytes, sources)));
    queuedBytes += bytes;
  }
  settle(progress);
  return job;
}

export function isFinished(job: Job): boolean {
  if (!job.finished) settle(native().engine.poll());
  return job.finished;
}

export function waitFor(job: Job): void {
  if (!job.finished) waitUntil(job.id);
}

function notifyAtNextAwaited(): boolean {
  const { engine } = native();
  settle(engine.poll());
  if (awaitedJobs === 0) return true;
  for (const job of pending.values()) {
    if (job.waiters === undefined) continue;
    engine.notifyAt(job.id);
    break;
  }
  return false;
}

export function whenFinished(job: Job): Promise<void> {
  if (job.finished) return Promise.resolve();
  return new Promise((resolve) => {
    if (job.waiters === undefined) awaitedJobs++;
    (job.waiters ??= []).push(resolve);
    watch(notifyAtNextAwaited);
    native().engine.notifyAt(job.id);
  });
}
