// BERT. Here and in the other architectures, the defaults of the settings are those of transformers.
import type { Config, SettingRules } from '../../io/json.js';
import type { Architecture, MaskHeadLayout } from '../architecture.js';
import type { BlockKeys } from '../blocks/block.js';
import { TransformerEncoder } from '../blocks/encoder.js';
import type { EncoderConfig } from '../blocks/encoder.js';
import { modernNormKey } from '../blocks/norm.js';
import { maxLayers, readActivation, splitIntoHeads } from '../blocks/settings.js';
import type { TransformerKeys } from '../blocks/transformer.js';

const rules: SettingRules = {
  applied: [
    'vocab_size',
    'max_position_embeddings',
    'type_vocab_size',
    'pad_token_id',
    'num_hidden_layers',
    'num_attention_heads',
    'hidden_size',
    'intermediate_size',
    'hidden_act',
    'layer_norm_eps',
    'tie_word_embeddings',
  ],
  inert: ['hidden_dropout_prob', 'attention_probs_dropout_prob', 'classifier_dropout', 'initializer_range'],
  refused: {
    position_embedding_type: ['absolute'],
    is_decoder: [false],
    is_causal: [false],
    add_cross_attention: [false],
  },
};

/** What the heads share with the encoder. */
export function readBertLayers(config: Config): Pick<EncoderConfig, 'activation' | 'norm'> {
  return {
    activation: readActivation(config, 'hidden_act', 'gelu'),
    norm: { kind: 'layer', eps: config.nonNegative('layer_norm_eps', 1e-12) },
  };
}

export function readBert(config: Config): EncoderConfig {
  config.checkSettings(rules);
  const [hiddenSize, heads] = [config.count('hidden_size', 768), config.count('num_attention_heads', 12)];
  return {
    vocabularySize: config.count('vocab_size', 30522),
    positions: config.count('max_position_embeddings', 512),
    tokenTypes: config.count('type_vocab_size', 2),
    layers: config.count('num_hidden_layers', 12, maxLayers),
    hiddenSize,
    heads,
    headSize: splitIntoHeads(config, hiddenSize, heads),
    intermediateSize: config.count('intermediate_size', 3072),
    ...readBertLayers(config),
  };
}

export const bertBlock = {
  attention: {
    query: 'attention.self.query',
    key: 'attention.self.key',
    value: 'attention.self.value',
    output: 'attention.output.dense',
    normOfSum: 'attention.output.LayerNorm',
  },
  feedForward: { up: 'intermediate.dense', down: 'output.dense', normOfSum: 'output.LayerNorm' },
} as const satisfies BlockKeys;

export const bertKeys: TransformerKeys = {
  tokens: 'embeddings.word_embeddings',
  positions: 'embeddings.position_embeddings',
  tokenTypes: 'embeddings.token_type_embeddings',
  embeddingNorm: 'embeddings.LayerNorm',
  blocks: 'encoder.layer',
  block: bertBlock,
};

/**
 * `prefix` is what a model with a head calls its encoder. This leaves out the heads, and the counters that older
 * versions saved.
 */
export function renameBertKey(original: string, prefix = /^(?:bert|distilbert|roberta)\./): string | undefined {
  const key = original.replace(prefix, '');
  if (!/^(?:embeddings|encoder)\./.test(key) || /\.(?:position|token_type)_ids$/.test(key)) return undefined;
  return modernNormKey(key);
}

/** The heads that most of BERT's relatives have under the same keys. */
export const bertHeads = {
  tokenHead: () => ({ classifier: { key: 'classifier' } }),
  answerHead: () => ({ classifier: { key: 'qa_outputs' } }),
} satisfies Architecture;

/** `size` is the width of the tokens' table, if that is not the hidden size. */
export function bertMaskHead(config: Config, size?: number): MaskHeadLayout {
  const { activation, norm } = readBertLayers(config);
  return {
    dense: { key: 'cls.predictions.transform.dense', activation, size },
    norm: { ...norm, key: 'cls.predictions.transform.LayerNorm' },
    classifier: { key: 'cls.predictions.decoder' },
    biasKey: 'cls.predictions.bias',
    tied: config.isOn('tie_word_embeddings', true),
  };
}

export const bert: Architecture = {
  ...bertHeads,
  maskHead: bertMaskHead,
  textEncoder: { create: (config) => new TransformerEncoder(readBert(config), bertKeys), rename: renameBertKey },
  sequenceHead: () => ({
    dense: { key: 'bert.pooler.dense', activation: (input) => input.tanh() },
    classifier: { key: 'classifier' },
  }),
};
