// The frequencies of rotary position embeddings, as a config.json describes them.
import { isJsonObject } from '../../io/json.js';
import type { Config } from '../../io/json.js';
import { checkArity } from '../../tensor/arguments.js';
import type { RotaryConfig } from './rotary.js';

function positive(config: Config, key: string, byDefault?: number): number {
  const value = config.number(key, byDefault);
  if (value > 0 && value < Infinity) return value;
  throw config.error(`${key} must be positive, not ${value}`);
}

/** Each stretches the waves, for a longer context than the model was first trained on. */
const scalings: Readonly<Record<string, (frequency: number, rope: Config, trainedLength: number) => number>> = {
  default: (frequency) => frequency,
  linear: (frequency, rope) => frequency / positive(rope, 'factor'),
  // Short waves stay, long ones are stretched in full, and those between are blended.
  llama3(frequency, rope, trainedLength) {
    const [low, high] = [positive(rope, 'low_freq_factor'), positive(rope, 'high_freq_factor')];
    const turnsInContext = (trainedLength * frequency) / (2 * Math.PI);
    const kept = turnsInContext <= low ? 0 : Math.min((turnsInContext - low) / Math.max(high - low, 0), 1);
    return frequency * (kept + (1 - kept) / positive(rope, 'factor'));
  },
};

/** Reads `rope_parameters`, or the older `rope_theta` and `rope_scaling`. `positions` is the model's length. */
export function readRotary(config: Config, headSize: number, positions: number): RotaryConfig {
  checkArity('readRotary', arguments, 3);
  if (headSize % 2 !== 0) throw config.error(`heads of ${headSize} features cannot be rotated in pairs`);
  const older = config.object('rope_scaling');
  const rope = Object.keys(older.fields).length > 0 ? older : config.object('rope_parameters');
  for (const source of [config, rope]) source.oneOf('partial_rotary_factor', [1], 1);
  const nested = Object.keys(rope.fields).find((key) => isJsonObject(rope.get(key)));
  if (nested !== undefined) throw rope.error(`${nested} is not supported: all layers must share their settings`);
  const typeKey = rope.has('type') && !rope.has('rope_type') ? 'type' : 'rope_type';
  const scale = scalings[rope.oneOf(typeKey, Object.keys(scalings), 'default')];
  const theta = positive(rope, 'rope_theta', positive(config, 'rope_theta', 10000));
  const lengthKey = 'original_max_position_embeddings';
  const trainedLength = config.count(lengthKey, rope.count(lengthKey, positions));
  const frequencies = Array.from({ length: headSize / 2 }, (_, pair) =>
    scale(theta ** ((-2 * pair) / headSize), rope, trainedLength),
  );
  return { frequencies };
}
