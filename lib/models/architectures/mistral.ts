// Mistral: Llama with a sliding window. Ministral has it in some layers only.
import { readWindow, readWindows } from '../blocks/decoder-settings.js';
import { llamaRelative } from './llama-family.js';
import { llamaKeys, readLlama, withRotary } from './llama.js';

const defaults = {
  intermediate_size: 14336,
  num_key_value_heads: 8,
  max_position_embeddings: 131072,
  sliding_window: 4096,
};

export const mistral = llamaRelative((file) => {
  const config = file.withDefaults(defaults);
  const settings = withRotary(config, readLlama(config));
  const window = readWindow(config);
  const windows = readWindows(config, settings.layers, window, () => window !== undefined);
  return [
    { ...settings, attentionBias: false, feedForwardBias: false, perLayer: (layer) => ({ window: windows[layer] }) },
    llamaKeys,
  ];
});
