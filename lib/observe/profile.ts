import type { Plan } from '../execute/bind.js';
import { dispatcher, wrapDispatcher } from '../execute/dispatch.js';
import type { Wrapper } from '../execute/dispatch.js';
import { costOf } from '../program/cost.js';
import { kernelNameOf } from '../program/print.js';
import { throwFaultOf, whenFinished } from '../runtime/queue.js';
import type { Job, Submission } from '../runtime/queue.js';
import { describeValue } from '../support/describe.js';
import { currentObservers, observe } from '../support/observers.js';
import { Profile } from './profile-report.js';
import type { TimedLaunch } from './profile-report.js';

/** The first call compiles. The second packs the weights, and may compile again with what the first has shown. */
const warmUpCalls = 2;

interface Run {
  readonly plan: Plan;
  readonly numbers: readonly number[];
  readonly times: Float64Array;
  readonly job: Job | undefined;
}

/** Times the runs of one call, and none of those that other code queues while it awaits. */
class Stopwatch implements Wrapper {
  inner = dispatcher;
  private readonly runs: Run[] = [];

  allocate(byteLength: number): Uint8Array {
    return this.inner.allocate(byteLength);
  }

  submit(submission: Submission, plan: Plan, numbers: readonly number[]): Job | undefined {
    if (!currentObservers().includes(this)) return this.inner.submit(submission, plan, numbers);
    const times = submission.times ?? new Float64Array(2 * plan.launches.length + 1);
    const job = this.inner.submit({ ...submission, times }, plan, numbers);
    this.runs.push({ plan, numbers: [...numbers], times, job });
    return job;
  }

  /** Resolves once all that the call has queued has run. */
  async time(call: () => unknown): Promise<Run[]> {
    const unwrap = wrapDispatcher(this);
    try {
      await observe(this, call);
    } finally {
      unwrap();
    }
    for (const { job } of this.runs) {
      if (job !== undefined) await whenFinished(job);
      throwFaultOf(job);
    }
    return this.runs;
  }
}

function launchesOf({ plan, numbers, times }: Run, run: number, origin: number): TimedLaunch[] {
  return plan.launches.flatMap((launch, step) => {
    const rounds = times[plan.launches.length + 1 + step];
    if (rounds === 0 || launch.control !== undefined) return [];
    const [startMs, ms] = [times[step] - origin, times[step + 1] - times[step]];
    const { flops, bytes } = costOf(launch, numbers);
    const name = kernelNameOf(launch);
    return { name, ops: launch.ops ?? [], run, rounds, startMs, ms, flops: rounds * flops, bytes: rounds * bytes };
  });
}

/**
 * Times each kernel that one call of `fn` launches, compiled or eager. `fn` may be async. It is called three times:
 * twice to warm up, after each of which a compiled function's kernels are awaited.
 */
export async function profile<Args extends unknown[]>(fn: (...args: Args) => unknown, ...args: Args): Promise<Profile> {
  if (typeof fn !== 'function') throw new TypeError(`profile: expected a function, not ${describeValue(fn)}`);
  const call = (): unknown => fn(...args);
  for (let round = 0; round < warmUpCalls; round++) {
    await new Stopwatch().time(call);
    await (fn as { ready?: () => Promise<void> }).ready?.();
  }
  const start = performance.now();
  const runs = await new Stopwatch().time(call);
  const wallMs = performance.now() - start;
  return new Profile(
    runs.flatMap((run, index) => launchesOf(run, index, runs[0].times[0])),
    wallMs,
  );
}
