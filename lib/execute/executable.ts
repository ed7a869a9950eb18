// A program whose kernels are loaded.
import type { Program } from '../program/program.js';
import type { Linking } from './bind.js';
import { execute } from './execute.js';
import type { RunOptions } from './execute.js';
import { PlanCache } from './plan-cache.js';
import { failedByChance, preparer } from './prepared.js';
import type { View } from './view.js';

export interface RunResult {
  readonly outputs: View[];
  readonly launches: number;
}

export interface Executable {
  readonly fromCache: boolean;
  /**
   * `numbers` must pass the program's guards. A caller whose weights never change may keep one `prepared` for all its
   * runs, empty at first. The results of the work on them are then not looked up again.
   */
  run(inputs: readonly View[], numbers: readonly number[], prepared?: View[]): RunResult;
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

  const withPrepared = (inputs: readonly View[], prepared: View[] | undefined): View[] => {
    if (prepared?.length === preparers.length && !prepared.some(failedByChance)) return inputs.concat(prepared);
    const views = inputs.slice();
    for (const prepare of preparers) views.push(prepare(views));
    prepared?.splice(0, prepared.length, ...views.slice(inputs.length));
    return views;
  };

  return {
    fromCache,
    run(inputs, numbers, prepared) {
      const all = preparers.length === 0 ? inputs : withPrepared(inputs, prepared);
      return { outputs: execute(plans.planFor(numbers), all, numbers, options), launches: program.launches.length };
    },
  };
}
