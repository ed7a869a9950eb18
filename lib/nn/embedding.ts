import { widened } from '../support/dtype.js';
import { checkInteger } from '../tensor/arguments.js';
import { embedding } from '../tensor/index.js';
import type { Tensor } from '../tensor/index.js';
import { castTo } from '../tensor/promotion.js';
import { normal } from './initial.js';
import { Module } from './module.js';

export class Embedding extends Module {
  /** [numEmbeddings, embeddingDim] */
  weight: Tensor;

  constructor(numEmbeddings: number, embeddingDim: number) {
    super();
    this.weight = normal('Embedding', [
      checkInteger('Embedding', 'numEmbeddings', numEmbeddings),
      checkInteger('Embedding', 'embeddingDim', embeddingDim),
    ]);
  }

  /** The rows that `indices` name. Those of a 16-bit table come out as float32. */
  forward(indices: Tensor): Tensor {
    return castTo(embedding(indices, this.weight), widened(this.weight.dtype));
  }

  /** @internal */
  override takesHalfFloats(field: string): boolean {
    return field === 'weight';
  }
}
