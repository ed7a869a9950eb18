import type { Tokenizer } from '../io/tokenizer/tokenizer.js';
import { describeValue } from '../support/describe.js';
import { checkOptions } from '../tensor/arguments.js';
import type { CrossEncoder } from './cross-encoder.js';
import type { Activation } from './layer-config.js';
import type { RunnerSettings } from './runner.js';
import { ServedModel } from './served-model.js';
import { checkTexts } from './token-inputs.js';
import { TokenRunner } from './token-runner.js';

/** Says how well texts answer a query. Concurrent calls share batches. Get one from `loadReranker`. */
export class Reranker extends ServedModel<CrossEncoder> {
  readonly tokenizer: Tokenizer;
  readonly #runner: TokenRunner;

  /** @internal */
  constructor(module: CrossEncoder, tokenizer: Tokenizer, toScore: Activation, settings: RunnerSettings) {
    const { padId } = module.encoder;
    const runner = new TokenRunner(
      { op: 'score', name: 'reranker', tokenizer, padId, forward: (tokens) => toScore(module.forwardPacked(tokens)) },
      settings,
    );
    super(module, runner);
    this.tokenizer = tokenizer;
    this.#runner = runner;
  }

  /** A score for each text, in order. Higher is better. It is a logit or from 0 to 1, as the model's files say. */
  async score(query: string, texts: readonly string[], options?: { signal?: AbortSignal }): Promise<number[]> {
    const { signal } = checkOptions('score', options, ['signal']);
    if (typeof query !== 'string')
      throw new TypeError(`score: the query must be a string, not ${describeValue(query)}`);
    const pairs = checkTexts('score', texts).map((text) => [query, text] as const);
    return (await this.#runner.run(pairs, signal)).map(({ row }) => row[0]);
  }
}
