// How transformers' files describe each decoder, under the `model_type` of its config.json. The defaults are its own.
import type { Config } from '../../io/json.js';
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

const gpt2: DecoderArchitecture = {
  create(config) {
    config.oneOf('scale_attn_weights', [true], true);
    config.oneOf('scale_attn_by_inverse_layer_idx', [false], false);
    config.oneOf('add_cross_attention', [false], false);
    const [hiddenSize, heads] = [config.count('n_embd', 768), config.count('n_head', 12)];
    const settings = {
      vocabularySize: config.count('vocab_size', 50257),
      positions: config.count('n_positions', 1024, maxPositions),
      layers: config.count('n_layer', 12, maxLayers),
      hiddenSize,
      intermediateSize: config.count('n_inner', 4 * hiddenSize),
      heads,
      keyHeads: heads,
      headSize: splitIntoHeads(config, hiddenSize, heads),
      activation: readActivation(config, 'activation_function', 'gelu_new'),
      eps: config.number('layer_norm_epsilon', 1e-5),
      tied: config.flag('tie_word_embeddings', true),
    };
    const model = new Gpt2(settings);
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
    config.oneOf('rope_interleaved', [false], false);
    const [hiddenSize, heads] = [config.count('hidden_size', 4096), config.count('num_attention_heads', 32)];
    const keyHeads = config.count('num_key_value_heads', heads);
    if (heads % keyHeads !== 0) throw config.error(`${heads} heads do not share ${keyHeads} key/value heads evenly`);
    const headSize = config.has('head_dim')
      ? config.count('head_dim', undefined, maxHeadSize)
      : splitIntoHeads(config, hiddenSize, heads);
    const positions = config.count('max_position_embeddings', 2048, maxPositions);
    // Within its window, sliding attention is the plain kind.
    const window = config.number('sliding_window', 0) > 0 ? config.count('sliding_window') : Infinity;
    const settings = {
      vocabularySize: config.count('vocab_size', 32000),
      positions: Math.min(positions, window),
      layers: config.count('num_hidden_layers', 32, maxLayers),
      hiddenSize,
      intermediateSize: config.count('intermediate_size', 11008),
      heads,
      keyHeads,
      headSize,
      activation: readActivation(config, 'hidden_act', 'silu'),
      eps: config.number('rms_norm_eps', 1e-6),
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

export function decoderArchitecture(config: Config): DecoderArchitecture {
  const architecture = chooseArchitecture(config, architectures, 'AutoModelForCausalLM');
  config.oneOf('is_causal', [true], true);
  // GPT-2's class is `GPT2LMHeadModel`, and a bare model will do where the head is tied.
  checkHead(config, 'ForCausalLM', 'Model');
  return architecture;
}
