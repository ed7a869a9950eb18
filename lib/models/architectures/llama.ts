// Llama, from which most other decoders differ in a few settings and keys.
import type { Config, SettingRules } from '../../io/json.js';
import type { Architecture } from '../architecture.js';
import type { BlockKeys } from '../blocks/block.js';
import { maxPositions, usableLength } from '../blocks/decoder-settings.js';
import { TransformerDecoder } from '../blocks/decoder.js';
import type { DecoderConfig } from '../blocks/decoder.js';
import { readRotary } from '../blocks/rotary-config.js';
import { maxLayers, readActivation, readHeads } from '../blocks/settings.js';
import type { TransformerKeys } from '../blocks/transformer.js';

const rules: SettingRules = {
  applied: [
    ['vocab_size', 'hidden_size', 'intermediate_size', 'num_hidden_layers', 'max_position_embeddings'],
    ['num_attention_heads', 'num_key_value_heads', 'head_dim', 'attention_bias', 'mlp_bias'],
    ['hidden_act', 'rms_norm_eps', 'tie_word_embeddings'],
    ['rope_parameters', 'rope_scaling', 'rope_theta', 'partial_rotary_factor', 'original_max_position_embeddings'],
  ].flat(),
  inert: ['pretraining_tp', 'attention_dropout', 'initializer_range'],
  refused: { rope_interleaved: [false] },
};

/** All but the rotation and the windows, which relatives read in ways of their own. */
export function readLlama(config: Config): DecoderConfig {
  config.checkSettings(rules);
  return {
    vocabularySize: config.count('vocab_size', 32000),
    positions: config.count('max_position_embeddings', 2048, maxPositions),
    layers: config.count('num_hidden_layers', 32, maxLayers),
    ...readHeads(config.withDefaults({ hidden_size: 4096, num_attention_heads: 32 })),
    intermediateSize: config.count('intermediate_size', 11008),
    activation: readActivation(config, 'hidden_act', 'silu'),
    norm: { kind: 'rms', eps: config.nonNegative('rms_norm_eps', 1e-6) },
    attentionBias: config.flag('attention_bias', false),
    feedForwardBias: config.flag('mlp_bias', false),
    tied: config.flag('tie_word_embeddings', false),
  };
}

/** Adds one rotation for all layers. YaRN lengthens the model, whose `max_position_embeddings` is often left as it was. */
export function withRotary(config: Config, settings: DecoderConfig): DecoderConfig {
  const rotary = readRotary(config, settings.headSize, settings.positions);
  return { ...settings, rotary, positions: Math.min(Math.max(settings.positions, rotary.reach ?? 0), maxPositions) };
}

export const llamaBlock = {
  attention: {
    normBefore: 'input_layernorm',
    query: 'self_attn.q_proj',
    key: 'self_attn.k_proj',
    value: 'self_attn.v_proj',
    output: 'self_attn.o_proj',
  },
  feedForward: {
    normBefore: 'post_attention_layernorm',
    gate: 'mlp.gate_proj',
    up: 'mlp.up_proj',
    down: 'mlp.down_proj',
  },
} as const satisfies BlockKeys;

export const llamaKeys: TransformerKeys = {
  tokens: 'embed_tokens',
  blocks: 'layers',
  block: llamaBlock,
  finalNorm: 'norm',
};

/** Leaves out the head, and the frequencies that older versions saved. */
export function renameLlamaKey(key: string): string | undefined {
  return /^lm_head\.|\.rotary_emb\.inv_freq$/.test(key) ? undefined : key.replace(/^model\./, '');
}

export const llama: Architecture = {
  decoder: {
    create(config) {
      const settings = withRotary(config, readLlama(config));
      return new TransformerDecoder({ ...settings, positions: usableLength(config, settings.positions) }, llamaKeys);
    },
    rename: renameLlamaKey,
  },
};
