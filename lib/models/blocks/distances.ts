// Relative positions. A model sorts the distances between tokens into buckets, each of which is a row of a table.
import { Module } from '../../nn/index.js';
import { isDType } from '../../support/dtype.js';
import { tensor } from '../../tensor/index.js';
import type { Device, DType, Tensor } from '../../tensor/index.js';

/** @internal It has no state to load, and is a module so that it follows its model to a device. */
export class RowsByDistance extends Module {
  #rows: Tensor;
  readonly #reach: number;

  /** A distance is the key's position less the query's, in a text of at most `positions` tokens. */
  constructor(positions: number, rowOf: (distance: number) => number) {
    super();
    this.#reach = positions - 1;
    this.#rows = tensor(Int32Array.from({ length: 2 * positions - 1 }, (_, at) => rowOf(at - this.#reach)));
  }

  /** The row for each distance, from the lowest to the highest. */
  get rows(): Tensor {
    return this.#rows;
  }

  /** Where the distance between two positions is in `rows`. */
  placeOf(queryPosition: Tensor, keyPosition: Tensor): Tensor {
    return keyPosition.sub(queryPosition).add(this.#reach);
  }

  override to(target: Device | DType): this {
    super.to(target);
    if (!isDType(target)) this.#rows = this.#rows.to(target);
    return this;
  }
}

/** @internal `log(value) / log(base) * factor`, rounded as PyTorch rounds it, which decides the buckets' edges. */
export function scaledLog(value: number, base: number, factor: number): number {
  const { fround, log } = Math;
  return fround(fround(fround(log(fround(value))) / fround(log(fround(base)))) * factor);
}
