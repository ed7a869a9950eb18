import { Linear, Module } from '../../nn/index.js';
import type { Embedding } from '../../nn/index.js';
import { KVCache } from '../../nn/kv-cache.js';
import { checkTensor } from '../../tensor/apply.js';
import { scaledDotProductAttention } from '../../tensor/index.js';
import type { Tensor } from '../../tensor/index.js';

export interface DecoderConfig {
  readonly vocabularySize: number;
  readonly positions: number;
  readonly layers: number;
  readonly hiddenSize: number;
  readonly intermediateSize: number;
  readonly heads: number;
  readonly keyHeads: number;
  readonly headSize: number;
  readonly activation: (input: Tensor) => Tensor;
  readonly eps: number;
  /** Whether the head's weight is the table of token embeddings. */
  readonly tied: boolean;
}

/** One layer's causal attention, from [batch, heads, length, features] to [batch, length, heads * features]. */
export type Attend = (query: Tensor, key: Tensor, value: Tensor) => Tensor;

/** The layers under the head. */
export interface Decoder extends Module {
  /** `start` is the position of the first of `ids`. */
  forward(ids: Tensor, start: number, attendAt: (layer: number) => Attend): Tensor;
}

const causal = { isCausal: 'lowerRight', enableGqa: true } as const;

/** Predicts each token from those before it. */
export class LanguageModel extends Module {
  readonly model: Decoder;
  readonly lm_head: Linear;
  /** The most tokens that it takes, those in the cache included. */
  readonly positions: number;
  readonly #config: DecoderConfig;

  /** @internal */
  constructor(config: DecoderConfig, model: Decoder, tokenTable: Embedding) {
    super();
    this.model = model;
    this.lm_head = new Linear(config.hiddenSize, config.vocabularySize, { bias: false });
    if (config.tied) this.lm_head.weight = tokenTable.weight;
    this.positions = config.positions;
    this.#config = config;
  }

  /** The logits, [batch, length, vocabulary], of `ids`, [batch, length]. They follow what `cache` holds, and join it. */
  forward(ids: Tensor, cache?: KVCache): Tensor {
    return this.lm_head.forward(this.hiddenStates(ids, cache));
  }

  /** What `lm_head` takes, [batch, length, hiddenSize]. */
  hiddenStates(ids: Tensor, cache?: KVCache): Tensor {
    const { shape } = checkTensor('forward', ids);
    if (shape.length !== 2) throw new RangeError(`forward: ids must be [batch, length], not [${shape.join(', ')}]`);
    if (cache !== undefined && !(cache instanceof KVCache)) throw new TypeError('forward: cache must be a KVCache');
    const start = cache?.length ?? 0;
    if (start + shape[1] > this.positions) {
      throw new RangeError(`forward: ${start + shape[1]} tokens are over the model's length of ${this.positions}`);
    }
    return this.model.forward(ids, start, (layer) => (query, key, value) => {
      const [keys, values] = cache?.update(layer, key, value) ?? [key, value];
      return scaledDotProductAttention(query, keys, values, causal).transpose(1, 2).flatten(2);
    });
  }

  /** An empty cache for so many sequences of one length. */
  createCache(batch = 1): KVCache {
    const { layers, keyHeads: heads, headSize: features, positions: maxLength } = this.#config;
    return new KVCache({ layers, heads, features, batch, maxLength, device: this.lm_head.weight.device });
  }
}
