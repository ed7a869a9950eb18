// Made-up feeds, for compiling a model before its first call.
import { numbering } from '../support/collections.js';
import { zeros } from '../tensor/index.js';
import type { Device } from '../tensor/index.js';
import { unnamedSize } from './signature.js';
import type { NamedTensors, OnnxValue } from './signature.js';

/** Networks over images halve their sides five times, and often join a result with an earlier one. */
const imageStep = 32;

/** What most classifiers are trained on, after the batch. A transformer takes no other size. */
const usualImage = [3, 224, 224];

/** Which sizes differ from each other: those with different names, or only those on different axes. Best first. */
export const guesses = ['byName', 'byAxis', 'usualImage'] as const;

/** A symbolic size has another value in each round, and never 1, which `compile` would keep fixed. */
export function exampleFeeds(
  inputs: readonly OnnxValue[],
  device: Device,
  round: number,
  guess: (typeof guesses)[number],
): NamedTensors {
  const numberOf = numbering<string | number>();
  return Object.fromEntries(
    inputs.map(({ name, dtype, shape }) => {
      const sizes = shape.map((size, dim) => {
        if (typeof size === 'number') return size;
        const small = 2 + round + numberOf(guess === 'byName' && size !== unnamedSize ? size : dim);
        if (shape.length === 4 && dim > 0 && guess === 'usualImage') return usualImage[dim - 1];
        return shape.length === 4 && dim >= 2 ? small * imageStep : small;
      });
      // Zeros are valid indices.
      return [name, zeros(sizes, { dtype, device })];
    }),
  );
}
