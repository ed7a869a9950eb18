// DistilBERT: BERT with no token types. Its module has BERT's keys.
import type { Config, SettingRules } from '../../io/json.js';
import type { Architecture } from '../architecture.js';
import { TransformerEncoder } from '../blocks/encoder.js';
import type { EncoderConfig } from '../blocks/encoder.js';
import { maxLayers, readActivation, splitIntoHeads } from '../blocks/settings.js';
import { bertHeads, bertKeys, renameBertKey } from './bert.js';

const rules: SettingRules = {
  applied: [
    ['vocab_size', 'max_position_embeddings', 'n_layers', 'num_hidden_layers', 'n_heads', 'num_attention_heads'],
    ['dim', 'hidden_size', 'hidden_dim', 'activation', 'tie_word_embeddings'],
  ].flat(),
  // Sinusoidal positions are saved with the weights.
  inert: ['dropout', 'attention_dropout', 'seq_classif_dropout', 'initializer_range', 'sinusoidal_pos_embds'],
  refused: { is_causal: [false] },
};

const norm = { kind: 'layer', eps: 1e-12 } as const;

function read(config: Config): EncoderConfig {
  config.checkSettings(rules);
  // BERT's names for these sizes win over DistilBERT's own.
  const hiddenSize = config.count('hidden_size', config.count('dim', 768));
  const heads = config.count('num_attention_heads', config.count('n_heads', 12));
  return {
    vocabularySize: config.count('vocab_size', 30522),
    positions: config.count('max_position_embeddings', 512),
    layers: config.count('num_hidden_layers', config.count('n_layers', 6, maxLayers), maxLayers),
    hiddenSize,
    heads,
    headSize: splitIntoHeads(config, hiddenSize, heads),
    intermediateSize: config.count('hidden_dim', 3072),
    activation: readActivation(config, 'activation', 'gelu'),
    norm,
  };
}

const bertNames = Object.entries({
  'transformer.layer.': 'encoder.layer.',
  '.q_lin.': '.self.query.',
  '.k_lin.': '.self.key.',
  '.v_lin.': '.self.value.',
  '.out_lin.': '.output.dense.',
  '.sa_layer_norm.': '.attention.output.LayerNorm.',
  '.ffn.lin1.': '.intermediate.dense.',
  '.ffn.lin2.': '.output.dense.',
  '.output_layer_norm.': '.output.LayerNorm.',
});

export const distilbert: Architecture = {
  ...bertHeads,
  textEncoder: {
    create: (config) => new TransformerEncoder(read(config), { ...bertKeys, tokenTypes: undefined }),
    rename: (key) => renameBertKey(bertNames.reduce((renamed, [from, to]) => renamed.replace(from, to), key)),
  },
  sequenceHead: () => ({
    dense: { key: 'pre_classifier', activation: (input) => input.relu() },
    classifier: { key: 'classifier' },
  }),
  maskHead: (config) => ({
    dense: { key: 'vocab_transform', activation: readActivation(config, 'activation', 'gelu') },
    norm: { ...norm, key: 'vocab_layer_norm' },
    classifier: { key: 'vocab_projector' },
    tied: config.isOn('tie_word_embeddings', true),
  }),
};
