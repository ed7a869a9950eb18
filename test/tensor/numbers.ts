// Repeatable inputs, and comparisons with references computed in JavaScript's float64.
import assert from 'node:assert/strict';
import { tensor } from '../../lib/index.js';
import type { DType, Tensor } from '../../lib/index.js';
import { product } from '../../lib/ir/size.js';

/** Draws from 0 up to 1. It shares nothing with the generator under test. */
export function seededDraws(seed: number): () => number {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  return () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
}

/** Uniform from -1 to 1. */
export function noise(shape: readonly number[], seed: number, dtype: DType = 'float32'): Tensor {
  const draw = seededDraws(seed);
  const data = new Float64Array(product(shape));
  for (let at = 0; at < data.length; at++) data[at] = 2 * draw() - 1;
  return tensor(data, { shape, dtype });
}

export function assertClose(actual: Tensor, expected: ArrayLike<number>, tolerance: number, what = 'the result'): void {
  const values = actual.dataSync('float64');
  assert.equal(values.length, expected.length, `the length of ${what}`);
  const at = values.findIndex((value, index) => !(Math.abs(value - expected[index]) <= tolerance));
  if (at >= 0) assert.fail(`${what} has ${values[at]} at ${at}, not ${expected[at]} within ${tolerance}`);
}

/** The same values, stored with the last two dimensions swapped. */
export function columnMajor(input: Tensor): Tensor {
  const swapped = input.transpose(-1, -2);
  return tensor(swapped.dataSync(), { shape: swapped.shape, dtype: input.dtype }).transpose(-1, -2);
}

/** The same values, with a NaN after each one in the storage. */
export function spacedOut(input: Tensor): Tensor {
  const values = input.dataSync('float64');
  const spaced = new Float64Array(2 * values.length).fill(NaN);
  values.forEach((value, at) => (spaced[2 * at] = value));
  return tensor(spaced, { shape: [...input.shape, 2], dtype: input.dtype }).select(-1, 0);
}
