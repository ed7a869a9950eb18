import { isHalf, widened } from '../support/dtype.js';
import { checkArity, checkChoice, checkFlag, checkInteger, checkOptions } from '../tensor/arguments.js';
import { embeddingBag, Tensor } from '../tensor/index.js';
import type { EmbeddingBagOptions } from '../tensor/index.js';
import { castTo } from '../tensor/promotion.js';
import { noteModule } from '../tensor/weights.js';
import { normal } from './initial.js';
import { isNarrowed, Module, narrowedTo } from './module.js';

export class EmbeddingBag extends Module {
  /** [numEmbeddings, embeddingDim] */
  weight: Tensor;
  /** With an int8 `weight`, as `quantize` makes it: a float32 factor for each of its rows. */
  scales: Tensor | undefined;
  readonly mode: 'sum' | 'mean' | 'max';
  readonly paddingIdx: number | undefined;
  readonly includeLastOffset: boolean;

  constructor(
    numEmbeddings: number,
    embeddingDim: number,
    options?: Pick<EmbeddingBagOptions, 'mode' | 'paddingIdx' | 'includeLastOffset'>,
  ) {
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

  /**
   * A row for each bag: a row of a matrix of `indices`, or a part of a vector of them that starts at an offset. A 16-bit
   * table is kept so, and its bags come out as float32, unless `to` made it so.
   */
  forward(indices: Tensor, offsets?: Tensor, perSampleWeights?: Tensor): Tensor {
    checkArity('EmbeddingBag', arguments, 3);
    noteModule(this);
    const { weight, scales, mode, paddingIdx, includeLastOffset } = this;
    const dtype = scales !== undefined || (isHalf(weight.dtype) && !isNarrowed(this)) ? 'float32' : undefined;
    const pooled = dtype ?? weight.dtype;
    const widens = Tensor.is(perSampleWeights) && widened(perSampleWeights.dtype) === pooled;
    const factors = widens ? castTo(perSampleWeights, pooled) : perSampleWeights;
    const options = { mode, perSampleWeights: factors, paddingIdx, includeLastOffset, scales, dtype } as const;
    const bags = embeddingBag(indices, weight, offsets, options);
    return scales === undefined ? bags : castTo(bags, narrowedTo(this) ?? bags.dtype);
  }

  /** @internal */
  override takesHalfFloats(field: string): boolean {
    return field === 'weight';
  }
}
