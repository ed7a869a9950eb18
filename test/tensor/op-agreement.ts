// How closely each op has to agree with PyTorch. An op that is not listed here must give the very same values.
import type { DType, Tensor } from '../../lib/index.js';
import { formatType } from '../../lib/ir/shape.js';
import { describeCall, stored } from './op-fixture.js';
import type { Case, Stored } from './op-fixture.js';

interface FloatFormat {
  readonly epsilon: number;
  readonly smallest: number;
  /** The 16-bit floats compute in float32, so only their last rounding can differ. */
  readonly ulps: number;
}

const formats: Partial<Record<DType, FloatFormat>> = {
  float64: { epsilon: 2 ** -52, smallest: 2 ** -1074, ulps: 8 },
  float32: { epsilon: 2 ** -23, smallest: 2 ** -149, ulps: 8 },
  float16: { epsilon: 2 ** -10, smallest: 2 ** -24, ulps: 1 },
  bfloat16: { epsilon: 2 ** -7, smallest: 2 ** -133, ulps: 1 },
};

const namesIn = (...lines: string[]): Set<string> => new Set(lines.flatMap((line) => line.split(' ')));

/** Which of two equal zeros these pick is not defined. */
const eitherZero = namesIn('maximum minimum clamp amax amin max min maxPool2d relu6 hardtanh');

/** Their error is relative to the result. */
const rounded = namesIn(
  'exp exp2 expm1 log log1p log2 log10 rsqrt pow erf prod',
  'sin cos tan asin acos atan atan2 sinh cosh tanh',
  'sigmoid silu mish elu softplus glu',
  'asinh acosh atanh erfc erfinv logsigmoid selu hypot cumprod vectorNorm cdist linspace',
);

/** Terms cancel in these, so their error is relative to the operands, which are near 1. */
const summed = namesIn(
  'gelu sum mean var std logsumexp softmax logSoftmax layerNorm rmsNorm normalize scaledDotProductAttention',
  'fft ifft rfft irfft stft hannWindow hammingWindow blackmanWindow',
  'cosineSimilarity einsum embeddingBag',
  'conv1d conv2d convTranspose2d avgPool2d adaptiveAvgPool2d interpolate batchNorm groupNorm',
  'logaddexp logcumsumexp lerp conv3d convTranspose1d avgPool1d avgPool3d adaptiveAvgPool1d instanceNorm gridSample',
);

function agrees(op: string, dtype: DType, actual: number, expected: number): boolean {
  const format = formats[dtype];
  if (Object.is(actual, expected)) return true;
  if (format === undefined || !Number.isFinite(expected)) return false;
  if (actual === expected) return eitherZero.has(op) || summed.has(op);
  if (!rounded.has(op) && !summed.has(op)) return false;
  const cancelled = summed.has(op) ? Math.min(format.epsilon, 2 ** -23) * 8 : 0;
  const ulp = Math.max(Math.abs(expected) * format.epsilon, format.smallest);
  return Math.abs(actual - expected) <= format.ulps * ulp + cancelled;
}

function differenceOf(op: string, actual: Tensor, expected: Stored): string | undefined {
  if (formatType(actual) !== formatType(expected)) return `is ${formatType(actual)}, not ${formatType(expected)}`;
  const show = (value: number | bigint): string => (Object.is(value, -0) ? '-0' : String(value));
  const wrong = [...actual.dataSync()].flatMap((value, at) => {
    const wanted = expected.data[at];
    const same = typeof value === 'bigint' ? value === wanted : agrees(op, expected.dtype, value, Number(wanted));
    return same ? [] : [`${show(value)} at ${at}, not ${show(wanted)}`];
  });
  return wrong.length === 0 ? undefined : `has ${wrong.slice(0, 4).join('; ')}`;
}

/** One line for each way in which `compute` departs from PyTorch. */
export function disagreements(call: Case, compute: () => readonly Tensor[]): string[] {
  const { op, results } = call;
  let problems: (string | undefined)[];
  try {
    const actual = compute();
    for (const result of actual) result.dataSync();
    if (results === undefined) problems = ['does not throw'];
    else if (actual.length !== results.length) problems = [`has ${actual.length} results, not ${results.length}`];
    else problems = actual.map((result, at) => differenceOf(op, result, stored[results[at]]));
  } catch (error) {
    // JavaScript's own TypeErrors are bugs, and do not start with a name.
    const deliberate = /^(?:Range|Type)Error: (?:\w+: |integer division)/.test(String(error));
    problems = results === undefined && deliberate ? [] : [`throws ${String(error)}`];
  }
  return problems.flatMap((problem) => (problem === undefined ? [] : [`${describeCall(call)} ${problem}`]));
}
