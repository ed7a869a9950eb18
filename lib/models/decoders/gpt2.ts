// GPT-2. The fields are named as in transformers, which gives the weights their keys.
import { Embedding, LayerNorm, Linear, Module, ModuleList } from '../../nn/index.js';
import type { Tensor } from '../../tensor/index.js';
import type { Attend, Decoder, DecoderConfig } from './language-model.js';

class Attention extends Module {
  readonly c_attn: Linear;
  readonly c_proj: Linear;
  readonly #projectedShape: readonly number[];

  constructor({ hiddenSize, heads, headSize }: DecoderConfig) {
    super();
    this.c_attn = new Linear(hiddenSize, 3 * hiddenSize);
    this.c_proj = new Linear(hiddenSize, hiddenSize);
    this.#projectedShape = [3, heads, headSize];
  }

  forward(hidden: Tensor, attend: Attend): Tensor {
    const projected = this.c_attn.forward(hidden).unflatten(2, this.#projectedShape);
    const [query, key, value] = projected.permute([2, 0, 3, 1, 4]).unbind();
    return this.c_proj.forward(attend(query, key, value));
  }
}

class FeedForward extends Module {
  readonly c_fc: Linear;
  readonly c_proj: Linear;
  readonly #activation: DecoderConfig['activation'];

  constructor({ hiddenSize, intermediateSize, activation }: DecoderConfig) {
    super();
    this.c_fc = new Linear(hiddenSize, intermediateSize);
    this.c_proj = new Linear(intermediateSize, hiddenSize);
    this.#activation = activation;
  }

  forward(hidden: Tensor): Tensor {
    return this.c_proj.forward(this.#activation(this.c_fc.forward(hidden)));
  }
}

class Block extends Module {
  readonly ln_1: LayerNorm;
  readonly attn: Attention;
  readonly ln_2: LayerNorm;
  readonly mlp: FeedForward;

  constructor(config: DecoderConfig) {
    super();
    const { hiddenSize, eps } = config;
    this.ln_1 = new LayerNorm(hiddenSize, { eps });
    this.attn = new Attention(config);
    this.ln_2 = new LayerNorm(hiddenSize, { eps });
    this.mlp = new FeedForward(config);
  }

  forward(hidden: Tensor, attend: Attend): Tensor {
    const attended = hidden.add(this.attn.forward(this.ln_1.forward(hidden), attend));
    return attended.add(this.mlp.forward(this.ln_2.forward(attended)));
  }
}

export class Gpt2 extends Module implements Decoder {
  readonly wte: Embedding;
  readonly wpe: Embedding;
  readonly h: ModuleList<Block>;
  readonly ln_f: LayerNorm;

  constructor(config: DecoderConfig) {
    super();
    const { vocabularySize, positions, layers, hiddenSize, eps } = config;
    this.wte = new Embedding(vocabularySize, hiddenSize);
    this.wpe = new Embedding(positions, hiddenSize);
    this.h = new ModuleList(Array.from({ length: layers }, () => new Block(config)));
    this.ln_f = new LayerNorm(hiddenSize, { eps });
  }

  forward(ids: Tensor, start: number, attendAt: (layer: number) => Attend): Tensor {
    let hidden = this.wte.forward(ids).add(this.wpe.weight.narrow(0, start, ids.size(1)));
    for (let layer = 0; layer < this.h.length; layer++) hidden = this.h[layer].forward(hidden, attendAt(layer));
    return this.ln_f.forward(hidden);
  }
}
