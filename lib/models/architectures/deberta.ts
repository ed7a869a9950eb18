// DeBERTa-v2, which is also v3: BERT, whose queries and keys also meet the embeddings of the distances between them.
import { Config } from '../../io/json.js';
import type { SettingRules } from '../../io/json.js';
import type { Architecture, MaskHeadLayout } from '../architecture.js';
import { DisentangledEncoder } from '../blocks/disentangled.js';
import type { DisentangledConfig } from '../blocks/disentangled.js';
import { scaledLog } from '../blocks/distances.js';
import { readActivation } from '../blocks/settings.js';
import { bertBlock, bertHeads, bertKeys, bertMaskHead, readBert, readBertLayers, renameBertKey } from './bert.js';

const defaults = {
  vocab_size: 128100,
  hidden_size: 1536,
  num_hidden_layers: 24,
  num_attention_heads: 24,
  intermediate_size: 6144,
  layer_norm_eps: 1e-7,
};

/** Beside BERT's. */
const rules: SettingRules = {
  applied: [
    ['relative_attention', 'max_relative_positions', 'position_buckets', 'pos_att_type', 'share_att_key'],
    ['norm_rel_ebd', 'position_biased_input', 'embedding_size', 'attention_head_size', 'legacy'],
    ['conv_kernel_size', 'conv_groups', 'conv_act', 'pooler_hidden_act', 'pooler_hidden_size'],
  ].flat(),
  inert: ['pooler_dropout', 'cls_dropout', 'z_steps'],
  refused: {},
};

/** A count that 0 or -1 turns off. */
function optionalCount(config: Config, key: string, limit?: number): number | undefined {
  return config.number(key, 0) > 0 ? config.count(key, undefined, limit) : undefined;
}

/** A list, or its items with bars between them. */
function readNames(config: Config, key: string): unknown[] {
  const given = config.get(key) ?? [];
  if (Array.isArray(given)) return given;
  return config
    .string(key)
    .toLowerCase()
    .split('|')
    .map((name) => name.trim());
}

/** The nearest distances have a bucket each, and the other buckets widen up to `farthest`. */
function logBucket(distance: number, buckets: number, farthest: number): number {
  const [size, middle] = [Math.abs(distance), Math.floor(buckets / 2)];
  if (size <= middle) return distance;
  return Math.sign(distance) * (middle + Math.ceil(scaledLog(size / middle, (farthest - 1) / middle, middle - 1)));
}

function readRelative(config: Config, positions: number, terms: unknown[]): DisentangledConfig['relative'] {
  if (!config.flag('relative_attention', false)) return undefined;
  const farthest = optionalCount(config, 'max_relative_positions') ?? positions;
  const buckets = optionalCount(config, 'position_buckets');
  const span = buckets ?? farthest;
  return {
    rows: 2 * span,
    rowOf(distance) {
      const bucket = buckets === undefined ? distance : logBucket(distance, buckets, farthest);
      return Math.min(Math.max(span - bucket, 0), 2 * span - 1);
    },
    meetsQueries: terms.includes('c2p'),
    meetsKeys: terms.includes('p2c'),
    sharesProjections: config.flag('share_att_key', false),
    hasNorm: readNames(config, 'norm_rel_ebd').includes('layer_norm'),
  };
}

function readConvolution(config: Config): DisentangledConfig['convolution'] {
  const size = optionalCount(config, 'conv_kernel_size');
  if (size === undefined) return undefined;
  if (size % 2 === 0) throw config.error(`conv_kernel_size must be odd, not ${size}`);
  return { size, groups: config.count('conv_groups', 1), activation: readActivation(config, 'conv_act', 'tanh') };
}

const [query, key, value] = ['query', 'key', 'value'].map((name) => `attention.self.${name}_proj`);

function create(file: Config): DisentangledEncoder {
  const config = file.withDefaults(defaults);
  config.checkSettings(rules);
  const tokenTypes = optionalCount(config, 'type_vocab_size');
  const settings = readBert(new Config(config.source, { ...config.fields, type_vocab_size: tokenTypes }));
  const { hiddenSize, headSize, positions } = settings;
  config.oneOf('attention_head_size', [headSize], headSize);
  const embeddingSize = config.count('embedding_size', hiddenSize);
  const terms = readNames(config, 'pos_att_type');
  const termsOfScore = 1 + ['c2p', 'p2c'].filter((term) => terms.includes(term)).length;
  return new DisentangledEncoder(
    {
      ...settings,
      embeddingSize,
      scale: 1 / Math.sqrt(termsOfScore * headSize),
      relative: readRelative(config, positions, terms),
      convolution: readConvolution(config),
    },
    {
      ...bertKeys,
      positions: config.isOn('position_biased_input', true) ? bertKeys.positions : undefined,
      tokenTypes: tokenTypes === undefined ? undefined : bertKeys.tokenTypes,
      embeddingProjection: embeddingSize === hiddenSize ? undefined : 'embeddings.embed_proj',
      block: { ...bertBlock, attention: { ...bertBlock.attention, query, key, value } },
    },
  );
}

function maskHead(file: Config): MaskHeadLayout {
  const config = file.withDefaults(defaults);
  if (config.isOn('legacy', true)) return bertMaskHead(config, optionalCount(config, 'embedding_size'));
  const { activation, norm } = readBertLayers(config);
  const head = 'lm_predictions.lm_head';
  return {
    dense: { key: `${head}.dense`, activation },
    norm: { ...norm, key: `${head}.LayerNorm` },
    classifier: { key: head },
    tied: true,
  };
}

export const deberta: Architecture = {
  ...bertHeads,
  textEncoder: {
    create,
    rename: (name) => renameBertKey(name, /^deberta\./),
    // The original code saved these whether or not the settings use them.
    isSpare: (name) => /(?:position_embeddings\._?weight|word_embeddings\._weight|encoder\.LayerNorm\.\w+)$/.test(name),
  },
  sequenceHead(config) {
    const hiddenSize = config.count('hidden_size', defaults.hidden_size);
    config.oneOf('pooler_hidden_size', [hiddenSize], hiddenSize);
    const activation = readActivation(config, 'pooler_hidden_act', 'gelu');
    return { dense: { key: 'pooler.dense', activation }, classifier: { key: 'classifier' } };
  },
  maskHead,
};
