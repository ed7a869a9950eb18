// BERT, and with it DistilBERT and RoBERTa. The fields are named as in transformers' BERT, which gives the weights their keys.
import { Embedding, LayerNorm, Linear, Module, ModuleList } from '../nn/index.js';
import { scaledDotProductAttention } from '../tensor/index.js';
import type { Tensor } from '../tensor/index.js';
import { packedAttention } from '../tensor/packed-attention.js';
import type { Activation } from './layer-config.js';
import type { PackedTokens } from './packed-tokens.js';
import { checkTokens } from './token-inputs.js';

export interface BertConfig {
  readonly vocabularySize: number;
  readonly positions: number;
  /** RoBERTa gives this token the position of the same number, and counts the others from the next. */
  readonly padId?: number;
  /** DistilBERT has 0. */
  readonly tokenTypes: number;
  readonly layers: number;
  readonly heads: number;
  readonly headSize: number;
  readonly hiddenSize: number;
  readonly intermediateSize: number;
  readonly activation: Activation;
  readonly eps: number;
}

/** Attention over [..., tokens, heads, features]. It is all that depends on how the texts of a batch are laid out. */
type Attend = (query: Tensor, key: Tensor, value: Tensor) => Tensor;

class Embeddings extends Module {
  readonly word_embeddings: Embedding;
  readonly position_embeddings: Embedding;
  readonly token_type_embeddings: Embedding | undefined;
  readonly LayerNorm: LayerNorm;

  constructor({ vocabularySize, positions, tokenTypes, hiddenSize, eps }: BertConfig) {
    super();
    this.word_embeddings = new Embedding(vocabularySize, hiddenSize);
    this.position_embeddings = new Embedding(positions, hiddenSize);
    this.token_type_embeddings = tokenTypes > 0 ? new Embedding(tokenTypes, hiddenSize) : undefined;
    this.LayerNorm = new LayerNorm(hiddenSize, { eps });
  }

  /** By default, positions count along dimension 1. */
  forward(ids: Tensor, typeIds: Tensor | undefined, positionIds?: Tensor): Tensor {
    const table = this.position_embeddings;
    const positions = positionIds === undefined ? table.weight.slice(0, 0, ids.size(1)) : table.forward(positionIds);
    return this.LayerNorm.forward(this.#withTypes(this.word_embeddings.forward(ids), typeIds).add(positions));
  }

  /** A model with fewer than two types does not tell the texts of a pair apart, whatever its tokenizer gives. */
  #withTypes(words: Tensor, typeIds: Tensor | undefined): Tensor {
    const table = this.token_type_embeddings;
    if (table === undefined) return words;
    return words.add(
      typeIds === undefined || table.weight.size(0) === 1 ? table.weight.select(0, 0) : table.forward(typeIds),
    );
  }
}

class SelfAttention extends Module {
  readonly query: Linear;
  readonly key: Linear;
  readonly value: Linear;
  readonly #headShape: readonly number[];

  constructor({ hiddenSize, heads, headSize }: BertConfig) {
    super();
    this.query = new Linear(hiddenSize, hiddenSize);
    this.key = new Linear(hiddenSize, hiddenSize);
    this.value = new Linear(hiddenSize, hiddenSize);
    this.#headShape = [heads, headSize];
  }

  forward(hidden: Tensor, attend: Attend): Tensor {
    const [query, key, value] = [this.query, this.key, this.value].map((projection) =>
      projection.forward(hidden).unflatten(-1, this.#headShape),
    );
    return attend(query, key, value).flatten(-2);
  }
}

/** Projects back to the hidden size, and joins the residual. */
class Output extends Module {
  readonly dense: Linear;
  readonly LayerNorm: LayerNorm;

  constructor(inputSize: number, { hiddenSize, eps }: BertConfig) {
    super();
    this.dense = new Linear(inputSize, hiddenSize);
    this.LayerNorm = new LayerNorm(hiddenSize, { eps });
  }

  forward(input: Tensor, residual: Tensor): Tensor {
    return this.LayerNorm.forward(this.dense.forward(input).add(residual));
  }
}

class Attention extends Module {
  readonly self: SelfAttention;
  readonly output: Output;

  constructor(config: BertConfig) {
    super();
    this.self = new SelfAttention(config);
    this.output = new Output(config.hiddenSize, config);
  }

  forward(hidden: Tensor, attend: Attend): Tensor {
    return this.output.forward(this.self.forward(hidden, attend), hidden);
  }
}

class Intermediate extends Module {
  readonly dense: Linear;
  readonly #activation: Activation;

  constructor({ hiddenSize, intermediateSize, activation }: BertConfig) {
    super();
    this.dense = new Linear(hiddenSize, intermediateSize);
    this.#activation = activation;
  }

  forward(hidden: Tensor): Tensor {
    return this.#activation(this.dense.forward(hidden));
  }
}

class Layer extends Module {
  readonly attention: Attention;
  readonly intermediate: Intermediate;
  readonly output: Output;

  constructor(config: BertConfig) {
    super();
    this.attention = new Attention(config);
    this.intermediate = new Intermediate(config);
    this.output = new Output(config.intermediateSize, config);
  }

  forward(hidden: Tensor, attend: Attend): Tensor {
    const attended = this.attention.forward(hidden, attend);
    return this.output.forward(this.intermediate.forward(attended), attended);
  }
}

class Encoder extends Module {
  readonly layer: ModuleList<Layer>;

  constructor(config: BertConfig) {
    super();
    this.layer = new ModuleList(Array.from({ length: config.layers }, () => new Layer(config)));
  }

  forward(input: Tensor, attend: Attend): Tensor {
    let hidden = input;
    for (const layer of this.layer) hidden = layer.forward(hidden, attend);
    return hidden;
  }
}

export class Bert extends Module {
  readonly hiddenSize: number;
  readonly positions: number;
  readonly padId: number | undefined;
  readonly embeddings: Embeddings;
  readonly encoder: Encoder;

  constructor(config: BertConfig) {
    super();
    this.hiddenSize = config.hiddenSize;
    this.positions = config.positions - (config.padId === undefined ? 0 : config.padId + 1);
    this.padId = config.padId;
    this.embeddings = new Embeddings(config);
    this.encoder = new Encoder(config);
  }

  forward(ids: Tensor, mask: Tensor, typeIds?: Tensor): Tensor {
    checkTokens(ids, mask, typeIds, this.positions);
    const attnMask = mask.ne(0).unsqueeze(1).unsqueeze(1);
    return this.encoder.forward(this.embeddings.forward(ids, typeIds, this.#positionsOf(ids)), (...operands) => {
      const [query, key, value] = operands.map((operand) => operand.transpose(1, 2));
      return scaledDotProductAttention(query, key, value, { attnMask }).transpose(1, 2);
    });
  }

  /** @internal */
  forwardPacked({ ids, typeIds, positions, ends }: PackedTokens): Tensor {
    const positionIds = this.padId === undefined ? positions : positions.add(this.padId + 1);
    const embedded = this.embeddings.forward(ids, typeIds, positionIds);
    return this.encoder.forward(embedded, (query, key, value) => packedAttention(query, key, value, ends));
  }

  #positionsOf(ids: Tensor): Tensor | undefined {
    if (this.padId === undefined) return undefined;
    const isCounted = ids.ne(this.padId);
    return isCounted.cumsum(1).mul(isCounted).add(this.padId);
  }
}
