// The vision transformer. Its keys are those of transformers' files, less their wrappers.
import type { Config, SettingRules } from '../../io/json.js';
import { Linear } from '../../nn/index.js';
import type { Tensor } from '../../tensor/index.js';
import type { Architecture, ImageShape } from '../architecture.js';
import { maxLayers, readActivation, splitIntoHeads } from '../blocks/settings.js';
import { VisionTransformer } from '../blocks/vision-transformer.js';
import type { VisionTransformerConfig, VisionTransformerKeys } from '../blocks/vision-transformer.js';

const rules: SettingRules = {
  applied: [
    ['image_size', 'patch_size', 'num_hidden_layers', 'num_attention_heads', 'head_dim', 'hidden_size'],
    ['intermediate_size', 'qkv_bias', 'hidden_act', 'layer_norm_eps'],
  ].flat(),
  // A classifier has neither a pooler nor a decoder.
  inert: ['hidden_dropout_prob', 'attention_probs_dropout_prob', 'pooler_act', 'pooler_output_size', 'encoder_stride'],
  refused: { num_channels: [3], is_causal: [false] },
};

export function readVit(config: Config): VisionTransformerConfig {
  config.checkSettings(rules);
  const imageSize = config.count('image_size', 224);
  const [hiddenSize, heads] = [config.count('hidden_size', 768), config.count('num_attention_heads', 12)];
  const headSize = splitIntoHeads(config, hiddenSize, heads);
  return {
    imageSize,
    patchSize: config.count('patch_size', 16, imageSize),
    layers: config.count('num_hidden_layers', 12, maxLayers),
    hiddenSize,
    heads,
    headSize: config.oneOf('head_dim', [headSize], headSize),
    attentionBias: config.flag('qkv_bias', true) || ['output'],
    intermediateSize: config.count('intermediate_size', 3072),
    activation: readActivation(config, 'hidden_act', 'gelu'),
    norm: { kind: 'layer', eps: config.nonNegative('layer_norm_eps', 1e-12) },
  };
}

/** For a model that takes only the size of its config. */
export function checkImageSize(
  config: Config,
  settings: VisionTransformerConfig,
  shape: ImageShape,
): VisionTransformerConfig {
  const { height, width, varies } = shape;
  if (!varies && height === settings.imageSize && width === settings.imageSize) return settings;
  const given = varies ? 'images of many sizes' : `${width} x ${height} pixels`;
  throw config.error(`image_size is ${settings.imageSize}, but the preprocessing gives ${given}`);
}

const keys: VisionTransformerKeys = {
  patches: 'projection',
  classToken: 'cls_token',
  positions: 'position_embeddings',
  blocks: 'layer',
  block: {
    attention: {
      normBefore: 'layernorm_before',
      query: 'attention.query',
      key: 'attention.key',
      value: 'attention.value',
      output: 'attention.output',
    },
    feedForward: { normBefore: 'layernorm_after', up: 'intermediate', down: 'output' },
  },
  finalNorm: 'layernorm',
};

class VitClassifier extends VisionTransformer {
  readonly classifier: Linear;

  constructor(config: VisionTransformerConfig, labels: number) {
    super(config, keys);
    this.classifier = new Linear(config.hiddenSize, labels);
  }

  forward(pixels: Tensor): Tensor {
    return this.classifier.forward(this.hiddenStates(pixels).select(1, 0));
  }
}

export const vit: Architecture = {
  imageClassifier: {
    create: (config, shape) => new VitClassifier(checkImageSize(config, readVit(config), shape), shape.labels),
    rename: (key) =>
      key
        .replace(/^vit\.(?:embeddings\.(?:patch_embeddings\.)?|encoder\.)?/, '')
        .replace('.attention.attention.', '.attention.')
        .replace('.dense.', '.'),
    processor: 'ViT',
  },
};
