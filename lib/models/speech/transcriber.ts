import type { Audio } from '../../io/audio/audio.js';
import type { Tokenizer } from '../../io/tokenizer/tokenizer.js';
import type { AudioEncoder, EncoderDecoder } from '../blocks/encoder-decoder.js';
import type { GeneratorStats } from '../decoders/generator.js';
import type { Scheduler } from '../decoders/scheduler.js';
import { ServedModel } from '../served-model.js';
import { StepRunner } from '../step-runner.js';
import type { LogMel } from './log-mel.js';
import { checkAudio, checkTranscribeOptions } from './options.js';
import type { TranscribeOptions } from './options.js';
import { Resampled } from './resample.js';
import type { SpeechConfig } from './speech-config.js';
import { Transcription } from './transcription.js';

export type { TranscribeOptions };

/** A stretch of speech, such as a sentence. */
export interface Segment {
  text: string;
  /** In seconds from the start of the sound. */
  start: number;
  end: number;
}

export interface Transcript {
  /** As the model wrote it, which is usually with a space at the start. */
  text: string;
  /** The code of the language that was given or heard, such as `'en'`. */
  language: string;
  /** If the call asked for `timestamps`. Their texts make up `text`. */
  segments?: Segment[];
}

/** @internal */
export interface TranscriberSettings {
  readonly tokenizer: Tokenizer;
  readonly logMel: LogMel;
  readonly defaults: SpeechConfig;
  readonly scheduler: Scheduler;
  readonly maxQueue: number;
}

const op = 'transcribe';

/** Writes down speech. Concurrent calls share their steps. Get one from `loadTranscriber`. */
export class Transcriber extends ServedModel<EncoderDecoder<AudioEncoder>> {
  readonly #settings: TranscriberSettings;
  readonly #runner: StepRunner;

  /** @internal */
  constructor(module: EncoderDecoder<AudioEncoder>, settings: TranscriberSettings) {
    const runner = new StepRunner({ op, name: 'transcriber' }, settings.scheduler.stepper, settings.maxQueue);
    super(module, runner);
    this.#settings = settings;
    this.#runner = runner;
  }

  /** What is said in a sound of up to 24 hours. The samples are not copied, so leave them as they are until it settles. */
  transcribe(audio: Audio, options: TranscribeOptions & { timestamps: true }): Promise<Required<Transcript>>;
  /** What is said in a sound of up to 24 hours. The samples are not copied, so leave them as they are until it settles. */
  transcribe(audio: Audio, options?: TranscribeOptions): Promise<Transcript>;
  async transcribe(audio: Audio, options?: TranscribeOptions): Promise<Transcript> {
    const checked = checkAudio(op, audio);
    const settings = checkTranscribeOptions(op, options, this.#settings.defaults);
    return await this.#runner.run(op, settings.signal, (signal) => this.#transcribe(checked, settings, signal));
  }

  /** The totals of the compiled functions, and the state of the queue and of the cache. */
  override stats(): GeneratorStats {
    return { ...super.stats(), ...this.#settings.scheduler.stats() };
  }

  /** Lets go of the weights and the cache now. Never required. Calls that have not finished then fail. */
  override dispose(): void {
    super.dispose();
    this.#settings.scheduler.dispose();
  }

  async #transcribe(audio: Audio, settings: SpeechConfig, signal: AbortSignal): Promise<Transcript> {
    const { logMel, scheduler, tokenizer } = this.#settings;
    const { sampleRate, hopLength } = logMel.config;
    const sound = new Resampled(audio.samples, audio.sampleRate, sampleRate);
    const spectrogram = await logMel.of(op, sound, signal);
    const transcription = new Transcription(op, this.module, scheduler, settings, signal);
    const { language, stretches } = await transcription.run(spectrogram, sound.length / hopLength);
    const secondsAt = (frame: number): number => Math.round((100 * frame * hopLength) / sampleRate) / 100;
    const segments = stretches
      .map(({ tokens, start, end }) => ({
        text: tokenizer.textOf(tokens),
        start: secondsAt(start),
        end: secondsAt(end),
      }))
      .filter(({ text }) => text !== '');
    const text = segments.map((segment) => segment.text).join('');
    return settings.givesTimestamps ? { text, language, segments } : { text, language };
  }
}
