// The two ways to run a trace: on a variant's kernels, or on the prebuilt ones.
import type { Memo } from '../execute/executable.js';
import type { View } from '../execute/view.js';
import { latestJob } from '../runtime/queue.js';
import { checkRun, checksRuns } from './check/check.js';
import type { Context } from './context.js';
import { diagnoseOnFailure } from './diagnosis.js';
import type { TracedRun } from './diagnosis.js';
import { countFallback } from './fallbacks.js';
import type { Fallback } from './fallbacks.js';
import { evaluateEagerly, valuesOf } from './replay.js';
import type { Evaluation } from './replay.js';
import type { Variant } from './variant.js';

/** The variant's outputs. Nothing if it has no kernels, or has just failed. */
export function runCompiled(
  { stats, settings }: Context,
  variant: Variant,
  run: TracedRun,
  memo?: Memo,
): View[] | undefined {
  const earlier = latestJob();
  const result = variant.run(run.inputs, run.numbers, memo);
  if (result === undefined) return undefined;
  diagnoseOnFailure(run, result.outputs, variant.outputs, earlier);
  if (checksRuns()) checkRun(settings, variant, run, result.outputs);
  stats.compiledRuns++;
  stats.kernelLaunches += result.launches;
  return result.outputs;
}

/** As `evaluateEagerly`. */
export function evaluate(
  run: TracedRun,
  values: readonly (View | undefined)[],
  wanted: readonly number[],
  spareBytes?: number,
): Evaluation {
  const earlier = latestJob();
  const evaluation = evaluateEagerly(
    run.backend,
    { steps: run.steps, numbers: run.numbers, values },
    wanted,
    spareBytes,
  );
  diagnoseOnFailure(run, evaluation.outputs, evaluation.positions, earlier);
  return evaluation;
}

/** `fallback` is why there are no generated kernels, unless they are only being compiled. */
export function runPrebuilt(
  { stats, settings, observer }: Context,
  fallback: Fallback | undefined,
  run: TracedRun,
  wanted: readonly number[],
): View[] {
  if (settings.backend !== 'eager' && observer === undefined) countFallback(fallback?.reason ?? 'compiling');
  const { outputs, launches } = evaluate(run, valuesOf(run.steps, run.inputs), wanted);
  stats.eagerRuns++;
  stats.kernelLaunches += launches;
  return outputs;
}
