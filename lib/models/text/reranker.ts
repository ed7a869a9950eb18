import type { Tokenizer } from '../../io/tokenizer/tokenizer.js';
import { describeValue } from '../../support/describe.js';
import { checkFlag, checkOptions } from '../../tensor/arguments.js';
import { loadModel } from '../load.js';
import type { ModelOptions } from '../options.js';
import { checkFinite } from '../runner.js';
import { ServedModel } from '../served-model.js';
import { loadWeights } from '../weights.js';
import { readCrossEncoderConfig } from './cross-encoder-config.js';
import { CrossEncoder } from './cross-encoder.js';
import { weightsWithHead } from './head.js';
import { checkTexts } from './token-inputs.js';
import { loadTextModel } from './token-runner.js';
import type { TextModel, TokenRunner } from './token-runner.js';

export interface ScoreOptions {
  /** With false, a pair that is longer than the tokenizer's `maxLength` fails the call with a `TextTooLongError`. */
  truncate?: boolean;
  signal?: AbortSignal;
}

/** Says how well texts answer a query. Concurrent calls share batches. Get one from `loadReranker`. */
export class Reranker extends ServedModel<CrossEncoder> {
  readonly tokenizer: Tokenizer;
  readonly #truncate: boolean;
  readonly #runner: TokenRunner;

  /** @internal */
  constructor(module: CrossEncoder, text: TextModel, truncate: boolean) {
    super(module, text.runner);
    this.tokenizer = text.tokenizer;
    this.#truncate = truncate;
    this.#runner = text.runner;
  }

  /** A score for each text, in order. Higher is better. It is a logit or from 0 to 1, as the model's files say. */
  async score(query: string, texts: readonly string[], options?: ScoreOptions): Promise<number[]> {
    const { truncate = this.#truncate, signal } = checkOptions('score', options, ['truncate', 'signal']);
    checkFlag('score', 'truncate', truncate);
    if (typeof query !== 'string')
      throw new TypeError(`score: the query must be a string, not ${describeValue(query)}`);
    const pairs = checkTexts('score', texts).map((text, index) => ({ input: [query, text] as const, index, truncate }));
    const results = await this.#runner.run(pairs, signal);
    return results.map(({ values }, index) => checkFinite('score', `text ${index}`, values)[0]);
  }
}

/** @internal */
export function load(nameOrFolder: string, options?: ModelOptions): Promise<Reranker> {
  return loadModel('loadReranker', nameOrFolder, options, async (checkpoint) => {
    const { files, config, architecture } = checkpoint;
    const { encoderConfig, tokenizerChanges, toScore, truncate } = await readCrossEncoderConfig(files, config);
    const head = architecture.sequenceHead(encoderConfig);
    const module = new CrossEncoder(architecture.textEncoder.create(encoderConfig), head, 1);
    const text = await loadTextModel(checkpoint, {
      op: 'score',
      name: 'reranker',
      encoder: module.encoder,
      forward: (tokens) => toScore(module.forwardPacked(tokens)),
      loadWeights: () => loadWeights(module, checkpoint, weightsWithHead(architecture.textEncoder, head)),
      tokenizerChanges,
    });
    return new Reranker(module, text, truncate);
  });
}
