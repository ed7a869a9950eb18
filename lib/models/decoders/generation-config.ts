// transformers' GenerationConfig: what generation_config.json says of how a model decodes.
import { Config } from '../../io/json.js';
import type { SettingRules } from '../../io/json.js';
import type { ModelFiles } from '../../io/model-files.js';
import { earlyStoppings, maxBeams } from './beam-search.js';
import type { BeamSettings } from './beam-search.js';
import type { LogitSettings, SequenceBias } from './logit-rules.js';
import type { Sampling } from './sampling.js';

export interface GenerationConfig extends Sampling, LogitSettings, BeamSettings {
  readonly vocabularySize: number;
  readonly doSample: boolean;
  readonly maxTokens: number | undefined;
  /** With the prompt. It counts only where there is no `maxTokens`. */
  readonly maxLength: number | undefined;
  readonly stopStrings: readonly string[];
  /** Whether the file asks that beams be searched in groups, for which there is no code. */
  readonly groupsBeams: boolean;
}

export const maxStops = 64;
export const maxStopLength = 1024;

export function isStop(text: unknown): text is string {
  return typeof text === 'string' && text !== '' && text.length <= maxStopLength && !/\p{Cs}/u.test(text);
}

export const settingRules: SettingRules = {
  applied: [
    'do_sample',
    'temperature',
    'top_k',
    'top_p',
    'min_p',
    'epsilon_cutoff',
    'eta_cutoff',
    'max_new_tokens',
    'max_length',
    'min_new_tokens',
    'min_length',
    'stop_strings',
    'bos_token_id',
    'eos_token_id',
    'repetition_penalty',
    'no_repeat_ngram_size',
    'sequence_bias',
    'bad_words_ids',
    'suppress_tokens',
    'begin_suppress_tokens',
    'forced_bos_token_id',
    'forced_eos_token_id',
    'decoder_start_token_id',
    'num_beams',
    'num_beam_groups',
    'early_stopping',
    'length_penalty',
    'renormalize_logits',
  ],
  inert: [
    // For several rows, or groups of beams.
    'diversity_penalty',
    'low_memory',
    'pad_token_id',
    // Ways to get the same tokens sooner.
    'use_cache',
    'cache_config',
    'max_cache_len',
    'compile_config',
    'disable_compile',
    'prefill_chunk_size',
    'continuous_batching_config',
    'prompt_lookup_num_tokens',
    'max_matching_ngram_size',
    'num_assistant_tokens',
    'num_assistant_tokens_schedule',
    'assistant_confidence_threshold',
    'assistant_early_exit',
    'assistant_lookbehind',
    'target_lookbehind',
    // What else Python returns.
    'output_attentions',
    'output_hidden_states',
    'output_scores',
    'output_logits',
    'return_dict_in_generate',
  ],
  refused: {
    num_return_sequences: [1],
    penalty_alpha: [0],
    dola_layers: [],
    constraints: [],
    force_words_ids: [],
    guidance_scale: [1],
    typical_p: [1],
    top_h: [],
    encoder_repetition_penalty: [1],
    encoder_no_repeat_ngram_size: [0],
    exponential_decay_length_penalty: [],
    remove_invalid_values: [false],
    force_bos_token_to_be_generated: [false],
    token_healing: [false],
    watermarking_config: [],
    max_time: [],
    is_assistant: [false],
    assistant_ensemble_weight: [],
    speculation_type: [],
    use_mtp: [false],
    // All but the quantised one.
    cache_implementation: [
      'dynamic',
      'static',
      'offloaded',
      'offloaded_static',
      'sliding_window',
      'hybrid',
      'hybrid_chunked',
      'offloaded_hybrid',
      'offloaded_hybrid_chunked',
      'paged',
    ],
  },
};

/** Older files spell out this default of transformers, which tracefuse replaces with a longer one. */
const defaultMaxLength = 20;

function isIdList(value: unknown, limit: number): value is number[] {
  return (
    Array.isArray(value) && value.every((id) => Number.isInteger(id) && id < limit && (id >= 0 || limit === Infinity))
  );
}

/** One id or several. With no `vocabularySize`, one that no token has is harmless. */
export function readIds(config: Config, key: string, vocabularySize = Infinity): number[] {
  const ids = [config.get(key) ?? []].flat();
  if (isIdList(ids, vocabularySize)) return ids;
  throw config.error(`${key} must be a token's id, or a list of them`);
}

