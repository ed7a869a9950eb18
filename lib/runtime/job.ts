// Whose results are faulty. A job takes the faults of its sources. Kernels carry on after an error in the data, so where
// a job runs many ops, only some of its results may be affected: a diagnosis then says which.
import type { Fault } from '../support/fault.js';
import type { Site } from '../support/site.js';

const none: readonly never[] = [];

export class Job {
  /** It has run, and `fault` is final. */
  finished = false;
  fault: Fault | undefined = undefined;
  /** Of the op that it runs, if that may meet an error in the data. */
  site: Site | undefined = undefined;
  /** What its own kernels reported. */
  ownFault: Fault | undefined = undefined;
  /** Those of its sources, and then its own. */
  faults: readonly Fault[] = none;
  diagnosis: Diagnosis | undefined = undefined;
  /** Each stands for one of its results, and finishes with it. */
  parts: readonly Job[] = none;
  /** The job that it is a part of, or else itself. */
  whole: Job = this;
  /** Neither it nor its sources can meet an error in the data. */
  isSafe = false;
  /** It has a loop that may never end. */
  isOpenEnded = false;
  /** Set once its loops, or those of a job behind its inputs, have been told to stop. */
  aborted: { readonly reason: unknown } | undefined = undefined;
  /** When its loops will be stopped, if they run after an error in the data. */
  deadline: number | undefined = undefined;
  /** Each takes it off a signal. */
  listeners: (() => void)[] | undefined = undefined;
  waiters: (() => void)[] | undefined = undefined;

  constructor(
    readonly id: number,
    readonly bytes: number,
    readonly olderBytes: number,
    /** The jobs behind its inputs. */
    public sources: readonly Job[],
  ) {}

  get isReady(): boolean {
    for (const source of this.sources) if (!source.finished) return false;
    return true;
  }

  newPart(): Job {
    const part = new Job(this.id, 0, 0, none);
    part.whole = this;
    return part;
  }

  /** Once it has run and is ready. A source's fault comes first: this job then ran on garbage. */
  collectFaults(): void {
    const { sources, ownFault } = this;
    this.sources = none;
    for (const { fault } of sources) if (fault && !this.faults.includes(fault)) this.faults = [...this.faults, fault];
    if (ownFault && !this.faults.includes(ownFault)) this.faults = [...this.faults, ownFault];
    [this.fault] = this.faults;
  }

  finish(): void {
    for (const part of this.parts) part.finished = true;
    this.finished = true;
    this.parts = none;
    this.diagnosis = undefined;
    if (this.waiters !== undefined) for (const wake of this.waiters.splice(0)) wake();
  }

  /** Names the line of the op that it runs. */
  blame(site: Site): void {
    this.site = site;
    if (this.ownFault !== undefined) this.ownFault.site = site;
  }
}

export interface Diagnosis {
  /** Whether the job's own ops could meet an error in the data. */
  mayFail(): boolean;
  /** Works on the faults of the failed job and its parts. Returns a job to wait for, until it is done. */
  advance(failed: Job): Job | undefined;
}

/** Whether one of these has failed, or may yet meet an error in the data. */
export function mayFail(jobs: readonly Job[]): boolean {
  const reached = new Set(jobs.map((job) => (job.finished ? job : job.whole)));
  for (const job of reached) {
    if (job.fault !== undefined || (!job.finished && job.ownFault !== undefined)) return true;
    if (job.finished || job.isSafe) continue;
    if (job.site !== undefined || job.diagnosis?.mayFail() === true) return true;
    for (const source of job.sources) reached.add(source.finished ? source : source.whole);
  }
  for (const job of reached) job.isSafe = true;
  return false;
}

/** Whether an input of this job is faulty, or comes from a job that has failed and still waits for its diagnosis. */
export function followsFault({ sources }: Job): boolean {
  const reached = new Set(sources);
  for (const source of reached) {
    const job = source.finished ? source : source.whole;
    if (job.fault !== undefined || (!job.finished && job.ownFault !== undefined)) return true;
    for (const earlier of job.sources) reached.add(earlier);
  }
  return false;
}
