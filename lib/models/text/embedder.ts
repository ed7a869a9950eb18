import type { Tokenizer } from '../../io/tokenizer/tokenizer.js';
import { describeValue } from '../../support/describe.js';
import { checkFlag, checkOptions } from '../../tensor/arguments.js';
import { loadModel } from '../load.js';
import type { ModelOptions } from '../options.js';
import { checkFinite } from '../runner.js';
import { ServedModel } from '../served-model.js';
import { loadWeights } from '../weights.js';
import { readSentenceConfig } from './sentence-config.js';
import type { SentenceConfig } from './sentence-config.js';
import { SentenceEncoder } from './sentence-encoder.js';
import { checkTexts } from './token-inputs.js';
import { loadTextModel } from './token-runner.js';
import type { TextModel, TokenRunner } from './token-runner.js';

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

/** Turns texts into vectors. Concurrent calls share batches. Get one from `loadEmbedder`. */
export class Embedder extends ServedModel<SentenceEncoder> {
  readonly tokenizer: Tokenizer;
  readonly #prefix: string;
  readonly #truncate: boolean;
  readonly #runner: TokenRunner;

  /** @internal */
  constructor(module: SentenceEncoder, text: TextModel, settings: SentenceConfig) {
    super(module, text.runner);
    this.tokenizer = text.tokenizer;
    this.#prefix = settings.prefix;
    this.#truncate = settings.truncate;
    this.#runner = text.runner;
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
      vectors: results.map(({ values }, index) => checkFinite('embed', `text ${index}`, values)),
      tokens: results.reduce((sum, { encoding }) => sum + encoding.ids.length, 0),
    };
  }
}

/** @internal */
export function load(nameOrFolder: string, options?: ModelOptions): Promise<Embedder> {
  return loadModel('loadEmbedder', nameOrFolder, options, async (checkpoint) => {
    const { textEncoder } = checkpoint.architecture;
    const settings = await readSentenceConfig(checkpoint.files, checkpoint.config);
    const encoder = textEncoder.create(settings.encoderConfig);
    const module = new SentenceEncoder(encoder, settings.modes, settings.normalize);
    const text = await loadTextModel(checkpoint, {
      op: 'embed',
      name: 'embedder',
      encoder,
      forward: (tokens) => module.forwardPacked(tokens),
      loadWeights: () => loadWeights(encoder, checkpoint, textEncoder),
      tokenizerChanges: settings.tokenizerChanges,
    });
    return new Embedder(module, text, settings);
  });
}