function readBiases(config: Config, vocabularySize: number, endTokens: readonly number[]): SequenceBias[] {
  const read = (key: string, form: string, toPair: (entry: unknown) => unknown): SequenceBias[] => {
    const biases = [config.get(key) ?? []].flat().map((entry) => {
      const [ids, bias]: unknown[] = [toPair(entry)].flat();
      if (isIdList(ids, vocabularySize) && ids.length > 0 && typeof bias === 'number') return { ids, bias };
      throw config.error(`${key} must be a list of ${form}, with ids below ${vocabularySize}`);
    });
    // Of a sequence that is listed twice, the last counts.
    return [...new Map(biases.map((entry) => [entry.ids.join(), entry])).values()];
  };
  const badWords = read('bad_words_ids', 'lists of ids', (ids) => [ids, -Infinity]);
  return [
    ...read('sequence_bias', '[ids, bias]', (pair) => pair),
    ...badWords.filter(({ ids }) => ids.length > 1 || !endTokens.includes(ids[0])),
  ];
}

/** Older models keep these settings in config.json, which transformers reads only if it has to. */
export async function findGenerationConfig(files: ModelFiles, config: Config): Promise<Config> {
  const path = await files.find('generation_config.json');
  return path === undefined ? config : await Config.read(path);
}

/** The first token of a decoder that has an encoder. */
export function readDecoderStart(config: Config, vocabularySize: number): number {
  const ids = readIds(
    config,
    config.has('decoder_start_token_id') ? 'decoder_start_token_id' : 'bos_token_id',
    vocabularySize,
  );
  if (ids.length === 1) return ids[0];
  throw config.error("decoder_start_token_id must be a token's id");
}

/** The defaults are those of transformers. */
export function readGenerationConfig(config: Config, vocabularySize: number): GenerationConfig {
  config.checkSettings(settingRules);
  const within = (key: string, byDefault: number, kind: string, fits: (value: number) => boolean): number => {
    const value = config.number(key, byDefault);
    if (fits(value)) return value;
    throw config.error(`${key} must be ${kind}, not ${value}`);
  };
  const share = (key: string, byDefault: number): number =>
    within(key, byDefault, 'from 0 to 1', (value) => value >= 0 && value <= 1);
  // transformers takes 0 or less for none.
  const countOrZero = (key: string): number => (config.number(key, 0) > 0 ? config.count(key) : 0);

  const stopStrings = [config.get('stop_strings') ?? []].flat();
  if (stopStrings.length > maxStops || !stopStrings.every(isStop)) {
    throw config.error(`stop_strings must be up to ${maxStops} strings of 1 to ${maxStopLength} characters`);
  }
  const endTokens = readIds(config, 'eos_token_id');
  const maxLength = config.count('max_length', defaultMaxLength, Infinity);
  const numBeams = config.count('num_beams', 1, maxBeams);
  if (numBeams > 1) config.checkSettings({ applied: [], inert: [], refused: { num_beam_groups: [1] } });
  if (numBeams > 1 && config.flag('do_sample', false))
    throw config.error(`num_beams ${numBeams} is not supported with do_sample`);
  return {
    vocabularySize,
    numBeams,
    groupsBeams: config.number('num_beam_groups', 1) > 1,
    lengthPenalty: within('length_penalty', 1, 'finite', Number.isFinite),
    earlyStopping: config.oneOf('early_stopping', earlyStoppings, false),
    renormalizes: config.flag('renormalize_logits', false),
    doSample: config.flag('do_sample', false),
    temperature: config.nonNegative('temperature', 1),
    // transformers does not save its default of 50, so a model that samples and names no other asks for that.
    topK: config.has('top_k') ? countOrZero('top_k') || Infinity : config.flag('do_sample', false) ? 50 : Infinity,
    topP: share('top_p', 1) || Number.MIN_VALUE,
    minP: share('min_p', 0),
    // A cutoff of 1 is none.
    epsilonCutoff: share('epsilon_cutoff', 0) % 1,
    etaCutoff: share('eta_cutoff', 0) % 1,
    maxTokens: config.has('max_new_tokens') ? config.count('max_new_tokens') : undefined,
    maxLength: maxLength === defaultMaxLength ? undefined : maxLength,
    minTokens: config.has('min_new_tokens') ? countOrZero('min_new_tokens') : undefined,
    minLength: countOrZero('min_length'),
    stopStrings,
    endTokens,
    repetitionPenalty: within('repetition_penalty', 1, 'positive', (value) => value > 0 && value < Infinity),
    presencePenalty: 0,
    frequencyPenalty: 0,
    noRepeatNgramSize: countOrZero('no_repeat_ngram_size'),
    biases: readBiases(config, vocabularySize, endTokens),
    suppressTokens: readIds(config, 'suppress_tokens'),
    beginSuppressTokens: readIds(config, 'begin_suppress_tokens'),
    forcedStart: readIds(config, 'forced_bos_token_id', vocabularySize),
    forcedEnd: readIds(config, 'forced_eos_token_id', vocabularySize),
  };
}
