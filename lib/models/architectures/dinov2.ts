// DINOv2: a vision transformer with a gain on each branch, whose positions are resized to fit the image.
import type { Config } from '../../io/json.js';
import { Linear } from '../../nn/index.js';
import { cat, interpolate } from '../../tensor/index.js';
import type { Tensor } from '../../tensor/index.js';
import type { Architecture, ImageShape, WeightMap } from '../architecture.js';
import { VisionTransformer } from '../blocks/vision-transformer.js';
import type { VisionTransformerConfig, VisionTransformerKeys } from '../blocks/vision-transformer.js';
import { readVit } from './vit.js';

function read(config: Config, { height, width, varies }: ImageShape): [VisionTransformerConfig, VisionTransformerKeys] {
  const settings = readVit(config.withDefaults({ patch_size: 14, layer_norm_eps: 1e-6 }));
  if (varies) throw config.error('the preprocessing must give one size: set do_center_crop');
  if (Math.min(height, width) < settings.patchSize)
    throw config.error(`${width} x ${height} pixels are less than a patch`);
  const features = Math.floor(settings.hiddenSize * config.nonNegative('mlp_ratio', 4));
  const isGated = config.flag('use_swiglu_ffn', false);
  const sizes = isGated
    ? {
        intermediateSize: 8 * Math.ceil(Math.floor((features * 2) / 3) / 8),
        activation: (input: Tensor) => input.silu(),
      }
    : { intermediateSize: features };
  const layers = isGated ? { gateUp: 'mlp.weights_in', down: 'mlp.weights_out' } : { up: 'mlp.fc1', down: 'mlp.fc2' };
  const projections = {
    query: 'attention.query',
    key: 'attention.key',
    value: 'attention.value',
    output: 'attention.output',
  };
  const block = {
    attention: { normBefore: 'norm1', ...projections, gain: 'layer_scale1.lambda1' },
    feedForward: { normBefore: 'norm2', ...layers, gain: 'layer_scale2.lambda1' },
  };
  const embeddings = { patches: 'projection', classToken: 'cls_token', positions: 'position_embeddings' };
  return [
    { ...settings, ...sizes },
    { ...embeddings, blocks: 'layer', block, finalNorm: 'layernorm' },
  ];
}

class Dinov2 extends VisionTransformer {
  readonly dimensions: number;
  readonly #patchSize: number;

  constructor(config: VisionTransformerConfig, keys: VisionTransformerKeys) {
    super(config, keys);
    this.dimensions = config.hiddenSize;
    this.#patchSize = config.patchSize;
  }

  forward(pixels: Tensor): Tensor {
    return this.hiddenStates(pixels).select(1, 0);
  }

  protected override positionsFor(table: Tensor, shape: readonly number[]): Tensor {
    const side = Math.sqrt(table.size(1) - 1);
    const size = shape.slice(2).map((pixels) => Math.floor(pixels / this.#patchSize));
    if (size.every((patches) => patches === side)) return table;
    const grid = table.slice(1, 1).unflatten(1, [side, side]).permute([0, 3, 1, 2]);
    return cat([table.slice(1, 0, 1), interpolate(grid, { size, mode: 'bicubic' }).flatten(2).transpose(1, 2)], 1);
  }
}

class Dinov2Classifier extends Dinov2 {
  readonly classifier: Linear;

  constructor(config: VisionTransformerConfig, keys: VisionTransformerKeys, labels: number) {
    super(config, keys);
    this.classifier = new Linear(2 * config.hiddenSize, labels);
  }

  override forward(pixels: Tensor): Tensor {
    const hidden = this.hiddenStates(pixels);
    return this.classifier.forward(cat([hidden.select(1, 0), hidden.slice(1, 1).mean(1)], 1));
  }
}

const weights: WeightMap = {
  rename: (key) =>
    key
      .replace(/^(?:dinov2\.)?(?:embeddings\.(?:patch_embeddings\.)?|encoder\.)?/, '')
      .replace('.attention.attention.', '.attention.')
      .replace('.dense.', '.'),
  isSpare: (key) => /^classifier\.|\.mask_token$/.test(key),
};

export const dinov2: Architecture = {
  imageEncoder: { ...weights, processor: 'Bit', create: (config, shape) => new Dinov2(...read(config, shape)) },
  imageClassifier: {
    ...weights,
    processor: 'Bit',
    create: (config, shape) => new Dinov2Classifier(...read(config, shape), shape.labels),
  },
};
