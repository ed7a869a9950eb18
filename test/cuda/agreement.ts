import assert from 'node:assert/strict';
import { explain, Tensor } from '../../lib/index.js';
import { assertAllClose, compileNow, random } from '../support/compare.js';

export type Fn = (...args: Tensor[]) => Tensor | Tensor[];

/** A shape stands for random floats. */
export type Input = number[] | Tensor;

export const tensorsOf = (inputs: Input[]) =>
  inputs.map((input) => (input instanceof Tensor ? input : random(...input)));

/** `onDevice` gives on a GPU what `fn` gives eagerly on the CPU. By default that is `fn` too, so eager. */
export function agreesWithCpu(fn: Fn, inputs: Input[], tolerance?: number, onDevice = fn) {
  const args = tensorsOf(inputs);
  const results = [onDevice(...args.map((arg) => arg.to('cuda')))].flat();
  assert.ok(results.every(({ device }) => device.startsWith('cuda')));
  assertAllClose(results, fn(...args), tolerance);
}

/** Returns the number of launches. */
export function agreesCompiled(fn: Fn, inputs: Input[], tolerance?: number): number {
  const compiled = compileNow(fn, { fullgraph: true });
  agreesWithCpu(fn, inputs, tolerance, compiled);
  assert.equal(compiled.stats().compiledRuns, 1);
  return compiled.stats().kernelLaunches;
}

/** Every size is a symbol. Returns the number of variants. */
export function agreesAtAllSizes(fn: Fn, calls: Input[][], tolerance?: number): number {
  const compiled = compileNow(fn, { fullgraph: true, dynamic: true });
  for (const inputs of calls) agreesWithCpu(fn, inputs, tolerance, compiled);
  assert.equal(compiled.stats().eagerRuns, 0);
  return compiled.stats().compiles;
}

/** The launches that `fn` takes on a GPU, and their source without the headers'. */
export async function planOf(fn: Fn, inputs: Input[]) {
  const { graphs } = await explain(fn, ...tensorsOf(inputs).map((arg) => arg.to('cuda')));
  const [{ kernels, source }] = graphs;
  return { names: kernels.map(({ name }) => name), source: source.slice(Math.max(source.indexOf('extern "C"'), 0)) };
}
