// Cuts down a run whose results are wrong, for as long as they stay wrong. Each try is a compile, so it goes by halves.
import type { View } from '../../execute/view.js';
import { input } from '../../ir/primitives.js';
import { positionsWithoutValue } from '../../ir/region.js';
import { hintOf } from '../../ir/symbols.js';
import { firstWhere } from '../../support/collections.js';
import { runToEnd } from '../../support/steps.js';
import { evaluateEagerly, valuesOf } from '../replay.js';
import { specialise } from '../specialise.js';
import type { Entry } from '../trace-tree.js';
import { madeUp } from './elements.js';
import { pruned, requestOf, runOf } from './sample.js';
import type { Sample, SampleStep } from './sample.js';

/** Tries at single ops and inputs stop after so many compiles in all. */
const maxTries = 64;

/** The positions of the ops that have a tensor for a result. */
function opsOf({ steps }: Sample): number[] {
  const valueless = positionsWithoutValue(steps);
  return steps.flatMap(({ view }, at) => (view === undefined && !valueless.has(at) ? at : []));
}

/** With the results of these ops as inputs, which hold what eager code gives. */
function cutAt(sample: Sample, positions: readonly number[]): Sample {
  const { backend, steps, numbers, inputs } = runOf(sample);
  const { outputs } = evaluateEagerly(backend, { steps, numbers, values: valuesOf(steps, inputs) }, positions);
  const nodes = runToEnd(specialise({ ...requestOf(sample), outputs: positions })).graph.outputs;
  const cut = [...sample.steps];
  outputs.forEach((view: View, at) => {
    const { shape } = nodes[at];
    const strides = view.contiguous ? [] : view.strides;
    const attrs: Entry = { dtype: view.dtype, rank: shape.length, strided: !view.contiguous, captured: false };
    cut[positions[at]] = {
      op: input,
      operands: [],
      attrs,
      numbers: [...view.shape, ...strides],
      compiledFor: [...shape.map(hintOf), ...strides],
      dynamism: [...shape, ...strides].map((size) => (typeof size === 'number' ? 'fixed' : 'changing')),
      view,
    };
  });
  return pruned({ ...sample, steps: cut });
}

/** With the ops up to this position gone. */
function cutUpTo(sample: Sample, last: number): Sample {
  const read = new Set([...sample.outputs, ...sample.steps.slice(last + 1).flatMap(({ operands }) => operands)]);
  return cutAt(
    sample,
    opsOf(sample).filter((at) => at <= last && read.has(at)),
  );
}

function withMadeUp(sample: Sample, replaces: (position: number) => boolean): Sample {
  const steps = sample.steps.map((step, seed): SampleStep =>
    step.view && replaces(seed) ? { ...step, seed, view: madeUp(sample.backend, step.view, seed) } : step,
  );
  return { ...sample, steps };
}

/** `differs` may throw, which counts as a no. */
export function minify(whole: Sample, differs: (sample: Sample) => boolean): Sample {
  let [best, tries] = [whole, 0];
  const attempt = (make: () => Sample): boolean => {
    tries++;
    try {
      const candidate = make();
      if (!differs(candidate)) return false;
      best = candidate;
      return true;
    } catch {
      return false;
    }
  };

  for (let half = best.outputs.length >> 1; half > 0; half = best.outputs.length >> 1) {
    const parts = [best.outputs.slice(0, half), best.outputs.slice(half)];
    if (!parts.some((outputs) => attempt(() => pruned(best, outputs)))) break;
  }
  // The first op whose result is wrong, and then the last one from which on it still comes out wrong.
  const [long, ops] = [best, opsOf(best)];
  firstWhere(ops.length - 1, (at) => attempt(() => pruned(long, [ops[at]])));
  const [short, left] = [best, opsOf(best)];
  firstWhere(left.length - 1, (at) => !attempt(() => cutUpTo(short, left[at])));
  for (let fromEnd = 2; fromEnd <= opsOf(best).length && tries < maxTries;) {
    const position = opsOf(best).at(-fromEnd) as number;
    if (!attempt(() => cutAt(best, [position]))) fromEnd++;
  }

  // What the difference does not depend on need not be written.
  if (attempt(() => withMadeUp(best, () => true))) return best;
  best.steps.forEach(({ view }, position) => {
    if (view && tries < maxTries) attempt(() => withMadeUp(best, (at) => at === position));
  });
  return best;
}
