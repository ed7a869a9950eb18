// A program whose kernels are loaded.
import type { Program } from '../program/program.js';
import type { Linking } from './bind.js';
import { execute } from './execute.js';
import type { RunOptions } from './execute.js';
import { PlanCache } from './plan-cache.js';
import { preparer } from './prepared.js';
import type { View } from './view.js';

export interface RunResult {
  readonly outputs: View[];
  readonly launches: number;
}

export interface Executable {
  readonly fromCache: boolean;
  /** `numbers` must pass the program's guards. */
  run(inputs: readonly View[], numbers: readonly number[]): RunResult;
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

  const withPrepared = (inputs: readonly View[]): View[] => {
    const views = inputs.slice();
    for (const prepare of preparers) views.push(prepare(views));
    return views;
  };

  return {
    fromCache,
    run(inputs, numbers) {
      const all = preparers.length === 0 ? inputs : withPrepared(inputs);
      return { outputs: execute(plans.planFor(numbers), all, numbers, options), launches: program.launches.length };
    },
  };
}
