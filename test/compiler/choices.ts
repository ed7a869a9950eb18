import type { Tensor } from '../../lib/index.js';

export interface Choices {
  x: Tensor;
  y: Tensor;
  /** Of `x`. */
  dim: number;
  /** A whole number below the count. Each call gives the next. */
  below: (count: number) => number;
  /** The same tensor for the same arguments. */
  weight: (rows: number, columns: number, seed?: number) => Tensor;
}

/** What an instruction does to exactness, or that it needs it. */
type Effect = 'keeps' | 'rounds' | 'steps';

export type Instructions = Record<string, [Effect, (choices: Choices) => Tensor]>;
