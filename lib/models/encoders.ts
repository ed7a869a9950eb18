// How transformers' files describe each encoder, under the `model_type` of its config.json. The defaults are its own.
// All are BERT, with other keys, other first positions or no token types.
import type { Config, SettingRules } from '../io/json.js';
import type { BertConfig } from './bert.js';
import { chooseArchitecture, maxLayers, readActivation, splitIntoHeads } from './layer-config.js';
import type { Activation } from './layer-config.js';

export interface EncoderArchitecture {
  readonly read: (config: Config) => BertConfig;
  /** From a checkpoint's key to that of `Bert`. Leaves out the heads, and the counters that older versions saved. */
  readonly rename: (key: string) => string | undefined;
  /** The two linear layers that classify a text by its first token, as the checkpoint names them. */
  readonly head: { readonly dense: string; readonly activation: Activation; readonly classifier: string };
}

const bertRules: SettingRules = {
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
  ],
  inert: ['hidden_dropout_prob', 'attention_probs_dropout_prob', 'classifier_dropout', 'initializer_range'],
  refused: {
    position_embedding_type: ['absolute'],
    is_decoder: [false],
    is_causal: [false],
    add_cross_attention: [false],
  },
};

const distilbertRules: SettingRules = {
  applied: [
    'vocab_size',
    'max_position_embeddings',
    'n_layers',
    'num_hidden_layers',
    'n_heads',
    'num_attention_heads',
    'dim',
    'hidden_size',
    'hidden_dim',
    'activation',
  ],
  // Sinusoidal positions are saved with the weights.
  inert: ['dropout', 'attention_dropout', 'seq_classif_dropout', 'initializer_range', 'sinusoidal_pos_embds'],
  refused: { is_causal: [false] },
};

function readBert(config: Config, defaultVocabularySize = 30522): BertConfig {
  config.checkSettings(bertRules);
  const [hiddenSize, heads] = [config.count('hidden_size', 768), config.count('num_attention_heads', 12)];
  return {
    vocabularySize: config.count('vocab_size', defaultVocabularySize),
    positions: config.count('max_position_embeddings', 512),
    tokenTypes: config.count('type_vocab_size', 2),
    layers: config.count('num_hidden_layers', 12, maxLayers),
    heads,
    headSize: splitIntoHeads(config, hiddenSize, heads),
    hiddenSize,
    intermediateSize: config.count('intermediate_size', 3072),
    activation: readActivation(config, 'hidden_act', 'gelu'),
    eps: config.nonNegative('layer_norm_eps', 1e-12),
  };
}

function renameBertKey(original: string): string | undefined {
  const key = original.replace(/^(?:bert|distilbert|roberta)\./, '');
  if (!/^(?:embeddings|encoder)\./.test(key) || /\.(?:position|token_type)_ids$/.test(key)) return undefined;
  return key.replace(/LayerNorm\.gamma$/, 'LayerNorm.weight').replace(/LayerNorm\.beta$/, 'LayerNorm.bias');
}

const bert: EncoderArchitecture = {
  read: readBert,
  rename: renameBertKey,
  head: { dense: 'bert.pooler.dense', activation: (input) => input.tanh(), classifier: 'classifier' },
};

const roberta: EncoderArchitecture = {
  read(config) {
    const settings = readBert(config, 50265);
    const padId = config.number('pad_token_id', 1);
    if (!Number.isInteger(padId) || padId < 0 || padId + 1 >= settings.positions) {
      throw config.error(`pad_token_id must be a whole number from 0 to ${settings.positions - 2}, not ${padId}`);
    }
    return { ...settings, padId };
  },
  rename: renameBertKey,
  head: { dense: 'classifier.dense', activation: (input) => input.tanh(), classifier: 'classifier.out_proj' },
};

const bertNameByDistilled = {
  'transformer.layer.': 'encoder.layer.',
  '.q_lin.': '.self.query.',
  '.k_lin.': '.self.key.',
  '.v_lin.': '.self.value.',
  '.out_lin.': '.output.dense.',
  '.sa_layer_norm.': '.attention.output.LayerNorm.',
  '.ffn.lin1.': '.intermediate.dense.',
  '.ffn.lin2.': '.output.dense.',
  '.output_layer_norm.': '.output.LayerNorm.',
};

const distilbert: EncoderArchitecture = {
  read(config) {
    config.checkSettings(distilbertRules);
    // BERT's names for these sizes win over DistilBERT's own.
    const hiddenSize = config.count('hidden_size', config.count('dim', 768));
    const heads = config.count('num_attention_heads', config.count('n_heads', 12));
    return {
      vocabularySize: config.count('vocab_size', 30522),
      positions: config.count('max_position_embeddings', 512),
      tokenTypes: 0,
      layers: config.count('num_hidden_layers', config.count('n_layers', 6, maxLayers), maxLayers),
      heads,
      headSize: splitIntoHeads(config, hiddenSize, heads),
      hiddenSize,
      intermediateSize: config.count('hidden_dim', 3072),
      activation: readActivation(config, 'activation', 'gelu'),
      eps: 1e-12,
    };
  },
  rename: (key) =>
    renameBertKey(Object.entries(bertNameByDistilled).reduce((renamed, [from, to]) => renamed.replace(from, to), key)),
  head: { dense: 'pre_classifier', activation: (input) => input.relu(), classifier: 'classifier' },
};

const architectures = { bert, distilbert, roberta, 'xlm-roberta': roberta };

export function encoderArchitecture(config: Config, task: string): EncoderArchitecture {
  return chooseArchitecture(config, architectures, task);
}
