// Llama. The fields are named as in transformers, which gives the weights their keys.
import { Embedding, Linear, Module, ModuleList, RMSNorm } from '../../nn/index.js';
import { arange, tensor } from '../../tensor/index.js';
import type { Device, DType, Tensor } from '../../tensor/index.js';
import type { Attend, Decoder, DecoderConfig } from './language-model.js';

export interface LlamaConfig extends DecoderConfig {
  readonly attentionBias: boolean;
  readonly feedForwardBias: boolean;
  /** By how many radians each pair of a head's features turns from one position to the next. */
  readonly frequencies: readonly number[];
}

/** Turns [batch, heads, length, 2, features / 2] by its positions. A feature pairs with the one in the other half. */
type Rotate = (halves: Tensor) => Tensor;

class Attention extends Module {
  readonly q_proj: Linear;
  readonly k_proj: Linear;
  readonly v_proj: Linear;
  readonly o_proj: Linear;
  readonly #headSize: number;

  constructor({ hiddenSize, heads, keyHeads, headSize, attentionBias: bias }: LlamaConfig) {
    super();
    this.q_proj = new Linear(hiddenSize, heads * headSize, { bias });
    this.k_proj = new Linear(hiddenSize, keyHeads * headSize, { bias });
    this.v_proj = new Linear(hiddenSize, keyHeads * headSize, { bias });
    this.o_proj = new Linear(heads * headSize, hiddenSize, { bias });
    this.#headSize = headSize;
  }

  forward(hidden: Tensor, rotate: Rotate, attend: Attend): Tensor {
    const headsOf = (projection: Linear, shape: readonly number[]): Tensor =>
      projection.forward(hidden).unflatten(2, shape).transpose(1, 2);
    const halves = [-1, 2, this.#headSize / 2];
    const [query, key] = [headsOf(this.q_proj, halves), headsOf(this.k_proj, halves)];
    const value = headsOf(this.v_proj, [-1, this.#headSize]);
    return this.o_proj.forward(attend(rotate(query).flatten(3), rotate(key).flatten(3), value));
  }
}

class FeedForward extends Module {
  readonly gate_proj: Linear;
  readonly up_proj: Linear;
  readonly down_proj: Linear;
  readonly #activation: LlamaConfig['activation'];

  constructor({ hiddenSize, intermediateSize, activation, feedForwardBias: bias }: LlamaConfig) {
    super();
    this.gate_proj = new Linear(hiddenSize, intermediateSize, { bias });
    this.up_proj = new Linear(hiddenSize, intermediateSize, { bias });
    this.down_proj = new Linear(intermediateSize, hiddenSize, { bias });
    this.#activation = activation;
  }

  forward(hidden: Tensor): Tensor {
    return this.down_proj.forward(this.#activation(this.gate_proj.forward(hidden)).mul(this.up_proj.forward(hidden)));
  }
}

class Layer extends Module {
  readonly input_layernorm: RMSNorm;
  readonly self_attn: Attention;
  readonly post_attention_layernorm: RMSNorm;
  readonly mlp: FeedForward;

  constructor(config: LlamaConfig) {
    super();
    const { hiddenSize, eps } = config;
    this.input_layernorm = new RMSNorm(hiddenSize, { eps });
    this.self_attn = new Attention(config);
    this.post_attention_layernorm = new RMSNorm(hiddenSize, { eps });
    this.mlp = new FeedForward(config);
  }

  forward(hidden: Tensor, rotate: Rotate, attend: Attend): Tensor {
    const attended = hidden.add(this.self_attn.forward(this.input_layernorm.forward(hidden), rotate, attend));
    return attended.add(this.mlp.forward(this.post_attention_layernorm.forward(attended)));
  }
}

export class Llama extends Module implements Decoder {
  readonly embed_tokens: Embedding;
  readonly layers: ModuleList<Layer>;
  readonly norm: RMSNorm;
  /** [positions, 1, 1] */
  #positions: Tensor;
  /** [2, features / 2]. The first half's are negative, which gives its sines their sign. */
  #frequencies: Tensor;

  constructor(config: LlamaConfig) {
    super();
    const { vocabularySize, positions, layers, hiddenSize, eps, frequencies } = config;
    this.embed_tokens = new Embedding(vocabularySize, hiddenSize);
    this.layers = new ModuleList(Array.from({ length: layers }, () => new Layer(config)));
    this.norm = new RMSNorm(hiddenSize, { eps });
    this.#positions = arange(positions, { dtype: 'float32' }).reshape([-1, 1, 1]);
    this.#frequencies = tensor([frequencies.map((frequency) => -frequency), [...frequencies]]);
  }

  override to(target: Device | DType): this {
    super.to(target);
    // Positions and angles need all of float32's bits.
    const { device } = this.norm.weight as Tensor;
    [this.#positions, this.#frequencies] = [this.#positions.to(device), this.#frequencies.to(device)];
    return this;
  }

  forward(ids: Tensor, start: number, attendAt: (layer: number) => Attend): Tensor {
    const angles = this.#positions.narrow(0, start, ids.size(1)).mul(this.#frequencies);
    const [cos, sin] = [angles.cos(), angles.sin()];
    const rotate: Rotate = (halves) => halves.mul(cos).add(halves.flip([3]).mul(sin));
    let hidden = this.embed_tokens.forward(ids);
    for (let layer = 0; layer < this.layers.length; layer++) {
      hidden = this.layers[layer].forward(hidden, rotate, attendAt(layer));
    }
    return this.norm.forward(hidden);
  }
}
