import { Linear, Module } from '../nn/index.js';
import { embedding } from '../tensor/index.js';
import type { Tensor } from '../tensor/index.js';
import { noteModule } from '../tensor/weights.js';
import type { Activation } from './layer-config.js';
import type { PackedTokens } from './packed-tokens.js';
import type { TextEncoder } from './sentence-encoder.js';

/** An encoder that reads a pair of texts together, with a head that gives the pair one logit. */
export class CrossEncoder extends Module {
  readonly encoder: TextEncoder;
  readonly dense: Linear;
  readonly classifier: Linear;
  readonly #activation: Activation;

  /** @internal */
  constructor(encoder: TextEncoder, activation: Activation) {
    super();
    this.encoder = encoder;
    this.dense = new Linear(encoder.hiddenSize, encoder.hiddenSize);
    this.classifier = new Linear(encoder.hiddenSize, 1);
    this.#activation = activation;
  }

  /** The logits, [batch, 1], from the inputs that the encoder takes. */
  forward(ids: Tensor, mask: Tensor, typeIds?: Tensor): Tensor {
    return this.#classify(this.encoder.forward(ids, mask, typeIds).select(1, 0));
  }

  /** @internal */
  forwardPacked(tokens: PackedTokens): Tensor {
    noteModule(this);
    return this.#classify(embedding(tokens.places.select(1, 0), this.encoder.forwardPacked(tokens)));
  }

  #classify(firstTokens: Tensor): Tensor {
    return this.classifier.forward(this.#activation(this.dense.forward(firstTokens)));
  }
}
