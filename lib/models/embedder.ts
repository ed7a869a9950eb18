import type { Tokenizer } from '../io/tokenizer/tokenizer.js';
import { describeValue } from '../support/describe.js';
import { checkOptions } from '../tensor/arguments.js';
import type { SentenceEncoder } from './sentence-encoder.js';
import { TokenRunner } from './token-runner.js';
import type { ModelStats, RunnerSettings } from './token-runner.js';

export interface EmbedOptions {
  /** Goes before each text, such as the `query: ` that some models need. */
  prefix?: string;
  signal?: AbortSignal;
}

export interface Embeddings {
  vectors: Float32Array[];
  /** In all texts together, after truncation, with the prefix and the special tokens. */
  tokens: number;
}

/** Turns texts into vectors. Concurrent calls share batches. Get one from `loadEmbedder`. */
export class Embedder {
  readonly module: SentenceEncoder;
  readonly tokenizer: Tokenizer;
  readonly #prefix: string;
  readonly #runner: TokenRunner;

  /** @internal */
  constructor(module: SentenceEncoder, tokenizer: Tokenizer, settings: RunnerSettings & { readonly prefix: string }) {
    this.module = module;
    this.tokenizer = tokenizer;
    this.#prefix = settings.prefix;
    this.#runner = new TokenRunner(
      { op: 'embed', name: 'embedder', tokenizer, forward: (tokens) => module.forwardPacked(tokens) },
      settings,
    );
  }

  /** A vector for each text, truncated, pooled and normalised as the model's files say. */
  async embed(texts: readonly string[], options?: EmbedOptions): Promise<Float32Array[]> {
    return (await this.embedWithUsage(texts, options)).vectors;
  }

  /** Like `embed`, with the number of tokens that the model read. */
  async embedWithUsage(texts: readonly string[], options?: EmbedOptions): Promise<Embeddings> {
    const { prefix = this.#prefix, signal } = checkOptions('embed', options, ['prefix', 'signal']);
    if (typeof prefix !== 'string') throw new TypeError(`embed: prefix must be a string, not ${describeValue(prefix)}`);
    const results = await this.#runner.run(prefixed(texts, prefix), signal);
    return { vectors: results.map(({ row }) => row), tokens: results.reduce((sum, { tokens }) => sum + tokens, 0) };
  }

  /** Compiles the kernels and prepares the weights. After it, no input compiles or falls back to eager kernels. */
  async warmup(options?: { signal?: AbortSignal }): Promise<void> {
    await this.#runner.warmup(checkOptions('warmup', options, ['signal']).signal);
  }

  /** The totals of the compiled forward pass, which is called once a batch, and the state of the queue. */
  stats(): ModelStats {
    return this.#runner.stats();
  }

  /** Lets go of the weights now. Never required. Calls that have not finished then fail. */
  dispose(): void {
    this.#runner.close();
    for (const weight of Object.values(this.module.stateDict())) weight.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}

/** A copy, which the caller cannot change while the call waits. */
function prefixed(texts: readonly string[], prefix: string): string[] {
  if (!Array.isArray(texts)) throw new TypeError(`embed: expected an array of strings, not ${describeValue(texts)}`);
  return Array.from(texts, (text: unknown, index) => {
    if (typeof text !== 'string') throw new TypeError(`embed: text ${index} is ${describeValue(text)}, not a string`);
    return prefix + text;
  });
}
