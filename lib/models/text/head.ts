// The heads that transformers puts on a text encoder. All are a few of the same layers, under other keys.
import { Linear, Module } from '../../nn/index.js';
import type { Tensor } from '../../tensor/index.js';
import type { HeadLayout, WeightMap } from '../architecture.js';
import type { TextEncoder } from '../blocks/encoder.js';
import { createNorm, modernNormKey } from '../blocks/norm.js';
import type { Step } from '../blocks/place.js';
import type { Activation } from '../blocks/settings.js';
import { underHead } from '../weights.js';

/** An encoder, with the layers that turn its hidden states into logits. */
export abstract class EncoderWithHead extends Module {
  readonly encoder: TextEncoder;
  readonly dense: Linear | undefined;
  readonly norm: Step | undefined;
  readonly classifier: Linear;
  readonly #activation: Activation | undefined;

  /** @internal */
  constructor(encoder: TextEncoder, layout: HeadLayout, outputs: number) {
    super();
    const { dense, norm, classifier } = layout;
    const { hiddenSize } = encoder;
    const size = dense?.size ?? hiddenSize;
    this.encoder = encoder;
    this.dense = dense && new Linear(hiddenSize, size, { bias: dense.bias });
    this.norm = norm && createNorm(size, norm);
    this.classifier = new Linear(size, outputs, { bias: classifier.bias });
    this.#activation = dense?.activation;
  }

  /** The most tokens that it takes. */
  get positions(): number {
    return this.encoder.positions;
  }

  /** @internal */
  get padId(): number | undefined {
    return this.encoder.padId;
  }

  /** From [..., hiddenSize] to [..., outputs]. */
  protected logitsOf(hidden: Tensor): Tensor {
    const projected = this.dense?.forward(hidden) ?? hidden;
    const activated = this.#activation?.(projected) ?? projected;
    return this.classifier.forward(this.norm?.forward(activated) ?? activated);
  }
}

/** @internal For an `EncoderWithHead`. `others` has the checkpoint's keys for the fields that a subclass adds. */
export function weightsWithHead(
  encoder: WeightMap,
  layout: HeadLayout,
  others: Readonly<Record<string, string | undefined>> = {},
): WeightMap {
  const map = underHead(encoder, 'encoder', {
    dense: layout.dense?.key,
    norm: layout.norm?.key,
    classifier: layout.classifier.key,
    ...others,
  });
  return { ...map, rename: (key) => map.rename(modernNormKey(key)) };
}
