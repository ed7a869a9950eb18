// Made-up feeds, for compiling a model before its first call.
import { numbering } from '../support/collections.js';
import { tensor } from '../tensor/index.js';
import type { Device } from '../tensor/index.js';
import { unnamedSize } from './signature.js';
import type { NamedTensors, OnnxValue } from './signature.js';
import { countOf } from './values.js';

/** Networks over images halve their sides five times, and often join a result with an earlier one. */
const imageStep = 32;

/**
 * Each symbolic size has another value in each round, and never 1, which `compile` would keep fixed. Sizes with
 * different names differ too, unless `byAxis` says that those on one axis must be equal.
 */
export function exampleFeeds(
  inputs: readonly OnnxValue[],
  device: Device,
  round: number,
  byAxis: boolean,
): NamedTensors {
  const numberOf = numbering<string | number>();
  return Object.fromEntries(
    inputs.map(({ name, dtype, shape }) => {
      const sizes = shape.map((size, dim) => {
        if (typeof size === 'number') return size;
        const small = 2 + round + numberOf(byAxis || size === unnamedSize ? dim : size);
        return shape.length === 4 && dim >= 2 ? small * imageStep : small;
      });
      // From data, as a caller's are. Zeros are valid indices.
      return [name, tensor(new Uint8Array(countOf(sizes)), { shape: sizes, dtype, device })];
    }),
  );
}
