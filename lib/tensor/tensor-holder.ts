import type { Tensor } from './tensor.js';

/**
 * State that ops replace, such as a cache. Where one is an argument of a compiled function, its tensors are inputs
 * and not weights, and those that it has at the end are results and not escapes.
 */
export class TensorHolder {
  #tensors: Tensor[] = [];

  /** @internal Unlike `instanceof`, this runs no trap of a Proxy. */
  static is(value: unknown): value is TensorHolder {
    return typeof value === 'object' && value !== null && #tensors in value;
  }

  /** @internal */
  get tensors(): Tensor[] {
    return this.#tensors;
  }

  /** @internal */
  set tensors(tensors: Tensor[]) {
    this.#tensors = tensors;
  }
}
