import { Conv2d, Module, ModuleList } from '../../nn/index.js';
import { constant } from '../../nn/initial.js';
import { sameItems } from '../../support/collections.js';
import { checkTensor } from '../../tensor/apply.js';
import { checkArity } from '../../tensor/arguments.js';
import { cat } from '../../tensor/index.js';
import type { Tensor } from '../../tensor/index.js';
import { noteModule } from '../../tensor/weights.js';
import { attendPadded } from './attend.js';
import { Block } from './block.js';
import type { BlockConfig, BlockKeys } from './block.js';
import { placeNorm } from './norm.js';
import { place, placeStep } from './place.js';

export interface VisionTransformerConfig extends BlockConfig {
  readonly imageSize: number;
  readonly patchSize: number;
  /** Whether the projection of the patches has a bias. The default is true. */
  readonly patchBias?: boolean;
  readonly layers: number;
}

/** The keys of a vision transformer's layers. It has only the layers that are given a key. */
export interface VisionTransformerKeys {
  readonly patches: string;
  /** A tensor, [1, 1, hiddenSize]. */
  readonly classToken: string;
  /** A tensor, [1, 1 + patches, hiddenSize]. */
  readonly positions: string;
  readonly embeddingNorm?: string;
  /** The list of blocks. */
  readonly blocks: string;
  readonly block: BlockKeys;
  readonly finalNorm?: string;
}

/** A transformer over a class token and the patches of an image. A model with a head extends it. */
export class VisionTransformer extends Module {
  readonly #imageShape: readonly number[];
  readonly #patches: (pixels: Tensor) => Tensor;
  readonly #classToken: () => Tensor;
  readonly #positions: () => Tensor;
  readonly #embeddingNorm: (input: Tensor) => Tensor;
  readonly #blocks: () => ModuleList<Block>;
  readonly #finalNorm: (input: Tensor) => Tensor;

  constructor(config: VisionTransformerConfig, keys: VisionTransformerKeys) {
    super();
    const name = 'VisionTransformer';
    checkArity(name, arguments, 2);
    const { imageSize, patchSize, patchBias: bias, hiddenSize, norm } = config;
    const tokens = 1 + Math.floor(imageSize / patchSize) ** 2;
    const blocks = Array.from({ length: config.layers }, () => new Block(config, keys.block));
    this.#imageShape = [3, imageSize, imageSize];
    this.#patches = placeStep(this, keys.patches, new Conv2d(3, hiddenSize, patchSize, { stride: patchSize, bias }));
    this.#classToken = place(this, keys.classToken, constant(name, [1, 1, hiddenSize], 0));
    this.#positions = place(this, keys.positions, constant(name, [1, tokens, hiddenSize], 0));
    this.#embeddingNorm = placeNorm(this, keys.embeddingNorm, hiddenSize, norm);
    this.#blocks = place(this, keys.blocks, new ModuleList(blocks));
    this.#finalNorm = placeNorm(this, keys.finalNorm, hiddenSize, norm);
  }

  /** The last hidden state, [batch, 1 + patches, hiddenSize], of preprocessed pixels, [batch, 3, height, width]. */
  hiddenStates(pixels: Tensor): Tensor {
    noteModule(this);
    const { shape } = checkTensor('forward', pixels);
    const positions = this.positionsFor(this.#positions(), shape);
    const patches = this.#patches(pixels).flatten(2).transpose(1, 2);
    let hidden = this.#embeddingNorm(cat([this.#classToken().expand([shape[0], -1, -1]), patches], 1).add(positions));
    const context = { attend: attendPadded() };
    for (const block of this.#blocks()) hidden = block.forward(hidden, context);
    return this.#finalNorm(hidden);
  }

  /** The embeddings of the positions for pixels of a shape. A model that takes other sizes resizes the table here. */
  protected positionsFor(table: Tensor, shape: readonly number[]): Tensor {
    if (sameItems(shape.slice(1), this.#imageShape)) return table;
    throw new RangeError(
      `forward: the pixels must be [batch, ${this.#imageShape.join(', ')}], not [${shape.join(', ')}]`,
    );
  }
}
