import { widened } from '../support/dtype.js';
import { checkArity, checkInteger } from '../tensor/arguments.js';
import { embedding } from '../tensor/index.js';
import type { Tensor } from '../tensor/index.js';
import { castTo } from '../tensor/promotion.js';
import { noteModule } from '../tensor/weights.js';
import { normal } from './initial.js';
import { Module, narrowedTo } from './module.js';
import { lookUpQuantized, roundings } from './quantized-weight.js';

export class Embedding extends Module {
  /** [numEmbeddings, embeddingDim] */
  weight: Tensor;

  constructor(numEmbeddings: number, embeddingDim: number) {
    super();
    checkArity('Embedding', arguments, 2);
    this.weight = normal('Embedding', [
      checkInteger('Embedding', 'numEmbeddings', numEmbeddings),
      checkInteger('Embedding', 'embeddingDim', embeddingDim),
    ]);
  }

  /** The rows that `indices` name. Those of a 16-bit table come out as float32, unless `to` made it so. */
  forward(indices: Tensor): Tensor {
    checkArity('Embedding', arguments, 1);
    noteModule(this);
    const rounding = roundings.get(this);
    const rows = rounding ? lookUpQuantized(this, rounding, indices) : embedding(indices, this.weight);
    return castTo(rows, narrowedTo(this) ?? widened(rows.dtype));
  }

  /** @internal */
  override takesHalfFloats(field: string): boolean {
    return field === 'weight';
  }
}
