import type { Tensor } from './tensor.js';

/** What a holder had when a compiled function first changed it. */
export interface Savepoint {
  /** The call has thrown. */
  restore(): void;
  /** The call has returned these. If one of them turns out to be faulty, the change is taken back. */
  commit(results: readonly Tensor[]): void;
}

/**
 * State that ops replace, such as a cache. Where one is an argument of a compiled function, its tensors are inputs
 * and not weights. Where the function changes one, its tensors are results and not escapes, and a call that fails
 * leaves it as it was.
 */
export abstract class TensorHolder {
  // oxlint-disable-next-line no-unused-private-class-members -- `is` looks for it
  readonly #isHolder = true;

  /** @internal Unlike `instanceof`, this runs no trap of a Proxy. */
  static is(value: unknown): value is TensorHolder {
    return typeof value === 'object' && value !== null && #isHolder in value;
  }

  /** @internal */
  abstract get tensors(): readonly Tensor[];

  /** @internal */
  abstract savepoint(): Savepoint;
}
