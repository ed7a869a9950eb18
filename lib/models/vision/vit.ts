// The vision transformer. The fields are named as in transformers' files, less their wrappers.
import { Conv2d, LayerNorm, Linear, Module, Sequential } from '../../nn/index.js';
import { constant } from '../../nn/initial.js';
import { sameItems } from '../../support/collections.js';
import { checkTensor } from '../../tensor/apply.js';
import { cat, scaledDotProductAttention } from '../../tensor/index.js';
import type { Tensor } from '../../tensor/index.js';
import { noteModule } from '../../tensor/weights.js';
import type { Activation } from '../layer-config.js';

export interface VitConfig {
  readonly imageSize: number;
  readonly patchSize: number;
  readonly layers: number;
  readonly heads: number;
  readonly headSize: number;
  readonly hiddenSize: number;
  readonly intermediateSize: number;
  readonly attentionBias: boolean;
  readonly activation: Activation;
  readonly eps: number;
  readonly labels: number;
}

class Attention extends Module {
  readonly query: Linear;
  readonly key: Linear;
  readonly value: Linear;
  readonly output: Linear;
  readonly #headShape: readonly number[];

  constructor({ hiddenSize, heads, headSize, attentionBias: bias }: VitConfig) {
    super();
    this.query = new Linear(hiddenSize, hiddenSize, { bias });
    this.key = new Linear(hiddenSize, hiddenSize, { bias });
    this.value = new Linear(hiddenSize, hiddenSize, { bias });
    this.output = new Linear(hiddenSize, hiddenSize);
    this.#headShape = [heads, headSize];
  }

  forward(hidden: Tensor): Tensor {
    const [query, key, value] = [this.query, this.key, this.value].map((projection) =>
      projection.forward(hidden).unflatten(-1, this.#headShape).transpose(1, 2),
    );
    return this.output.forward(scaledDotProductAttention(query, key, value).transpose(1, 2).flatten(-2));
  }
}

class Layer extends Module {
  readonly layernorm_before: LayerNorm;
  readonly attention: Attention;
  readonly layernorm_after: LayerNorm;
  readonly intermediate: Linear;
  readonly output: Linear;
  readonly #activation: Activation;

  constructor(config: VitConfig) {
    super();
    const { hiddenSize, intermediateSize, eps } = config;
    this.layernorm_before = new LayerNorm(hiddenSize, { eps });
    this.attention = new Attention(config);
    this.layernorm_after = new LayerNorm(hiddenSize, { eps });
    this.intermediate = new Linear(hiddenSize, intermediateSize);
    this.output = new Linear(intermediateSize, hiddenSize);
    this.#activation = config.activation;
  }

  forward(hidden: Tensor): Tensor {
    const attended = this.attention.forward(this.layernorm_before.forward(hidden)).add(hidden);
    const widened = this.#activation(this.intermediate.forward(this.layernorm_after.forward(attended)));
    return this.output.forward(widened).add(attended);
  }
}

export class Vit extends Module {
  readonly projection: Conv2d;
  cls_token: Tensor;
  position_embeddings: Tensor;
  readonly layer: Sequential;
  readonly layernorm: LayerNorm;
  readonly classifier: Linear;
  readonly #imageShape: readonly number[];

  constructor(config: VitConfig) {
    super();
    const { imageSize, patchSize, hiddenSize, eps } = config;
    this.projection = new Conv2d(3, hiddenSize, patchSize, { stride: patchSize });
    this.cls_token = constant('Vit', [1, 1, hiddenSize], 0);
    this.position_embeddings = constant('Vit', [1, 1 + Math.floor(imageSize / patchSize) ** 2, hiddenSize], 0);
    this.layer = new Sequential(...Array.from({ length: config.layers }, () => new Layer(config)));
    this.layernorm = new LayerNorm(hiddenSize, { eps });
    this.classifier = new Linear(hiddenSize, config.labels);
    this.#imageShape = [3, imageSize, imageSize];
  }

  forward(pixels: Tensor): Tensor {
    noteModule(this);
    const { shape } = checkTensor('forward', pixels);
    if (!sameItems(shape.slice(1), this.#imageShape)) {
      throw new RangeError(
        `forward: the pixels must be [batch, ${this.#imageShape.join(', ')}], not [${shape.join(', ')}]`,
      );
    }
    const patches = this.projection.forward(pixels).flatten(2).transpose(1, 2);
    const tokens = cat([this.cls_token.expand([shape[0], -1, -1]), patches], 1).add(this.position_embeddings);
    return this.classifier.forward(this.layernorm.forward(this.layer.forward(tokens).select(1, 0)));
  }
}
