import { widened } from '../support/dtype.js';
import { checkArity, checkChoice, checkFlag, checkInteger, checkOptions } from '../tensor/arguments.js';
import { embeddingBag, Tensor } from '../tensor/index.js';
import type { EmbeddingBagOptions } from '../tensor/index.js';
import { castTo } from '../tensor/promotion.js';
import { noteModule } from '../tensor/weights.js';
import { normal } from './initial.js';
import { Module } from './module.js';

export class EmbeddingBag extends Module {
  /** [numEmbeddings, embeddingDim] */
  weight: Tensor;
  readonly mode: 'sum' | 'mean' | 'max';
  readonly paddingIdx: number | undefined;
  readonly includeLastOffset: boolean;

  constructor(numEmbeddings: number, embeddingDim: number, options?: Omit<EmbeddingBagOptions, 'perSampleWeights'>) {
    super();
    checkArity('EmbeddingBag', arguments, 3);
    const layer = 'EmbeddingBag';
    const {
      mode = 'mean',
      paddingIdx,
      includeLastOffset = false,
    } = checkOptions(layer, options, ['mode', 'paddingIdx', 'includeLastOffset']);
    this.weight = normal(layer, [
      checkInteger(layer, 'numEmbeddings', numEmbeddings),
      checkInteger(layer, 'embeddingDim', embeddingDim),
    ]);
    this.mode = checkChoice(layer, 'mode', mode, ['sum', 'mean', 'max'] as const);
    if (
      paddingIdx !== undefined &&
      (checkInteger(layer, 'paddingIdx', paddingIdx) < -numEmbeddings || paddingIdx >= numEmbeddings)
    )
      throw new RangeError(`${layer}: paddingIdx ${paddingIdx} is out of range for ${numEmbeddings} embeddings`);
    this.paddingIdx = paddingIdx;
    this.includeLastOffset = checkFlag(layer, 'includeLastOffset', includeLastOffset);
  }

  /** A row for each bag: a row of a matrix of `indices`, or a part of a vector of them that starts at an offset. */
  forward(indices: Tensor, offsets?: Tensor, perSampleWeights?: Tensor): Tensor {
    checkArity('EmbeddingBag', arguments, 3);
    noteModule(this);
    const { weight, mode, paddingIdx, includeLastOffset } = this;
    // A 16-bit table is widened as it is loaded.
    const widens = Tensor.is(perSampleWeights) && widened(perSampleWeights.dtype) === weight.dtype;
    const factors = widens ? castTo(perSampleWeights, weight.dtype) : perSampleWeights;
    return embeddingBag(indices, weight, offsets, { mode, perSampleWeights: factors, paddingIdx, includeLastOffset });
  }
}
