// How transformers' files describe each image model, under the `model_type` of its config.json. The defaults are its own.
import { Config } from '../../io/json.js';
import type { SettingRules } from '../../io/json.js';
import type { Module } from '../../nn/index.js';
import type { Tensor } from '../../tensor/index.js';
import { checkHead } from '../labels.js';
import { chooseArchitecture, maxLayers, readActivation, splitIntoHeads } from '../layer-config.js';
import { ResNet } from './resnet.js';
import { Vit } from './vit.js';

export interface ImageModule extends Module {
  /** The logits, [batch, labels], of preprocessed pixels, [batch, 3, height, width]. */
  forward(pixels: Tensor): Tensor;
  /** @internal Puts a checkpoint's weights into the form that it keeps. */
  afterLoading?(): Promise<void>;
}

export interface ImageArchitecture {
  /** With initial weights. `size` is that of the preprocessed images. */
  readonly create: (config: Config, labels: number, size: { height: number; width: number }) => ImageModule;
  /** From a checkpoint's key to the module's. */
  readonly rename: (key: string) => string;
  /** The one that it has where its files name none. */
  readonly processor: string;
}

const maxStages = 16;

function readCounts(config: Config, key: string, byDefault: readonly number[], limit?: number): number[] {
  const items = config.get(key) ?? byDefault;
  if (!Array.isArray(items) || items.length < 1 || items.length > maxStages) {
    throw config.error(`${key} must be a list of 1 to ${maxStages} numbers`);
  }
  return items.map((item: unknown) => new Config(config.source, { [key]: item }).count(key, undefined, limit));
}

const resnetRules: SettingRules = {
  applied: [
    'embedding_size',
    'hidden_sizes',
    'depths',
    'layer_type',
    'hidden_act',
    'downsample_in_first_stage',
    'downsample_in_bottleneck',
  ],
  inert: ['out_features', 'out_indices'],
  refused: { num_channels: [3] },
};

const vitRules: SettingRules = {
  applied: [
    'image_size',
    'patch_size',
    'num_hidden_layers',
    'num_attention_heads',
    'head_dim',
    'hidden_size',
    'intermediate_size',
    'qkv_bias',
    'hidden_act',
    'layer_norm_eps',
  ],
  // A classifier has neither a pooler nor a decoder.
  inert: ['hidden_dropout_prob', 'attention_probs_dropout_prob', 'pooler_act', 'pooler_output_size', 'encoder_stride'],
  refused: { num_channels: [3], is_causal: [false] },
};

const resnet: ImageArchitecture = {
  create(config, labels) {
    config.checkSettings(resnetRules);
    const widths = readCounts(config, 'hidden_sizes', [256, 512, 1024, 2048]);
    const depths = readCounts(config, 'depths', [3, 4, 6, 3], maxLayers);
    if (widths.length !== depths.length) throw config.error('hidden_sizes and depths differ in length');
    const firstStride = config.flag('downsample_in_first_stage', false) ? 2 : 1;
    return new ResNet({
      stemChannels: config.count('embedding_size', 64),
      stages: widths.map((channels, index) => ({
        channels,
        depth: depths[index],
        stride: index > 0 ? 2 : firstStride,
      })),
      bottleneck: config.oneOf('layer_type', ['basic', 'bottleneck'], 'bottleneck') === 'bottleneck',
      stridesFirst: config.flag('downsample_in_bottleneck', false),
      activation: readActivation(config, 'hidden_act', 'relu'),
      labels,
    });
  },
  rename: (key) =>
    key
      .replace(/^resnet\.(?:embedder|encoder)\./, '')
      .replace('.layers.', '.')
      .replace(/^classifier\.1\./, 'classifier.'),
  processor: 'ConvNext',
};

const vit: ImageArchitecture = {
  create(config, labels, { height, width }) {
    config.checkSettings(vitRules);
    const imageSize = config.count('image_size', 224);
    if (height !== imageSize || width !== imageSize) {
      throw config.error(`image_size is ${imageSize}, but the preprocessing gives ${width} x ${height} pixels`);
    }
    const [hiddenSize, heads] = [config.count('hidden_size', 768), config.count('num_attention_heads', 12)];
    const headSize = splitIntoHeads(config, hiddenSize, heads);
    return new Vit({
      imageSize,
      patchSize: config.count('patch_size', 16, imageSize),
      layers: config.count('num_hidden_layers', 12, maxLayers),
      heads,
      headSize: config.oneOf('head_dim', [headSize], headSize),
      hiddenSize,
      intermediateSize: config.count('intermediate_size', 3072),
      attentionBias: config.flag('qkv_bias', true),
      activation: readActivation(config, 'hidden_act', 'gelu'),
      eps: config.nonNegative('layer_norm_eps', 1e-12),
      labels,
    });
  },
  rename: (key) =>
    key
      .replace(/^vit\.(?:embeddings\.(?:patch_embeddings\.)?|encoder\.)?/, '')
      .replace('.attention.attention.', '.attention.')
      .replace('.dense.', '.'),
  processor: 'ViT',
};

const architectures = { resnet, vit };

export function imageArchitecture(config: Config): ImageArchitecture {
  const architecture = chooseArchitecture(config, architectures, 'AutoModelForImageClassification');
  checkHead(config, 'ForImageClassification');
  return architecture;
}

export function isImageModel(config: Config): boolean {
  return Object.keys(architectures).some((type) => type === config.get('model_type'));
}
