import { types } from 'node:util';
import type { Audio } from '../../io/audio/audio.js';
import { tooLong } from '../../io/audio/audio.js';
import { describeValue } from '../../support/describe.js';
import { checkChoice, checkFlag, checkInteger, checkOptions } from '../../tensor/arguments.js';
import { checkBeams } from '../decoders/options.js';
import { sampleRates } from './feature-config.js';
import { findLanguage } from './languages.js';
import { speechTasks } from './speech-config.js';
import type { SpeechConfig, SpeechTask } from './speech-config.js';

/** The model's generation_config.json comes before the defaults that are given here. */
export interface TranscribeOptions {
  /** The language that is spoken, as a code such as `'fr'` or an English name. By default it is found from the first window. */
  language?: string;
  /** `'translate'` writes English, whatever is spoken. The default is `'transcribe'`. */
  task?: 'transcribe' | 'translate';
  /** Gives the result `segments`. The default is false. */
  timestamps?: boolean;
  /** How many of the likeliest texts are followed at once, up to 64. 1 is the fastest. The default is 5. */
  numBeams?: number;
  signal?: AbortSignal;
}

export const maxSeconds = 24 * 3600;

export function checkAudio(op: string, audio: Audio): Audio {
  const { samples, sampleRate } = Object(audio) as Partial<Audio>;
  if (samples === undefined) {
    throw new TypeError(
      `${op}: expected { samples, sampleRate }, which decodeAudio makes of a file, not ${describeValue(audio)}`,
    );
  }
  if (!types.isFloat32Array(samples))
    throw new TypeError(`${op}: samples must be a Float32Array from -1 to 1, not ${describeValue(samples)}`);
  const rate = checkInteger(op, 'sampleRate', sampleRate as number);
  if (rate < sampleRates.least || rate > sampleRates.most)
    throw new RangeError(`${op}: sampleRate must be from ${sampleRates.least} to ${sampleRates.most}, not ${rate}`);
  if (samples.length === 0) throw new RangeError(`${op}: the sound has no samples`);
  if (samples.length > maxSeconds * rate) throw tooLong(op, maxSeconds);
  return { samples, sampleRate: rate };
}

function checkLanguage(op: string, language: unknown, { languages }: SpeechConfig): string | undefined {
  if (typeof language !== 'string')
    throw new TypeError(`${op}: language must be a string, not ${describeValue(language)}`);
  const codes = languages.size === 0 ? ['en'] : [...languages.keys()];
  const code = findLanguage(language, codes);
  if (code !== undefined) return languages.size === 0 ? undefined : code;
  throw new RangeError(`${op}: the model has no language ${describeValue(language)}, only ${codes.sort().join(', ')}`);
}

function checkTask(op: string, task: SpeechTask, { tasks }: SpeechConfig): SpeechTask | undefined {
  if (tasks.has(checkChoice(op, 'task', task, speechTasks))) return task;
  if (task === 'transcribe') return undefined;
  throw new RangeError(`${op}: the model cannot translate`);
}

/** The model's settings, with the call's in their place. */
export function checkTranscribeOptions(
  op: string,
  options: TranscribeOptions | undefined,
  config: SpeechConfig,
): SpeechConfig & Pick<TranscribeOptions, 'signal'> {
  const given = checkOptions(op, options, ['language', 'task', 'timestamps', 'numBeams', 'signal']);
  const { language, task, timestamps = config.givesTimestamps, numBeams = config.numBeams, signal } = given;
  return {
    ...config,
    language: language === undefined ? config.language : checkLanguage(op, language, config),
    task: task === undefined ? config.task : checkTask(op, task, config),
    givesTimestamps: checkFlag(op, 'timestamps', timestamps),
    numBeams: checkBeams(op, numBeams, config),
    signal,
  };
}
