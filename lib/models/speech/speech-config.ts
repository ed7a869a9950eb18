// What Whisper's generation_config.json has beside the usual keys: the control tokens that say what to write.
import { Config } from '../../io/json.js';
import type { SettingRules } from '../../io/json.js';
import { describeValue } from '../../support/describe.js';
import { readDecoderStart, readGenerationConfig, readIds } from '../decoders/generation-config.js';
import type { GenerationConfig } from '../decoders/generation-config.js';
import { codeOfToken, findLanguage } from './languages.js';
import type { TimestampSettings } from './timestamps.js';

export const speechTasks = ['transcribe', 'translate'] as const;

export type SpeechTask = (typeof speechTasks)[number];

export interface SpeechConfig extends GenerationConfig {
  readonly startToken: number;
  /** The tokens of the languages, by their codes. A model for English alone has none. */
  readonly languages: ReadonlyMap<string, number>;
  readonly tasks: ReadonlyMap<string, number>;
  /** What follows the start token unless a language or a task is given. `undefined` stands for the language that is heard. */
  readonly forced: readonly (number | undefined)[];
  readonly language: string | undefined;
  readonly task: SpeechTask | undefined;
  /** Absent if the files do not say which tokens those are. */
  readonly timestamps: TimestampSettings | undefined;
  readonly givesTimestamps: boolean;
}

const rules: SettingRules = {
  applied: [
    ['lang_to_id', 'task_to_id', 'is_multilingual', 'language', 'task', 'forced_decoder_ids'],
    ['no_timestamps_token_id', 'return_timestamps', 'max_initial_timestamp_index'],
  ].flat(),
  // For the times of single words, for prompts, and for trying again at a temperature that only a call can give.
  inert: ['alignment_heads', 'prev_sot_token_id', 'compression_ratio_threshold', 'logprob_threshold'],
  refused: {
    condition_on_prev_tokens: [false],
    no_speech_threshold: [],
    force_unique_generate_call: [false],
    _detect_timestamp_from_logprob: [true],
    stop_strings: [[]],
  },
};

/** Those of transformers' pipeline. */
const [usualBeams, usualTokens] = [5, 256];

function readId(config: Config, key: string, vocabularySize: number): number {
  const ids = readIds(config, key, vocabularySize);
  if (ids.length === 1) return ids[0];
  throw config.error(`${key} must be a token's id`);
}

function readTable(config: Config, key: string, vocabularySize: number): Map<string, number> {
  const table = config.object(key);
  return new Map(Object.keys(table.fields).map((name) => [codeOfToken(name), readId(table, name, vocabularySize)]));
}

function readForced(config: Config, vocabularySize: number): (number | undefined)[] {
  return [config.get('forced_decoder_ids') ?? []].flat().map((pair, at) => {
    const [position, id]: unknown[] = [pair].flat();
    if (position === at + 1) return readIds(new Config(config.source, { id }), 'id', vocabularySize).at(0);
    throw config.error('forced_decoder_ids must be pairs of a position and an id, for each position from 1 on');
  });
}

/** `model` is config.json. */
export function readSpeechConfig(file: Config, model: Config, vocabularySize: number): SpeechConfig {
  file.checkSettings(rules);
  // Whisper draws at random only if a call asks for that.
  const fields = { ...file.fields, do_sample: false, num_beams: file.get('num_beams') ?? usualBeams };
  const usual = readGenerationConfig(new Config(file.source, fields), vocabularySize);
  const isMultilingual = file.flag('is_multilingual', true);
  const [languages, tasks] = ['lang_to_id', 'task_to_id'].map((key) =>
    isMultilingual ? readTable(file, key, vocabularySize) : new Map<string, number>(),
  );
  const language = file.has('language') ? findLanguage(file.string('language'), [...languages.keys()]) : undefined;
  if (file.has('language') && language === undefined)
    throw file.error(`language ${describeValue(file.get('language'))} is not in lang_to_id`);
  const task = file.has('task') ? file.oneOf('task', speechTasks) : undefined;
  if (task !== undefined && !tasks.has(task)) throw file.error(`task "${task}" is not in task_to_id`);
  const givesTimestamps = file.flag('return_timestamps', false);
  const timestamps =
    givesTimestamps || file.has('no_timestamps_token_id')
      ? {
          noTimestamps: readId(file, 'no_timestamps_token_id', vocabularySize),
          endToken: readId(file, 'eos_token_id', vocabularySize),
          latestFirst: file.has('max_initial_timestamp_index')
            ? file.nonNegative('max_initial_timestamp_index')
            : Infinity,
        }
      : undefined;
  return {
    ...usual,
    maxTokens: usual.maxTokens ?? (usual.maxLength === undefined ? usualTokens : undefined),
    startToken: readDecoderStart(file, vocabularySize),
    languages,
    tasks,
    forced: readForced(file.has('forced_decoder_ids') ? file : model, vocabularySize),
    language,
    task,
    timestamps,
    givesTimestamps,
  };
}
