// What transformers' masks and caches read in any decoder's config.json.
import type { Config, SettingRules } from '../../io/json.js';
import { describeValue } from '../../support/describe.js';

/** As far as float32 counts. */
export const maxPositions = 2 ** 24;

const rules: SettingRules = {
  applied: ['sliding_window', 'attention_chunk_size', 'layer_types'],
  inert: [],
  refused: { is_causal: [true], kv_sharing_modes: [], num_kv_shared_layers: [0] },
};

const layerTypes: readonly unknown[] = ['full_attention', 'sliding_attention', 'chunked_attention'];

/**
 * For an architecture that has no local attention of its own. Within its first window or chunk, local attention is
 * the plain kind, so the model's length ends there.
 */
export function usableLength(config: Config, positions: number): number {
  config.checkSettings(rules);
  const types = [config.get('layer_types') ?? []].flat();
  const other = types.find((type) => !layerTypes.includes(type));
  if (other !== undefined) throw config.error(`layer_types ${describeValue(other)} is not supported`);
  const windows = ['sliding_window', 'attention_chunk_size'].filter((key) => config.number(key, 0) > 0);
  return Math.min(positions, ...windows.map((key) => config.count(key)));
}
