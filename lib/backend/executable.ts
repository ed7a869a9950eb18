import { slotsIn } from '../ir/symbols.js';
import type { Preparation } from '../passes/prepare.js';
import type { Backend, Executable } from './backend.js';
import type { Linking, Plan } from './bind.js';
import { binder } from './binder.js';
import { execute } from './execute.js';
import type { RunOptions } from './execute.js';
import { updatingInPlace } from './in-place.js';
import { preparer } from './prepared.js';
import type { Program } from './program.js';
import type { View } from './view.js';

/** Binding takes a few microseconds for each launch, so the plans of recent sizes are kept. */
const maxPlans = 64;

function slotsOf({ launches, outputs }: Program): number[] {
  const places = [...outputs, ...launches.flatMap(({ operands }) => operands)];
  const sizes = [
    ...places.flatMap(({ allocation, shape, strides, offset }) => [allocation.length, offset, ...shape, ...strides]),
    ...launches.flatMap((launch) => launch.sizes),
  ];
  return [...new Set(sizes.flatMap(slotsIn))];
}

export interface LoadedProgram {
  readonly program: Program;
  readonly preparations: readonly Preparation[];
  /** Runs the preparations. */
  readonly runEager: Backend['runEager'];
  readonly linking: Linking;
  readonly fromCache: boolean;
}

export function makeExecutable(loaded: LoadedProgram, runOptions: RunOptions): Executable {
  const { program, preparations, runEager, linking, fromCache } = loaded;
  const preparers = preparations.map((preparation) => preparer(preparation, runEager));
  const slots = slotsOf(program);
  const bind = binder(updatingInPlace(program), linking);
  const plans = new Map<string, Plan>();
  let latest: { readonly plan: Plan; readonly sizes: readonly number[] } | undefined;

  const planFor = (numbers: readonly number[]): Plan => {
    if (latest?.sizes.every((size, at) => numbers[slots[at]] === size) === true) return latest.plan;
    const sizes = slots.map((slot) => numbers[slot]);
    const key = sizes.join();
    let plan = plans.get(key);
    if (plan === undefined) {
      if (plans.size >= maxPlans) plans.clear();
      plans.set(key, (plan = bind(numbers)));
    }
    latest = { plan, sizes };
    return plan;
  };

  const withPrepared = (inputs: readonly View[]): View[] => {
    const views = inputs.slice();
    for (const prepare of preparers) views.push(prepare(views));
    return views;
  };

  return {
    fromCache,
    run(inputs, numbers) {
      const all = preparers.length === 0 ? inputs : withPrepared(inputs);
      return { outputs: execute(planFor(numbers), all, numbers, runOptions), launches: program.launches.length };
    },
  };
}
