// Compares a compiled run's results with those of the same ops, one by one, on the prebuilt kernels.
import type { View } from '../../execute/view.js';
import { formatType } from '../../ir/shape.js';
import { messageOf } from '../../support/describe.js';
import { isFloat, isHalf } from '../../support/dtype.js';
import type { DType } from '../../support/dtype.js';
import { withoutRecorder } from '../../tensor/recorder.js';
import { Tensor } from '../../tensor/tensor.js';
import type { TracedRun } from '../diagnosis.js';
import { evaluateEagerly, valuesOf } from '../replay.js';

/** Sums may be ordered otherwise, so floats get this much room, and a share of the result's largest element. */
const absoluteTolerance = 1e-5;
const relativeTolerances = { half: 3e-2, full: 1e-3 };

type Elements = ArrayLike<number | bigint>;

export function tensorOf({ backend }: Pick<TracedRun, 'backend'>, view: View): Tensor {
  return new Tensor({ shape: view.shape, dtype: view.dtype }, backend.device, view);
}

/** Its elements, or the error in the data that it carries. */
function read(run: TracedRun, view: View): Elements | string {
  const tensor = tensorOf(run, view);
  try {
    return withoutRecorder(() => (isFloat(view.dtype) ? tensor.dataSync('float64') : tensor.dataSync()));
  } catch (error) {
    return messageOf(error);
  }
}

function countApart(actual: Elements, expected: Elements, relative: number | undefined): number {
  let [largest, apart] = [0, 0];
  for (let at = 0; at < expected.length; at++) {
    if (Number.isFinite(expected[at])) largest = Math.max(largest, Math.abs(Number(expected[at])));
  }
  const tolerance = relative === undefined ? -1 : absoluteTolerance + relative * largest;
  for (let at = 0; at < expected.length; at++) {
    if (!Object.is(actual[at], expected[at]) && !(Math.abs(Number(actual[at]) - Number(expected[at])) <= tolerance))
      apart++;
  }
  return apart;
}

/** It names no element's value, since the text goes into logs. */
export function differenceFromEager(
  run: TracedRun,
  positions: readonly number[],
  outputs: readonly View[],
): string | undefined {
  const { backend, steps, numbers, inputs } = run;
  const eager = evaluateEagerly(backend, { steps, numbers, values: valuesOf(steps, inputs) }, positions).outputs;
  // Inputs, casts and tensors that are made all name their dtype.
  const hasHalves = steps.some(({ attrs }) => isHalf((attrs as { dtype?: DType } | undefined)?.dtype ?? 'float32'));
  for (const [at, view] of outputs.entries()) {
    const [actual, expected] = [read(run, view), read(run, eager[at])];
    const what = `a result of ${formatType(eager[at])}`;
    // Compiled code may skip the elements that no result needs, and their errors with them.
    if (typeof expected === 'string') continue;
    if (typeof actual === 'string') return `${what} cannot be read`;
    if (formatType(view) !== formatType(eager[at])) return `${what} is ${formatType(view)}`;
    const relative = isFloat(view.dtype) ? relativeTolerances[hasHalves ? 'half' : 'full'] : undefined;
    const apart = countApart(actual, expected, relative);
    if (apart > 0) return `${apart} of the ${expected.length} elements of ${what} differ`;
  }
  return undefined;
}
