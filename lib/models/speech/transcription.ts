// One sound's way through the model, a window at a time, as transformers' pipeline takes it.
import { randomUUID } from 'node:crypto';
import { BeamSearch } from '../decoders/beam-search.js';
import { logitRules } from '../decoders/logit-rules.js';
import { greedy } from '../decoders/sampling.js';
import type { Scheduler } from '../decoders/scheduler.js';
import type { Request } from '../decoders/sequence.js';
import type { AudioEncoder, EncoderDecoder } from '../blocks/encoder-decoder.js';
import type { Spectrogram } from './log-mel.js';
import type { SpeechConfig } from './speech-config.js';
import { splitWindow, timestampRule } from './timestamps.js';
import type { AudioWindow } from './window-reader.js';

/** A stretch of speech, whose times are frames of the spectrogram. */
export interface TimedTokens {
  readonly tokens: readonly number[];
  readonly start: number;
  readonly end: number;
}

/** A window has a salt of its own, by which its second request finds what the encoder made for the first. */
type Window = { readonly salt: string; readonly source: AudioWindow };

export class Transcription {
  constructor(
    private readonly op: string,
    private readonly model: EncoderDecoder<AudioEncoder>,
    private readonly scheduler: Scheduler,
    private readonly settings: SpeechConfig,
    private readonly signal: AbortSignal,
  ) {}

  /** `lastFrame` is where the sound ends, which for a short one is before its spectrogram does. */
  async run(spectrogram: Spectrogram, lastFrame: number): Promise<{ language: string; stretches: TimedTokens[] }> {
    const { frames, positions } = this.model.encoder;
    const { timestamps, givesTimestamps, languages } = this.settings;
    // Only times can say where a window's last whole sentence ends.
    const isTimed = givesTimestamps || spectrogram.frames > frames;
    if (isTimed && timestamps === undefined) {
      throw new RangeError(
        `${this.op}: timestamps, and sound that is longer than a window, need a no_timestamps_token_id in the model's generation_config.json`,
      );
    }
    const stretches: TimedTokens[] = [];
    let prompt: number[] = [];
    for (let offset = 0, index = 0; offset < spectrogram.frames; index++) {
      const window = { salt: randomUUID(), source: { length: positions, features: spectrogram.windowAt(offset) } };
      if (index === 0) prompt = await this.promptFor(window, isTimed);
      const tokens = await this.write(window, prompt, isTimed, index);
      const { stretches: found, next = positions } = splitWindow(tokens, (timestamps?.noTimestamps ?? Infinity) + 1);
      const frameOf = (position: number): number => offset + (position * frames) / positions;
      for (const { tokens: own, start, end } of found) {
        const open = Math.max(frameOf(start), Math.min(offset + frames, lastFrame));
        stretches.push({ tokens: own, start: frameOf(start), end: end === undefined ? open : frameOf(end) });
      }
      offset = frameOf(next);
    }
    return { language: [...languages].find(([, id]) => prompt.includes(id))?.[0] ?? 'en', stretches };
  }

  private async promptFor(window: Window, isTimed: boolean): Promise<number[]> {
    const { startToken, languages, tasks, language, task, timestamps } = this.settings;
    const given = language === undefined && task === undefined ? [...this.settings.forced] : [];
    if (language !== undefined) given[0] = languages.get(language);
    else if (given[0] === undefined && languages.size > 0) given[0] = await this.detectLanguage(window);
    if (language !== undefined || task !== undefined) given.push(tasks.get(task ?? 'transcribe'));
    const known = given.filter((token) => token !== undefined).filter((token) => token !== timestamps?.noTimestamps);
    return [startToken, ...known, ...(isTimed || timestamps === undefined ? [] : [timestamps.noTimestamps])];
  }

  private async detectLanguage(window: Window): Promise<number> {
    const { startToken, languages, vocabularySize } = this.settings;
    const mask = new Int32Array(Math.ceil(vocabularySize / 32));
    for (const id of languages.values()) mask[id >> 5] |= 1 << id;
    const rules: Request['rules'] = [(edits): void => edits.allowOnly(mask)];
    return (await this.ask({ ...window, prompt: [startToken], count: 1, rules }, []))[0];
  }

  private write(window: Window, prompt: readonly number[], isTimed: boolean, index: number): Promise<number[]> {
    const { settings } = this;
    const { maxTokens, maxLength = Infinity, timestamps, numBeams } = settings;
    // transformers adds the prompt's length to `max_length` for each window, and never takes it off again.
    const count = Math.min(maxTokens ?? maxLength + index * prompt.length, this.model.positions - prompt.length);
    const refine = isTimed && timestamps ? timestampRule(timestamps, prompt.length) : undefined;
    const search = refine !== undefined || numBeams > 1 ? new BeamSearch(settings, count, { refine }) : undefined;
    const rules = logitRules(settings, prompt.length, count);
    return this.ask({ ...window, prompt, count, rules, search, isLast: true }, settings.endTokens);
  }

  /** The tokens before the first end token. */
  private async ask(
    request: Pick<Request, 'salt' | 'source' | 'prompt' | 'count' | 'rules' | 'search' | 'isLast'>,
    endTokens: readonly number[],
  ): Promise<number[]> {
    const tokens: number[] = [];
    const accept = (token: number): boolean => !endTokens.includes(token) && tokens.push(token) > 0;
    const takesDrafts = request.search === undefined;
    await this.scheduler.run({ ...request, op: this.op, sampling: greedy, seed: 0, takesDrafts, accept }, this.signal);
    return tokens;
  }
}
