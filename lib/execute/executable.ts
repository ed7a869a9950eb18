// A program whose kernels are loaded.
import type { Program } from '../program/program.js';
import type { Linking, Plan } from './bind.js';
import { execute } from './execute.js';
import type { RunOptions } from './execute.js';
import { PlanCache } from './plan-cache.js';
import { failedByChance, preparer } from './prepared.js';
import { isCurrent, leastStandingSources, standingFor } from './standing.js';
import type { Standing } from './standing.js';
import type { View } from './view.js';

export interface RunResult {
  readonly outputs: View[];
  readonly launches: number;
}

/** What a caller keeps between runs with the same numbers and weights, so that those are not looked up again. */
export interface Memo {
  /** The positions of the inputs that are no such weights. */
  readonly changing: readonly number[];
  /** The results of the work on the weights. */
  prepared?: readonly View[];
  /** For each plan that it has run. They go when the plan does. */
  standings?: WeakMap<Plan, Standing | undefined>;
}

export interface Executable {
  readonly fromCache: boolean;
  /** `numbers` must pass the program's guards. */
  run(inputs: readonly View[], numbers: readonly number[], memo?: Memo): RunResult;
}

/** The ways to get a program's kernels. */
export interface Loader {
  /** Nothing if they need a compiler. */
  loadCached(): Executable | undefined;
  compileNow(): Executable;
  compileInBackground(): Promise<Executable>;
}

export function makeExecutable(
  program: Program,
  linking: Linking,
  options: RunOptions,
  fromCache: boolean,
): Executable {
  const preparers = program.preparations.map((preparation) => preparer(preparation, options.processor));
  const plans = new PlanCache(program, linking);
  const launches = program.launches.length;

  const withPrepared = (inputs: readonly View[], memo: Memo | undefined): View[] => {
    if (memo?.prepared?.some(failedByChance) === false) return inputs.concat(memo.prepared);
    const views = inputs.slice();
    for (const prepare of preparers) views.push(prepare(views));
    if (memo !== undefined) memo.prepared = views.slice(inputs.length);
    return views;
  };

  return {
    fromCache,
    run(inputs, numbers, memo) {
      const plan = plans.planFor(numbers);
      const standing = memo?.standings?.get(plan);
      if (isCurrent(standing)) return { outputs: execute(plan, inputs, numbers, options, standing), launches };
      const all = preparers.length === 0 ? inputs : withPrepared(inputs, memo);
      const outputs = execute(plan, all, numbers, options);
      if (memo !== undefined && plan.sources.length >= leastStandingSources) {
        const standings = (memo.standings ??= new WeakMap());
        standings.set(plan, standings.has(plan) ? standingFor(plan, all, memo.changing, options) : undefined);
      }
      return { outputs, launches };
    },
  };
}
