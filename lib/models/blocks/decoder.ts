import { checkArity } from '../../tensor/arguments.js';
import type { Tensor } from '../../tensor/index.js';
import type { BlockContext } from './block.js';
import type { Positions } from './rotary.js';
import { Transformer } from './transformer.js';
import type { TransformerConfig, TransformerKeys } from './transformer.js';

export interface DecoderConfig extends TransformerConfig {
  /** Whether the weight of the head over it is the table of token embeddings. */
  readonly tied: boolean;
  /** The head's logits become `logitCap * tanh(logits / logitCap)`. */
  readonly logitCap?: number;
}

/** A causal transformer that reads a text in parts. Whoever calls it keeps the keys and values of earlier parts. */
export class TransformerDecoder extends Transformer {
  readonly config: DecoderConfig;

  constructor(config: DecoderConfig, keys: TransformerKeys) {
    checkArity('TransformerDecoder', arguments, 2);
    super({ ...config, causal: true }, keys);
    this.config = config;
  }

  /**
   * The last hidden state of `ids`, with one more dimension of `hiddenSize`. `isLong`, shaped like the positions, marks the
   * tokens that take LongRoPE's long frequencies even at an early position.
   */
  forward(ids: Tensor, positions: Positions, contextAt: (layer: number) => BlockContext, isLong?: Tensor): Tensor {
    return this.transform(this.embed(ids, positions), positions, contextAt, undefined, isLong);
  }
}
