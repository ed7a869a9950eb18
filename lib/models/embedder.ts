import type { Tokenizer } from '../io/tokenizer/tokenizer.js';
import { describeValue } from '../support/describe.js';
import { checkFlag, checkOptions } from '../tensor/arguments.js';
import { checkFinite } from './runner.js';
import type { RunnerSettings } from './runner.js';
import type { SentenceEncoder } from './sentence-encoder.js';
import { ServedModel } from './served-model.js';
import { checkTexts } from './token-inputs.js';
import type { TokenForward } from './token-forward.js';
import { TokenRunner } from './token-runner.js';

export interface EmbedOptions {
  /** Goes before each text, such as the `query: ` that some models need. */
  prefix?: string;
  /** With false, a text that is longer than the tokenizer's `maxLength` fails the call with a `TextTooLongError`. */
  truncate?: boolean;
  signal?: AbortSignal;
}

export interface Embeddings {
  vectors: Float32Array[];
  /** In all texts together, after truncation, with the prefix and the special tokens. */
  tokens: number;
}

interface EmbedderSettings extends RunnerSettings {
  readonly prefix: string;
  readonly truncate: boolean;
}

/** Turns texts into vectors. Concurrent calls share batches. Get one from `loadEmbedder`. */
export class Embedder extends ServedModel<SentenceEncoder> {
  readonly tokenizer: Tokenizer;
  readonly #prefix: string;
  readonly #truncate: boolean;
  readonly #runner: TokenRunner;

  /** @internal */
  constructor(module: SentenceEncoder, tokenizer: Tokenizer, forward: TokenForward, settings: EmbedderSettings) {
    const runner = new TokenRunner({ op: 'embed', name: 'embedder', tokenizer, forward }, settings);
    super(module, runner);
    this.tokenizer = tokenizer;
    this.#prefix = settings.prefix;
    this.#truncate = settings.truncate;
    this.#runner = runner;
  }

  /** A vector for each text, truncated, pooled and normalised as the model's files say. */
  async embed(texts: readonly string[], options?: EmbedOptions): Promise<Float32Array[]> {
    return (await this.embedWithUsage(texts, options)).vectors;
  }

  /** Like `embed`, with the number of tokens that the model read. */
  async embedWithUsage(texts: readonly string[], options?: EmbedOptions): Promise<Embeddings> {
    const checked = checkOptions('embed', options, ['prefix', 'truncate', 'signal']);
    const { prefix = this.#prefix, truncate = this.#truncate, signal } = checked;
    if (typeof prefix !== 'string') throw new TypeError(`embed: prefix must be a string, not ${describeValue(prefix)}`);
    checkFlag('embed', 'truncate', truncate);
    const inputs = checkTexts('embed', texts).map((text, index) => ({ input: prefix + text, index, truncate }));
    const results = await this.#runner.run(inputs, signal);
    return {
      vectors: results.map(({ row }, index) => checkFinite('embed', `text ${index}`, row)),
      tokens: results.reduce((sum, { tokens }) => sum + tokens, 0),
    };
  }
}
