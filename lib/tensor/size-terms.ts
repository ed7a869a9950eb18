// How code of our own tells an export where its numbers come from. The ONNX importer does a model's shape arithmetic on
// plain numbers, which an export would otherwise have to refuse.
import type { Tensor } from './tensor.js';

/** The size of a dimension, or arithmetic on such. */
export type SizeTerm =
  | number
  | { readonly value: number; readonly dim: number }
  | readonly ['add' | 'mul' | 'floorDiv' | 'min' | 'max', SizeTerm, SizeTerm];

export interface SizeListener {
  sizeOf(tensor: Tensor, dim: number): SizeTerm;
  /** The ops that follow belong to this part of a model, or to none. What was offered before is forgotten. */
  enter(part: string | undefined): void;
  /** Those ops may take any of these as a size or a scalar. */
  offer(terms: readonly SizeTerm[]): void;
}
