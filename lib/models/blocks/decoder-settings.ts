// What transformers' masks and caches read in any decoder's config.json.
import type { Config, SettingRules } from '../../io/json.js';
import { describeValue } from '../../support/describe.js';

/** As far as float32 counts. */
export const maxPositions = 2 ** 24;

const rules: SettingRules = {
  applied: ['sliding_window', 'attention_chunk_size', 'layer_types'],
  inert: [],
  refused: { is_causal: [true], attention_chunk_size: [], kv_sharing_modes: [], num_kv_shared_layers: [0] },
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

/**
 * Each layer's window, for an architecture that has sliding ones. `slides` says which layers do where there are no
 * `layer_types`. With no `slides`, all layers have the same.
 */
export function readWindows(
  config: Config,
  layers: number,
  window: number | undefined,
  slides?: (layer: number) => boolean,
): (number | undefined)[] {
  config.checkSettings({ ...rules, applied: ['sliding_window', 'layer_types'] });
  const [full, sliding] = layerTypes;
  const usual = Array.from({ length: layers }, (_, at) => ((slides?.(at) ?? window !== undefined) ? sliding : full));
  const known = slides === undefined ? [usual[0]] : [full, sliding];
  const types = config.get('layer_types') ?? usual;
  if (!Array.isArray(types) || types.length !== layers || !types.every((type) => known.includes(type)))
    throw config.error(`layer_types must be ${known.join(' or ')} for each of the ${layers} layers`);
  if (window === undefined && types.includes(sliding)) throw config.error('sliding layers need a sliding_window');
  return types.map((type) => (type === sliding ? window : undefined));
}

/** Its `sliding_window`, where null means none. */
export function readWindow(config: Config): number | undefined {
  return config.has('sliding_window') ? config.count('sliding_window') : undefined;
}
