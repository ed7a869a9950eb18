import { randomInt } from 'node:crypto';
import type { Config } from '../../io/json.js';
import { checkSignal } from '../../io/signal.js';
import { checkLimit } from '../../serving/scheduler.js';
import { describeValue } from '../../support/describe.js';
import { checkInteger, checkNumber, checkOptions } from '../../tensor/arguments.js';

/** The defaults of `temperature`, `topK` and `topP` are those of the model's generation_config.json, if it has any. */
export interface GenerateOptions {
  /** The most tokens to add. The default is 256, and `Infinity` goes on to the model's length. */
  maxTokens?: number;
  /** Divides the logits. 0 always takes the likeliest token. The default is 1. */
  temperature?: number;
  /** Draws from only so many of the likeliest tokens. By default, from all. */
  topK?: number;
  /** Of those, draws from the fewest that have this share of the probability. The default is 1. */
  topP?: number;
  /** The text ends before the first of these. */
  stop?: string | readonly string[];
  /** The same seed gives the same text. By default it is random. */
  seed?: number;
  signal?: AbortSignal;
}

export interface SamplingDefaults {
  readonly temperature: number;
  readonly topK: number;
  readonly topP: number;
}

export interface Settings extends SamplingDefaults {
  readonly maxTokens: number;
  readonly stops: readonly string[];
  readonly seed: number;
  readonly signal: AbortSignal | undefined;
}

const maxStops = 64;
const maxStopLength = 1024;

/** Draws from the probabilities as they are. */
export const plainSampling: SamplingDefaults = { temperature: 1, topK: Infinity, topP: 1 };

export function readSamplingDefaults(config: Config): SamplingDefaults {
  return {
    temperature: config.number('temperature', plainSampling.temperature),
    // transformers writes 0 for no limit.
    topK: config.number('top_k', 0) > 0 ? config.count('top_k') : plainSampling.topK,
    topP: config.number('top_p', plainSampling.topP),
  };
}

function checkStops(op: string, stop: string | readonly string[]): string[] {
  const stops: readonly unknown[] = Array.isArray(stop) ? stop : [stop];
  if (stops.length > maxStops) throw new RangeError(`${op}: ${stops.length} stops are over the limit of ${maxStops}`);
  return Array.from(stops, (text) => {
    if (typeof text !== 'string') throw new TypeError(`${op}: a stop must be a string, not ${describeValue(text)}`);
    if (text === '' || text.length > maxStopLength || /\p{Cs}/u.test(text)) {
      throw new RangeError(`${op}: a stop must be 1 to ${maxStopLength} whole characters, not ${describeValue(text)}`);
    }
    return text;
  });
}

export function checkSettings(op: string, options: GenerateOptions | undefined, defaults: SamplingDefaults): Settings {
  const {
    maxTokens = 256,
    temperature = defaults.temperature,
    topK = defaults.topK,
    topP = defaults.topP,
    stop = [],
    seed = randomInt(2 ** 47),
    signal,
  } = checkOptions(op, options, ['maxTokens', 'temperature', 'topK', 'topP', 'stop', 'seed', 'signal']);
  if (!(checkNumber(op, 'temperature', temperature) >= 0 && temperature < Infinity)) {
    throw new RangeError(`${op}: temperature must be finite and 0 or more, not ${temperature}`);
  }
  if (!(checkNumber(op, 'topP', topP) > 0 && topP <= 1)) {
    throw new RangeError(`${op}: topP must be above 0 and at most 1, not ${topP}`);
  }
  checkSignal(op, signal);
  return {
    maxTokens: checkLimit(op, 'maxTokens', maxTokens),
    temperature,
    topK: checkLimit(op, 'topK', topK),
    topP,
    stops: checkStops(op, stop),
    seed: checkInteger(op, 'seed', seed),
    signal,
  };
}
