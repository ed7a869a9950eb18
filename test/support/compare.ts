import assert from 'node:assert/strict';
import { compile, Generator, randn, Tensor } from '../../lib/index.js';
import type { CompileOptions, Compiled } from '../../lib/index.js';

const generator = new Generator(1);

export const random = (...shape: number[]) => randn(shape, { generator });

export function compileNow<F extends (...args: never[]) => unknown>(fn: F, options?: CompileOptions): Compiled<F> {
  return compile(fn, { background: false, ...options });
}

/** Floats get room for rounding, relative to the largest. The rest must be equal. */
export function assertClose(actual: Tensor, expected: Tensor, tolerance = 1e-5) {
  assert.equal(`${actual.dtype}[${actual.shape.join()}]`, `${expected.dtype}[${expected.shape.join()}]`);
  if (!expected.dtype.includes('float')) return assert.deepEqual(actual.dataSync(), expected.dataSync());
  const [got, want] = [actual.dataSync('float64'), expected.dataSync('float64')];
  const largest = want.reduce((most, value) => (Number.isFinite(value) ? Math.max(most, Math.abs(value)) : most), 1);
  want.forEach((value, at) => {
    const close = Object.is(got[at], value) || Math.abs(got[at] - value) <= tolerance * largest;
    if (!close) assert.fail(`element ${at} of [${expected.shape.join()}] is ${got[at]}, not ${value}`);
  });
}

export function assertAllClose(actual: Tensor | Tensor[], expected: Tensor | Tensor[], tolerance?: number) {
  const [got, want] = [[actual].flat(), [expected].flat()];
  assert.equal(got.length, want.length);
  want.forEach((tensor, at) => assertClose(got[at], tensor, tolerance));
}

/** The compiled function gives what the plain one does, on generated kernels, in this many launches. */
export function agreesWithEager(
  fn: (...args: Tensor[]) => Tensor | Tensor[],
  inputs: (number[] | Tensor)[],
  { kernels }: { kernels: number },
) {
  const args = inputs.map((input) => (input instanceof Tensor ? input : random(...input)));
  const f = compileNow(fn, { fullgraph: true });
  assertAllClose(f(...args), fn(...args));
  assert.deepEqual([f.stats().compiledRuns, f.stats().kernelLaunches], [1, kernels]);
}

/** The warnings that the work emits. They are not printed. */
export async function warningsOf(work: () => unknown) {
  const seen: string[] = [];
  await new Promise(setImmediate);
  const printers = process.listeners('warning');
  process.removeAllListeners('warning').on('warning', (warning) => seen.push(warning.message));
  try {
    await work();
    await new Promise(setImmediate);
  } finally {
    process.removeAllListeners('warning');
    for (const printer of printers) process.on('warning', printer);
  }
  return seen;
}
