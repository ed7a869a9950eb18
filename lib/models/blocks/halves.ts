// What the config.json of T5, BART and Whisper have in common.
import { Config } from '../../io/json.js';
import type { SettingRules } from '../../io/json.js';
import type { BlockKeys } from './block.js';
import { maxLayers, readActivation, splitIntoHeads } from './settings.js';
import type { TransformerConfig } from './transformer.js';

/** transformers' masks and caches would act on these. */
const rules: SettingRules = {
  applied: [],
  inert: [],
  refused: {
    is_encoder_decoder: [true],
    is_decoder: [false],
    is_causal: [],
    sliding_window: [],
    attention_chunk_size: [],
    layer_types: [],
    num_kv_shared_layers: [0],
    add_cross_attention: [false],
  },
};

/** Checks the file. `aliases` leads from a usual name to the architecture's own, and the usual one wins. */
export function withAliases(file: Config, aliases: Readonly<Record<string, string>>): Config {
  file.checkSettings(rules);
  const given = Object.entries(aliases).flatMap(([usual, own]) => (file.has(usual) ? [[own, file.get(usual)]] : []));
  return new Config(file.source, { ...file.fields, ...Object.fromEntries(given) });
}

export const bartAliases = {
  hidden_size: 'd_model',
  num_attention_heads: 'encoder_attention_heads',
  num_hidden_layers: 'encoder_layers',
};

/** The sizes of one half of BART, or of Whisper, which names them alike. */
export function readHalf(config: Config, half: 'encoder' | 'decoder'): Omit<TransformerConfig, 'positions'> {
  const [hiddenSize, heads] = [config.count('d_model'), config.count(`${half}_attention_heads`)];
  return {
    vocabularySize: config.count('vocab_size'),
    layers: config.count(`${half}_layers`, undefined, maxLayers),
    hiddenSize,
    heads,
    headSize: splitIntoHeads(config, hiddenSize, heads),
    intermediateSize: config.count(`${half}_ffn_dim`),
    activation: readActivation(config, 'activation_function', 'gelu'),
    norm: { kind: 'layer', eps: 1e-5 },
  };
}

/** The keys of their blocks, which differ in where the norms are. */
export function blockOf(half: 'encoder' | 'decoder', norm: 'normBefore' | 'normOfSum'): BlockKeys {
  const attention = (name: string): BlockKeys['attention'] => {
    const [query, key, value, output] = ['q', 'k', 'v', 'out'].map((part) => `${name}.${part}_proj`);
    return { query, key, value, output, [norm]: `${name}_layer_norm` };
  };
  return {
    attention: attention('self_attn'),
    crossAttention: half === 'decoder' ? attention('encoder_attn') : undefined,
    feedForward: { up: 'fc1', down: 'fc2', [norm]: 'final_layer_norm' },
  };
}

/** From a checkpoint's key to that of an `EncoderDecoder`. */
export function renameHalves(key: string): string {
  return key.replace(/^model\./, '').replace(/^(?:decoder\.|(?=shared\.))/, 'model.');
}
