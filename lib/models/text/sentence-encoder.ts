import { Module } from '../../nn/index.js';
import { cat } from '../../tensor/index.js';
import type { Tensor } from '../../tensor/index.js';
import { noteModule } from '../../tensor/weights.js';
import { encodePacked } from '../blocks/encoder.js';
import type { TextEncoder } from '../blocks/encoder.js';
import { toPadded } from './packed-tokens.js';
import type { PackedTokens } from './packed-tokens.js';
import { poolings } from './pooling.js';
import type { PoolingMode } from './pooling.js';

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
    return this.#pool(toPadded(tokens, encodePacked(this.encoder, tokens)), tokens.isToken.unsqueeze(2));
  }

  #pool(hidden: Tensor, isToken: Tensor): Tensor {
    const parts = this.#modes.map((mode) => poolings[mode](hidden, isToken));
    const pooled = parts.length === 1 ? parts[0] : cat(parts, 1);
    return this.#normalize ? pooled.normalize() : pooled;
  }
}
