import type { Linear } from '../../nn/index.js';
import type { Tensor } from '../../tensor/index.js';
import { noteModule } from '../../tensor/weights.js';
import type { SequenceHeadLayout } from '../architecture.js';
import { encodePacked } from '../blocks/encoder.js';
import type { TextEncoder } from '../blocks/encoder.js';
import { EncoderWithHead } from './head.js';
import { toPadded } from './packed-tokens.js';
import type { PackedTokens } from './packed-tokens.js';
import { poolings } from './pooling.js';
import type { PoolingMode } from './pooling.js';

/** An encoder with a head that gives a whole text, or a pair of texts, its logits. */
export class CrossEncoder extends EncoderWithHead {
  declare readonly dense: Linear;
  readonly #pooling: PoolingMode;

  /** @internal */
  constructor(encoder: TextEncoder, layout: SequenceHeadLayout, labels: number) {
    super(encoder, layout, labels);
    this.#pooling = layout.pooling ?? 'cls';
  }

  /** The logits, [batch, labels], from the inputs that the encoder takes. A reranker has one label. */
  forward(ids: Tensor, mask: Tensor, typeIds?: Tensor): Tensor {
    return this.logitsOf(poolings[this.#pooling](this.encoder.forward(ids, mask, typeIds), mask.ne(0).unsqueeze(2)));
  }

  /** @internal */
  forwardPacked(tokens: PackedTokens): Tensor {
    noteModule(this);
    const hidden = toPadded(tokens, encodePacked(this.encoder, tokens));
    return this.logitsOf(poolings[this.#pooling](hidden, tokens.isToken.unsqueeze(2)));
  }
}
