import type { Tokenizer } from '../../io/tokenizer/tokenizer.js';
import { ServedModel } from '../served-model.js';
import { StepRunner } from '../step-runner.js';
import type { GenerationConfig } from './generation-config.js';
import { interruptible } from './interruptible.js';
import type { LanguageModel } from './language-model.js';
import { logitRules } from './logit-rules.js';
import { checkSettings } from './options.js';
import type { GenerateOptions, Settings } from './options.js';
import type { Prompt, PromptReader } from './prompt.js';
import { largestAt, notFinite, sample, toWeights, uniformDraw } from './sampling.js';
import { Stepper } from './stepper.js';
import type { Prediction } from './stepper.js';
import { completions, Detokenizer, maxTokensPerCharacter, StopFilter } from './text-stream.js';

export interface Generation {
  /** Without the prompt, special tokens and the stop string. */
  text: string;
  /** `stop` for an end-of-sequence token or a stop string, `length` for `maxTokens` or the model's length. */
  finishReason: 'stop' | 'length';
  promptTokens: number;
  /** With those that ended it. */
  outputTokens: number;
}

export interface GeneratorSettings {
  readonly prompts: PromptReader;
  readonly defaults: GenerationConfig;
  readonly maxBatchTokens: number;
  readonly maxQueue: number;
}

const defaultMaxTokens = 256;

/** Below this, a temperature would round to 0 in float32, and it draws the likeliest token anyway. */
const leastTemperature = 1e-30;

/** Continues a text or a chat. Concurrent calls take turns, a step at a time. Get one from `loadGenerator`. */
export class TextGenerator extends ServedModel<LanguageModel> {
  readonly tokenizer: Tokenizer;
  readonly #settings: GeneratorSettings;
  readonly #stepper: Stepper;
  readonly #runner: StepRunner;

  /** @internal */
  constructor(module: LanguageModel, tokenizer: Tokenizer, settings: GeneratorSettings) {
    const stepper = new Stepper(module);
    const runner = new StepRunner({ op: 'generate', name: 'generator' }, stepper, settings.maxQueue);
    super(module, runner);
    this.tokenizer = tokenizer;
    this.#settings = settings;
    this.#stepper = stepper;
    this.#runner = runner;
  }

  /** Whether the model has a chat template, and so takes messages. */
  get takesMessages(): boolean {
    return this.#settings.prompts.takesMessages;
  }

  /** The whole continuation of a text, or the assistant's answer to messages. */
  async generate(prompt: Prompt, options?: GenerateOptions): Promise<Generation> {
    const settings = checkSettings('generate', options, this.#settings.defaults);
    return await this.#call('generate', prompt, settings, new AbortController(), () => {});
  }

  /**
   * The same in pieces of whole characters, from the first `next()` on. Leaving the loop ends the work. It does not
   * wait for a slow reader, who so holds on to text and not to a cache. The iterator returns what `generate` would.
   */
  stream(prompt: Prompt, options?: GenerateOptions): AsyncGenerator<string, Generation, undefined> {
    const controller = new AbortController();
    return interruptible(this.#pieces(prompt, options, controller), () => controller.abort());
  }

  async *#pieces(
    prompt: Prompt,
    options: GenerateOptions | undefined,
    controller: AbortController,
  ): AsyncGenerator<string, Generation, undefined> {
    const settings = checkSettings('stream', options, this.#settings.defaults);
    const pieces: string[] = [];
    let wake = (): void => {};
    let ended = false;
    const end = (): void => {
      ended = true;
      wake();
    };
    const generation = this.#call('stream', prompt, settings, controller, (piece) => {
      pieces.push(piece);
      wake();
    });
    generation.then(end, end);
    try {
      for (;;) {
        settings.signal?.throwIfAborted();
        const piece = pieces.shift();
        if (piece !== undefined) yield piece;
        else if (ended) return await generation;
        else await new Promise<void>((resolve) => (wake = resolve));
      }
    } finally {
      controller.abort();
    }
  }

