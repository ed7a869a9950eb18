// Initial weights. They are computed on first use, so they cost nothing when a checkpoint replaces them.
import { checkShape } from '../tensor/arguments.js';
import { deferred } from '../tensor/deferred.js';
import { defaultGenerator } from '../tensor/functions/random.js';
import { full, rand, randn } from '../tensor/index.js';
import type { Tensor } from '../tensor/index.js';

function initial(layer: string, asked: readonly number[], compute: (shape: readonly number[]) => Tensor): Tensor {
  const shape = checkShape(layer, asked);
  return deferred(layer, { shape, dtype: 'float32' }, () => compute(shape));
}

export function constant(layer: string, shape: readonly number[], value: number): Tensor {
  return initial(layer, shape, (sizes) => full(sizes, value));
}

/** From `-bound` to `bound`. */
export function uniform(layer: string, shape: readonly number[], bound: number): Tensor {
  const generator = defaultGenerator.fork();
  return initial(layer, shape, (sizes) =>
    rand(sizes, { generator })
      .mul(2 * bound)
      .sub(bound),
  );
}

export function normal(layer: string, shape: readonly number[], deviation = 1): Tensor {
  const generator = defaultGenerator.fork();
  return initial(layer, shape, (sizes) => {
    const draws = randn(sizes, { generator });
    return deviation === 1 ? draws : draws.mul(deviation);
  });
}
