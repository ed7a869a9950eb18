// Embeddings of tokens and a stack of blocks: what text encoders and decoders have in common.
import { Embedding, Linear, Module, ModuleList } from '../../nn/index.js';
import { getOrAdd } from '../../support/collections.js';
import type { Tensor } from '../../tensor/index.js';
import { Block } from './block.js';
import type { BlockConfig, BlockContext, BlockKeys } from './block.js';
import { placeNorm } from './norm.js';
import { place, placeStep } from './place.js';
import { Rotary } from './rotary.js';
import type { LongRotation, Positions, RotaryConfig } from './rotary.js';

export interface LayerConfig extends BlockConfig {
  readonly rotary?: RotaryConfig;
}

export interface TransformerConfig extends LayerConfig {
  readonly vocabularySize: number;
  /** The most tokens that it takes. */
  readonly positions: number;
  /** The rows of the table of positions, where those are more than `positions`. */
  readonly positionRows?: number;
  /** The row of that table for the first token. The default is 0. */
  readonly firstPosition?: number;
  /** The rows of the table of token types. */
  readonly tokenTypes?: number;
  /** The width of the tables, where the key `embeddingProjection` takes their sum to `hiddenSize`. */
  readonly embeddingSize?: number;
  /** Multiplies the embeddings of the tokens. */
  readonly embeddingScale?: number;
  readonly layers: number;
  /** What differs in one layer, such as its `window` or its `rotary`. */
  readonly perLayer?: (layer: number) => Partial<LayerConfig>;
}

/** The keys of a transformer's layers in its checkpoint. It has only the layers that are given a key. */
export interface TransformerKeys {
  readonly tokens: string;
  readonly positions?: string;
  readonly tokenTypes?: string;
  readonly embeddingProjection?: string;
  readonly embeddingNorm?: string;
  /** The list of blocks. */
  readonly blocks: string;
  readonly block: BlockKeys | ((layer: number) => BlockKeys);
  readonly finalNorm?: string;
}

/** The base of `TransformerEncoder` and `TransformerDecoder`. */
export abstract class Transformer extends Module {
  readonly hiddenSize: number;
  /** The most tokens that it takes. */
  readonly positions: number;
  /** @internal */
  readonly longRotation: LongRotation | undefined;
  readonly #config: TransformerConfig;
  readonly #tokens: () => Embedding;
  readonly #positionTable: (() => Embedding) | undefined;
  readonly #typeTable: (() => Embedding) | undefined;
  readonly #embeddingProjection: ((input: Tensor) => Tensor) | undefined;
  readonly #embeddingNorm: (input: Tensor) => Tensor;
  readonly #blocks: () => ModuleList<Block>;
  readonly #rotaries: readonly (Rotary | undefined)[];
  readonly #finalNorm: (input: Tensor) => Tensor;

  constructor(config: TransformerConfig, keys: TransformerKeys) {
    super();
    const { hiddenSize, positions, firstPosition = 0, tokenTypes = 1, embeddingSize = hiddenSize, norm } = config;
    const table = (key: string, rows: number): (() => Embedding) =>
      place(this, key, new Embedding(rows, embeddingSize));
    this.hiddenSize = hiddenSize;
    this.positions = positions;
    this.#config = config;
    this.#tokens = table(keys.tokens, config.vocabularySize);
    const positionRows = config.positionRows ?? firstPosition + positions;
    this.#positionTable = keys.positions === undefined ? undefined : table(keys.positions, positionRows);
    this.#typeTable = keys.tokenTypes === undefined ? undefined : table(keys.tokenTypes, tokenTypes);
    this.#embeddingProjection =
      keys.embeddingProjection === undefined
        ? undefined
        : placeStep(this, keys.embeddingProjection, new Linear(embeddingSize, hiddenSize, { bias: false }));
    this.#embeddingNorm = placeNorm(this, keys.embeddingNorm, hiddenSize, norm);

    const layers = Array.from({ length: config.layers }, (_, layer) => ({ ...config, ...config.perLayer?.(layer) }));
    const keysOf = (layer: number): BlockKeys => (typeof keys.block === 'function' ? keys.block(layer) : keys.block);
    this.#blocks = place(
      this,
      keys.blocks,
      new ModuleList(layers.map((each, layer) => new Block(each, keysOf(layer)))),
    );
    const made = new Map<RotaryConfig, Rotary>();
    this.#rotaries = layers.map(({ rotary }) => rotary && getOrAdd(made, rotary, () => new Rotary(rotary, positions)));
    if (made.size > 0) place(this, 'rotaries', new ModuleList(made.values()));
    const longs = [...made.keys()].flatMap(({ long }) => long ?? []);
    if (longs.some(({ after }) => after !== longs[0].after))
      throw new RangeError('LongRoPE is supported only with one original_max_position_embeddings for all layers');
    this.longRotation = longs.at(0);
    this.#finalNorm = placeNorm(this, keys.finalNorm, hiddenSize, norm);
  }

  /** The embeddings of the tokens, which a head may share. */
  get tokenTable(): Embedding {
    return this.#tokens();
  }

  get blockList(): ModuleList<Block> {
    return this.#blocks();
  }

  /** The input of the first block. Positions count from 0. */
  protected embed(ids: Tensor, positions: Positions, typeIds?: Tensor): Tensor {
    const { embeddingScale, firstPosition = 0 } = this.#config;
    const [types, table] = [this.#typeTable?.(), this.#positionTable?.()];
    let sum = this.tokenTable.forward(ids);
    if (embeddingScale !== undefined) sum = sum.mul(embeddingScale);
    if (types !== undefined) {
      // A model with one type does not tell the texts of a pair apart, whatever its tokenizer gives.
      const isOneType = typeIds === undefined || types.weight.size(0) === 1;
      sum = sum.add(isOneType ? types.weight.select(0, 0) : types.forward(typeIds));
    }
    if (table !== undefined) {
      sum = sum.add(
        'start' in positions
          ? table.weight.narrow(0, firstPosition + positions.start, positions.length)
          : table.forward(firstPosition === 0 ? positions : positions.add(firstPosition)),
      );
    }
    return this.#embeddingNorm(this.#embeddingProjection?.(sum) ?? sum);
  }

  /** The blocks and the final norm. `afterFirst` changes the first block's result, and `isLong` is for LongRoPE. */
  protected transform(
    input: Tensor,
    positions: Positions,
    contextAt: (layer: number) => BlockContext,
    afterFirst?: (hidden: Tensor) => Tensor,
    isLong?: Tensor,
  ): Tensor {
    const blocks = this.blockList;
    const rotations = new Map([...new Set(this.#rotaries)].map((rotary) => [rotary, rotary?.at(positions, isLong)]));
    let hidden = input;
    for (let layer = 0; layer < blocks.length; layer++) {
      hidden = blocks[layer].forward(hidden, { rotate: rotations.get(this.#rotaries[layer]), ...contextAt(layer) });
      if (layer === 0 && afterFirst !== undefined) hidden = afterFirst(hidden);
    }
    return this.#finalNorm(hidden);
  }
}
