// GPT-2.
import type { Config, SettingRules } from '../../io/json.js';
import type { Architecture } from '../architecture.js';
import { maxPositions, usableLength } from '../blocks/decoder-settings.js';
import { TransformerDecoder } from '../blocks/decoder.js';
import type { DecoderConfig } from '../blocks/decoder.js';
import { maxLayers, readActivation, splitIntoHeads } from '../blocks/settings.js';
import type { TransformerKeys } from '../blocks/transformer.js';

/** Its sizes also go by the usual names, which win. */
const aliases = {
  n_embd: 'hidden_size',
  n_head: 'num_attention_heads',
  n_layer: 'num_hidden_layers',
  n_positions: 'max_position_embeddings',
};

const rules: SettingRules = {
  applied: [
    ...Object.entries(aliases).flat(),
    'vocab_size',
    'n_inner',
    'activation_function',
    'layer_norm_epsilon',
    'tie_word_embeddings',
  ],
  // Attention is in float32 anyway. The rest are for training.
  inert: ['reorder_and_upcast_attn', 'attn_pdrop', 'embd_pdrop', 'resid_pdrop', 'initializer_range'],
  refused: { scale_attn_weights: [true], scale_attn_by_inverse_layer_idx: [false], add_cross_attention: [false] },
};

function read(config: Config): DecoderConfig {
  config.checkSettings(rules);
  const size = (key: keyof typeof aliases, byDefault: number, limit?: number): number =>
    config.count(config.has(aliases[key]) ? aliases[key] : key, byDefault, limit);
  const positionRows = size('n_positions', 1024, maxPositions);
  const [hiddenSize, heads] = [size('n_embd', 768), size('n_head', 12)];
  return {
    vocabularySize: config.count('vocab_size', 50257),
    positions: usableLength(config, positionRows),
    positionRows,
    layers: size('n_layer', 12, maxLayers),
    hiddenSize,
    heads,
    headSize: splitIntoHeads(config, hiddenSize, heads),
    intermediateSize: config.count('n_inner', 4 * hiddenSize),
    activation: readActivation(config, 'activation_function', 'gelu_new'),
    norm: { kind: 'layer', eps: config.nonNegative('layer_norm_epsilon', 1e-5) },
    tied: config.flag('tie_word_embeddings', true),
  };
}

const keys: TransformerKeys = {
  tokens: 'wte',
  positions: 'wpe',
  blocks: 'h',
  block: {
    attention: { normBefore: 'ln_1', queryKeyValue: 'attn.c_attn', output: 'attn.c_proj' },
    feedForward: { normBefore: 'ln_2', up: 'mlp.c_fc', down: 'mlp.c_proj' },
  },
  finalNorm: 'ln_f',
};

export const gpt2: Architecture = {
  decoder: {
    create: (config) => new TransformerDecoder(read(config), keys),
    // Older versions saved the causal mask.
    rename: (key) => (/\.attn\.(?:masked_)?bias$/.test(key) ? undefined : key.replace(/^transformer\./, '')),
    // Its matrices have a row for each input.
    convert: (key, weight) =>
      /\.c_\w+\.weight$/.test(key) && weight.shape.length === 2 ? weight.transpose(0, 1) : weight,
  },
};
