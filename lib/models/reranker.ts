import type { Tokenizer } from '../io/tokenizer/tokenizer.js';
import { describeValue } from '../support/describe.js';
import { checkFlag, checkOptions } from '../tensor/arguments.js';
import type { CrossEncoder } from './cross-encoder.js';
import { checkFinite } from './runner.js';
import type { RunnerSettings } from './runner.js';
import { ServedModel } from './served-model.js';
import { checkTexts } from './token-inputs.js';
import type { TokenForward } from './token-forward.js';
import { TokenRunner } from './token-runner.js';

export interface ScoreOptions {
  /** With false, a pair that is longer than the tokenizer's `maxLength` fails the call with a `TextTooLongError`. */
  truncate?: boolean;
  signal?: AbortSignal;
}

interface RerankerSettings extends RunnerSettings {
  readonly truncate: boolean;
}

/** Says how well texts answer a query. Concurrent calls share batches. Get one from `loadReranker`. */
export class Reranker extends ServedModel<CrossEncoder> {
  readonly tokenizer: Tokenizer;
  readonly #truncate: boolean;
  readonly #runner: TokenRunner;

  /** @internal */
  constructor(module: CrossEncoder, tokenizer: Tokenizer, forward: TokenForward, settings: RerankerSettings) {
    const runner = new TokenRunner({ op: 'score', name: 'reranker', tokenizer, forward }, settings);
    super(module, runner);
    this.tokenizer = tokenizer;
    this.#truncate = settings.truncate;
    this.#runner = runner;
  }

  /** A score for each text, in order. Higher is better. It is a logit or from 0 to 1, as the model's files say. */
  async score(query: string, texts: readonly string[], options?: ScoreOptions): Promise<number[]> {
    const { truncate = this.#truncate, signal } = checkOptions('score', options, ['truncate', 'signal']);
    checkFlag('score', 'truncate', truncate);
    if (typeof query !== 'string')
      throw new TypeError(`score: the query must be a string, not ${describeValue(query)}`);
    const pairs = checkTexts('score', texts).map((text, index) => ({ input: [query, text] as const, index, truncate }));
    const results = await this.#runner.run(pairs, signal);
    return results.map(({ row }, index) => checkFinite('score', `text ${index}`, row)[0]);
  }
}
