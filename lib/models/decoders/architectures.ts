// How transformers' files describe each decoder, under the `model_type` of its config.json. The defaults are its own.
import type { Config, SettingRules } from '../../io/json.js';
import { describeValue } from '../../support/describe.js';
import type { Tensor } from '../../tensor/index.js';
import { checkHead } from '../labels.js';
import { chooseArchitecture, maxHeadSize, maxLayers, readActivation, splitIntoHeads } from '../layer-config.js';
import { Gpt2 } from './gpt2.js';
import { LanguageModel } from './language-model.js';
import { Llama } from './llama.js';
import { readFrequencies } from './rope.js';

export interface DecoderArchitecture {
  /** With initial weights. */
  readonly create: (config: Config) => LanguageModel;
  /** A checkpoint's entry as the module has it, if it has a use for it. */
  readonly convert: (key: string, weight: Tensor) => [string, Tensor] | undefined;
}

/** As far as float32 counts. */
const maxPositions = 2 ** 24;

/** transformers' masks and caches read these in any decoder's config. */
const attentionRules: SettingRules = {
  applied: ['sliding_window', 'attention_chunk_size', 'layer_types'],
  inert: [],
  refused: { is_causal: [true], kv_sharing_modes: [], num_kv_shared_layers: [0] },
};

const layerTypes: readonly unknown[] = ['full_attention', 'sliding_attention', 'chunked_attention'];

/** Within its first window or chunk, local attention is the plain kind, so the model's length ends there. */
function usableLength(config: Config, positions: number): number {
  const types = [config.get('layer_types') ?? []].flat();
  const other = types.find((type) => !layerTypes.includes(type));
  if (other !== undefined) throw config.error(`layer_types ${describeValue(other)} is not supported`);
  const windows = ['sliding_window', 'attention_chunk_size'].filter((key) => config.number(key, 0) > 0);
  return Math.min(positions, ...windows.map((key) => config.count(key)));
}

/** GPT-2's sizes also go by the usual names, which win. */
const gpt2Aliases = {
  n_embd: 'hidden_size',
  n_head: 'num_attention_heads',
  n_layer: 'num_hidden_layers',
  n_positions: 'max_position_embeddings',
};

const gpt2Rules: SettingRules = {
  applied: [
    ...Object.entries(gpt2Aliases).flat(),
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

const llamaRules: SettingRules = {
  applied: [
    'vocab_size',
    'hidden_size',
    'intermediate_size',
    'num_hidden_layers',
    'num_attention_heads',
    'num_key_value_heads',
    'head_dim',
    'max_position_embeddings',
    'hidden_act',
    'rms_norm_eps',
    'tie_word_embeddings',
    'attention_bias',
    'mlp_bias',
    'rope_parameters',
    'rope_scaling',
    'rope_theta',
    'partial_rotary_factor',
    'original_max_position_embeddings',
  ],
  inert: ['pretraining_tp', 'attention_dropout', 'initializer_range'],
  refused: { rope_interleaved: [false] },
};

const gpt2: DecoderArchitecture = {
  create(config) {
    config.checkSettings(gpt2Rules);
    const size = (key: keyof typeof gpt2Aliases, byDefault: number, limit?: number): number =>
      config.count(config.has(gpt2Aliases[key]) ? gpt2Aliases[key] : key, byDefault, limit);
    const tableSize = size('n_positions', 1024, maxPositions);
    const [hiddenSize, heads] = [size('n_embd', 768), size('n_head', 12)];
    const settings = {
      vocabularySize: config.count('vocab_size', 50257),
      positions: usableLength(config, tableSize),
      layers: size('n_layer', 12, maxLayers),
      hiddenSize,
      intermediateSize: config.count('n_inner', 4 * hiddenSize),
      heads,
      keyHeads: heads,
      headSize: splitIntoHeads(config, hiddenSize, heads),
      activation: readActivation(config, 'activation_function', 'gelu_new'),
      eps: config.nonNegative('layer_norm_epsilon', 1e-5),
      tied: config.flag('tie_word_embeddings', true),
    };
    const model = new Gpt2({ ...settings, positions: tableSize });
    return new LanguageModel(settings, model, model.wte);
  },
  convert(key, weight) {
    // The causal mask, which older versions saved.
    if (/\.attn\.(?:masked_)?bias$/.test(key)) return undefined;
    if (key.startsWith('lm_head.')) return [key, weight];
    const isInputMajor = /\.c_\w+\.weight$/.test(key) && weight.shape.length === 2;
    return [`model.${key.replace(/^transformer\./, '')}`, isInputMajor ? weight.transpose(0, 1) : weight];
  },
};

const llama: DecoderArchitecture = {
  create(config) {
    config.checkSettings(llamaRules);
    const [hiddenSize, heads] = [config.count('hidden_size', 4096), config.count('num_attention_heads', 32)];
    const keyHeads = config.count('num_key_value_heads', heads);
    if (heads % keyHeads !== 0) throw config.error(`${heads} heads do not share ${keyHeads} key/value heads evenly`);
    const headSize = config.has('head_dim')
      ? config.count('head_dim', undefined, maxHeadSize)
      : splitIntoHeads(config, hiddenSize, heads);
    const positions = config.count('max_position_embeddings', 2048, maxPositions);
    const settings = {
      vocabularySize: config.count('vocab_size', 32000),
      positions: usableLength(config, positions),
      layers: config.count('num_hidden_layers', 32, maxLayers),
      hiddenSize,
      intermediateSize: config.count('intermediate_size', 11008),
      heads,
      keyHeads,
      headSize,
      activation: readActivation(config, 'hidden_act', 'silu'),
      eps: config.nonNegative('rms_norm_eps', 1e-6),
      tied: config.flag('tie_word_embeddings', false),
      attentionBias: config.flag('attention_bias', false),
      feedForwardBias: config.flag('mlp_bias', false),
      frequencies: readFrequencies(config, headSize, positions),
    };
    const model = new Llama(settings);
    return new LanguageModel(settings, model, model.embed_tokens);
  },
  convert(key, weight) {
    if (key.endsWith('.rotary_emb.inv_freq')) return undefined;
    return [/^(?:model|lm_head)\./.test(key) ? key : `model.${key}`, weight];
  },
};

const architectures: Readonly<Record<string, DecoderArchitecture>> = { gpt2, llama };

export function isDecoder(config: Config): boolean {
  return Object.keys(architectures).some((type) => type === config.get('model_type'));
}

export function decoderArchitecture(config: Config): DecoderArchitecture {
  const architecture = chooseArchitecture(config, architectures, 'AutoModelForCausalLM');
  config.checkSettings(attentionRules);
  // GPT-2's class is `GPT2LMHeadModel`, and a bare model will do where the head is tied.
  checkHead(config, 'ForCausalLM', 'Model');
  return architecture;
}
