// transformers' ResNet.
import { Config } from '../../io/json.js';
import type { SettingRules } from '../../io/json.js';
import type { Architecture } from '../architecture.js';
import { ResNet, ResNetClassifier } from '../blocks/resnet.js';
import type { ResNetConfig } from '../blocks/resnet.js';
import { maxLayers, readActivation } from '../blocks/settings.js';

/** How many times a bottleneck narrows. */
export const reduction = 4;

const maxStages = 16;

const rules: SettingRules = {
  applied: [
    ['embedding_size', 'hidden_sizes', 'depths', 'layer_type', 'hidden_act'],
    ['downsample_in_first_stage', 'downsample_in_bottleneck'],
  ].flat(),
  inert: ['out_features', 'out_indices'],
  refused: { num_channels: [3] },
};

export function readCounts(config: Config, key: string, byDefault: readonly number[], limit?: number): number[] {
  const items = config.get(key) ?? byDefault;
  if (!Array.isArray(items) || items.length < 1 || items.length > maxStages) {
    throw config.error(`${key} must be a list of 1 to ${maxStages} numbers`);
  }
  return items.map((item: unknown) => new Config(config.source, { [key]: item }).count(key, undefined, limit));
}

export function readResNet(config: Config): ResNetConfig {
  config.checkSettings(rules);
  const widths = readCounts(config, 'hidden_sizes', [256, 512, 1024, 2048]);
  const depths = readCounts(config, 'depths', [3, 4, 6, 3], maxLayers);
  if (widths.length !== depths.length) throw config.error('hidden_sizes and depths differ in length');
  const firstStride = config.flag('downsample_in_first_stage', false) ? 2 : 1;
  const narrows = config.oneOf('layer_type', ['basic', 'bottleneck'], 'bottleneck') === 'bottleneck';
  return {
    stem: [config.count('embedding_size', 64)],
    stages: widths.map((channels, at) => ({
      channels,
      depth: depths[at],
      stride: at > 0 ? 2 : firstStride,
      bottleneck: narrows ? Math.floor(channels / reduction) : undefined,
    })),
    stridesFirst: config.flag('downsample_in_bottleneck', false),
    activation: readActivation(config, 'hidden_act', 'relu'),
  };
}

export function renameResNetKey(key: string): string | undefined {
  if (key.endsWith('.num_batches_tracked')) return undefined;
  return key
    .replace(/^(?:resnet\.)?(?:embedder|encoder)\./, '')
    .replace('.layers.', '.')
    .replace(/^classifier\.1\./, 'classifier.');
}

const common = { rename: renameResNetKey, processor: 'ConvNext' };

export const resnet: Architecture = {
  imageClassifier: { ...common, create: (config, { labels }) => new ResNetClassifier(readResNet(config), labels) },
  imageEncoder: {
    ...common,
    create: (config) => new ResNet(readResNet(config)),
    isSpare: (key) => key.startsWith('classifier.'),
  },
};
