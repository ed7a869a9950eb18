// Phi-3: Llama with joined projections, and a rotation that may cover part of a head and change with a text's length.
import { Config } from '../../io/json.js';
import type { BlockKeys } from '../blocks/block.js';
import { readWindow, readWindows } from '../blocks/decoder-settings.js';
import { readRotary, ropeKeyOf } from '../blocks/rotary-config.js';
import type { RotaryConfig } from '../blocks/rotary.js';
import { llamaRelative } from './llama-family.js';
import { llamaKeys, readLlama } from './llama.js';

const defaults = {
  vocab_size: 32064,
  hidden_size: 3072,
  intermediate_size: 8192,
  max_position_embeddings: 4096,
  original_max_position_embeddings: 4096,
  rms_norm_eps: 1e-5,
};

const block: BlockKeys = {
  attention: { normBefore: 'input_layernorm', queryKeyValue: 'self_attn.qkv_proj', output: 'self_attn.o_proj' },
  feedForward: { normBefore: 'post_attention_layernorm', gateUp: 'mlp.gate_up_proj', down: 'mlp.down_proj' },
};

function rotaryOf(config: Config, headSize: number, positions: number): RotaryConfig {
  const key = ropeKeyOf(config);
  const rope = config.object(key);
  // Early checkpoints have two other names for LongRoPE.
  const type = rope.oneOf(
    rope.has('rope_type') ? 'rope_type' : 'type',
    ['default', 'longrope', 'su', 'yarn'],
    'default',
  );
  const parameters = { ...rope.fields, rope_type: type === 'default' ? type : 'longrope' };
  const renamed = new Config(config.source, { ...config.fields, [key]: parameters });
  const { long, ...rotary } = readRotary(renamed, headSize, positions, { partial: true });
  return { ...rotary, long: long && { ...long, startsAnew: true } };
}

export const phi3 = llamaRelative((file) => {
  const config = file.withDefaults(defaults);
  const settings = readLlama(config);
  const [window] = readWindows(config, settings.layers, readWindow(config));
  const rotary = rotaryOf(config, settings.headSize, settings.positions);
  return [
    { ...settings, rotary, window, attentionBias: false, feedForwardBias: false },
    { ...llamaKeys, block },
  ];
});
