import { Module } from '../nn/index.js';
import { cat, embedding } from '../tensor/index.js';
import type { Tensor } from '../tensor/index.js';
import { noteModule } from '../tensor/weights.js';
import type { PackedTokens } from './packed-tokens.js';
import { poolings } from './pooling.js';
import type { PoolingMode } from './pooling.js';

export interface TextEncoder extends Module {
  readonly hiddenSize: number;
  /** The most tokens that it takes. */
  readonly positions: number;
  /** @internal The token that takes no position, if there is one. */
  readonly padId: number | undefined;
  /** The last hidden state, [batch, length, hiddenSize]. The inputs are [batch, length], padded on the right. */
  forward(ids: Tensor, mask: Tensor, typeIds?: Tensor): Tensor;
  /** @internal The same for texts that lie end to end, [tokens, hiddenSize]. */
  forwardPacked(tokens: PackedTokens): Tensor;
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
    return this.#pool(this.encoder.forward(ids, mask, typeIds), mask.ne(0).unsqueeze(2));
  }

  /** @internal */
  forwardPacked(tokens: PackedTokens): Tensor {
    noteModule(this);
    return this.#pool(embedding(tokens.places, this.encoder.forwardPacked(tokens)), tokens.isToken.unsqueeze(2));
  }

  #pool(hidden: Tensor, isToken: Tensor): Tensor {
    const parts = this.#modes.map((mode) => poolings[mode](hidden, isToken));
    const pooled = parts.length === 1 ? parts[0] : cat(parts, 1);
    return this.#normalize ? pooled.normalize() : pooled;
  }
}
