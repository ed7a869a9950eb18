import { atomsOf } from '../ir/size.js';
import type { SizeSymbol } from '../ir/symbols.js';
import type { Preparation } from '../passes/prepare.js';
import type { LoadedKernels } from '../runtime/kernel-loader.js';
import type { Executable } from './backend.js';
import { execute } from './execute.js';
import { packedForm } from './packed.js';
import { preparer } from './prepared.js';
import { bind } from './program.js';
import type { Plan, Program } from './program.js';

/** Binding takes a few microseconds for each launch, so the plans of recent sizes are kept. */
const maxPlans = 64;

function slotsOf({ launches, outputs }: Program): number[] {
  const places = [...outputs, ...launches.flatMap(({ operands }) => operands)];
  const sizes = [
    ...places.flatMap(({ allocation, shape, strides, offset }) => [allocation.length, offset, ...shape, ...strides]),
    ...launches.flatMap((launch) => launch.sizes),
  ];
  return [...new Set(sizes.flatMap(atomsOf).map((symbol) => (symbol as SizeSymbol).slot))];
}

export function cpuExecutable(
  program: Program,
  preparations: readonly Preparation[],
  kernels: LoadedKernels,
): Executable {
  const preparers = preparations.map(preparer);
  const slots = slotsOf(program);
  const plans = new Map<string, Plan>();

  const planFor = (numbers: readonly number[]): Plan => {
    const key = slots.map((slot) => numbers[slot]).join();
    let plan = plans.get(key);
    if (plan === undefined) {
      if (plans.size >= maxPlans) plans.clear();
      plans.set(key, (plan = bind(program, numbers, kernels.first)));
    }
    return plan;
  };

  return {
    fromCache: kernels.fromCache,
    run(inputs, numbers) {
      const all = preparers.length === 0 ? inputs : [...inputs, ...preparers.map((prepare) => prepare(inputs))];
      return { outputs: execute(planFor(numbers), all, numbers, packedForm), launches: program.launches.length };
    },
  };
}