  #call(
    op: string,
    prompt: Prompt,
    settings: Settings,
    controller: AbortController,
    emit: (piece: string) => void,
  ): Promise<Generation> {
    const work = async (signal: AbortSignal): Promise<Generation> => {
      const tokens = await this.#settings.prompts.read(op, prompt, settings.allowControlTokens, signal);
      return await this.#write(op, tokens, settings, signal, emit);
    };
    return this.#runner.run(op, settings.signal, work, controller);
  }

  async #write(
    op: string,
    prompt: readonly number[],
    settings: Settings,
    signal: AbortSignal,
    emit: (piece: string) => void,
  ): Promise<Generation> {
    const { tokenizer } = this;
    const { stops, stopStrings } = settings;
    const detokenizer = new Detokenizer((ids) => tokenizer.textOf(ids), prompt);
    // As in transformers, the model's stop strings may begin in the prompt, and see special tokens.
    const reach = maxTokensPerCharacter * Math.max(0, ...stopStrings.map(({ length }) => length));
    const openings = reach === 0 ? [] : completions(tokenizer.spell(op, prompt.slice(-reach)), stopStrings);
    const [own, callers] = [new StopFilter(stopStrings, openings), new StopFilter(stops)];
    const isStopped = (): boolean => own.stopped || callers.stopped;
    const result: Generation = { text: '', finishReason: 'length', promptTokens: prompt.length, outputTokens: 0 };
    const add = (piece: string): void => {
      result.text += piece;
      if (piece !== '') emit(piece);
    };
    // Special tokens have no text for the caller's filter to see.
    const endTokens = new Set([...settings.endTokens, ...stops.map((stop) => tokenizer.specialId(stop))]);
    for await (const token of this.#tokens(op, prompt, settings, signal)) {
      result.outputTokens++;
      if (endTokens.has(token)) {
        result.finishReason = 'stop';
        break;
      }
      const piece = detokenizer.push(token);
      const isHidden = reach > 0 && piece === '' && tokenizer.textOf([token]) === '';
      add(callers.push(isHidden ? own.push(tokenizer.spell(op, [token]), false) : own.push(piece)));
      if (isStopped()) break;
    }
    if (!callers.stopped) add(callers.end(own.stopped ? '' : own.end(detokenizer.end())));
    if (isStopped()) result.finishReason = 'stop';
    return result;
  }

  async *#tokens(
    op: string,
    prompt: readonly number[],
    settings: Settings,
    signal: AbortSignal,
  ): AsyncGenerator<number> {
    const stepper = this.#stepper;
    const { maxBatchTokens } = this.#settings;
    const isGreedy = !settings.doSample || settings.temperature < leastTemperature || settings.topK === 1;
    const temperature = isGreedy ? 1 : settings.temperature;
    const count = Math.min(tokensToAdd(op, prompt.length, settings), this.module.positions - prompt.length);
    const rules = logitRules(settings, prompt.length, count);
    signal.throwIfAborted();
    const cache = this.module.createCache();
    const feed = (tokens: readonly number[]): Promise<Prediction> =>
      stepper.predict(stepper.ids(tokens), temperature, cache, signal);

    const history = [...prompt];
    const draw = (weights: Float32Array): number =>
      sample(weights, settings, uniformDraw(settings.seed, history.length - prompt.length));
    const choose = async (prediction: Prediction): Promise<number> => {
      if (rules.length === 0) return draw(await prediction.weights.data('float32'));
      const logits = await prediction.logits.data('float32');
      for (const rule of rules) rule(logits, history);
      const likeliest = largestAt(logits);
      if (likeliest === undefined || logits[likeliest] === Infinity) throw notFinite(op);
      if (logits[likeliest] === -Infinity) throw new RangeError(`${op}: the settings rule out every token`);
      return isGreedy ? likeliest : draw(toWeights(logits, logits[likeliest], temperature));
    };

    // Each part waits for the one before, so another stream is never behind more than one.
    let prediction = await feed(prompt.slice(0, maxBatchTokens));
    while (cache.length < prompt.length) {
      await prediction.token;
      prediction = await feed(prompt.slice(cache.length, cache.length + maxBatchTokens));
    }
    for (let index = 0; index < count; index++) {
      const isLast = index === count - 1;
      if (isGreedy && rules.length === 0) {
        // The next step is queued before this one's token is known.
        const { likeliest, token } = prediction;
        if (!isLast) prediction = await stepper.predict(likeliest, temperature, cache, signal);
        const id = await token;
        if (id === undefined) throw notFinite(op);
        yield id;
      } else {
        const id = await choose(prediction);
        history.push(id);
        yield id;
        if (!isLast) prediction = await feed([id]);
      }
    }
  }
}

function tokensToAdd(op: string, promptLength: number, { maxTokens, maxLength }: Settings): number {
  if (maxTokens !== undefined || maxLength === undefined) return maxTokens ?? defaultMaxTokens;
  if (promptLength < maxLength) return maxLength - promptLength;
  throw new RangeError(
    `${op}: the prompt leaves no room in the model's max_length of ${maxLength} tokens: give maxTokens`,
  );
}
