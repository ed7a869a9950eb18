import { Module } from '../nn/index.js';
import { cat } from '../tensor/index.js';
import type { Tensor } from '../tensor/index.js';
import { poolings } from './pooling.js';
import type { PoolingMode } from './pooling.js';

export interface TextEncoder extends Module {
  readonly hiddenSize: number;
  /** The most tokens that it takes. */
  readonly positions: number;
  /** The last hidden state, [batch, length, hiddenSize]. The inputs are [batch, length], padded on the right. */
  forward(ids: Tensor, mask: Tensor, typeIds?: Tensor): Tensor;
}

/** An encoder whose tokens are pooled into one vector a text. */
export class SentenceEncoder extends Module {
  readonly encoder: TextEncoder;
  /** The length of a vector. */
  readonly dimensions: number;
  readonly #modes: readonly PoolingMode[];
  readonly #normalize: boolean;

  /** @internal The vectors of several modes are joined. */
  constructor(encoder: TextEncoder, modes: readonly PoolingMode[], normalize: boolean) {
    super();
    this.encoder = encoder;
    this.dimensions = modes.length * encoder.hiddenSize;
    this.#modes = modes;
    this.#normalize = normalize;
  }

  /** [batch, dimensions], from the inputs that the encoder takes. */
  forward(ids: Tensor, mask: Tensor, typeIds?: Tensor): Tensor {
    const hidden = this.encoder.forward(ids, mask, typeIds);
    const isToken = mask.ne(0).unsqueeze(2);
    const parts = this.#modes.map((mode) => poolings[mode](hidden, isToken));
    const pooled = parts.length === 1 ? parts[0] : cat(parts, 1);
    return this.#normalize ? pooled.normalize() : pooled;
  }
}
