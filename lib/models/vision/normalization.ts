import type { Config } from '../../io/json.js';

/** Of each channel, in the images that a model was trained on. */
export interface Statistics {
  readonly means: readonly number[];
  readonly deviations: readonly number[];
}

/** For each channel, a byte becomes `byte * scale + shift`. */
export interface Normalization {
  readonly scales: readonly number[];
  readonly shifts: readonly number[];
}

export const imageNet: Statistics = { means: [0.485, 0.456, 0.406], deviations: [0.229, 0.224, 0.225] };

export function readPerChannel(config: Config, key: string, byDefault: readonly number[]): number[] {
  const given = config.get(key) ?? byDefault;
  const values: unknown[] = Array.isArray(given) ? given : [given, given, given];
  if (values.length === 3 && values.every((value): value is number => Number.isFinite(value))) return values;
  throw config.error(`${key} must be a number, or a list of 3`);
}

/** The statistics are those of bytes that have been multiplied by `factor`. */
export function normalization(config: Config, factor: number, { means, deviations }: Statistics): Normalization {
  if (deviations.includes(0)) throw config.error('a standard deviation must not be 0');
  return {
    scales: deviations.map((deviation) => factor / deviation),
    shifts: deviations.map((deviation, channel) => -means[channel] / deviation),
  };
}
