// Qwen2 has biases for its queries, keys and values. Qwen3 has norms of its queries and keys instead.
import type { Config } from '../../io/json.js';
import type { BlockKeys } from '../blocks/block.js';
import { readWindow, readWindows } from '../blocks/decoder-settings.js';
import type { DecoderConfig } from '../blocks/decoder.js';
import { llamaRelative } from './llama-family.js';
import { llamaBlock, llamaKeys, readLlama, withRotary } from './llama.js';

const defaults = {
  vocab_size: 151936,
  intermediate_size: 22016,
  num_key_value_heads: 32,
  max_position_embeddings: 32768,
  sliding_window: 4096,
};

/** With a window, the layers from `max_window_layers` on slide, or all of them if `slidesAll`. */
export function readQwen(file: Config, slidesAll = false): DecoderConfig {
  const config = file.withDefaults(defaults);
  const settings = withRotary(config, readLlama(config));
  const window = config.flag('use_sliding_window', false) ? readWindow(config) : undefined;
  const slides = (layer: number): boolean => window !== undefined && layer >= config.number('max_window_layers', 28);
  const windows = readWindows(config, settings.layers, window, slidesAll ? undefined : slides);
  return { ...settings, feedForwardBias: false, perLayer: (layer) => ({ window: windows[layer] }) };
}

export const qwen3Block = {
  ...llamaBlock,
  attention: { ...llamaBlock.attention, queryNorm: 'self_attn.q_norm', keyNorm: 'self_attn.k_norm' },
} satisfies BlockKeys;

export const qwen2 = llamaRelative((config) => [
  { ...readQwen(config), attentionBias: ['query', 'key', 'value'] },
  llamaKeys,
]);

export const qwen3 = llamaRelative((config) => [
  readQwen(config.withDefaults({ head_dim: 128 })),
  { ...llamaKeys, block: qwen3Block },
]);
