import { setImmediate } from 'node:timers/promises';
import { compile } from '../capture/index.js';
import type { Compiled, CompileStats } from '../capture/index.js';
import { checkSignal, untilAborted } from '../io/signal.js';
import { pad } from '../io/tokenizer/padding.js';
import type { Encoding } from '../io/tokenizer/template.js';
import type { Tokenizer } from '../io/tokenizer/tokenizer.js';
import { describeValue } from '../support/describe.js';
import { checkOptions } from '../tensor/arguments.js';
import type { Device, Tensor } from '../tensor/index.js';
import { batchByLength } from './batches.js';
import type { SentenceEncoder } from './sentence-encoder.js';

export interface EmbedOptions {
  /** Goes before each text, such as the `query: ` that some models need. */
  prefix?: string;
  signal?: AbortSignal;
}

interface EmbedderSettings {
  readonly device: Device;
  readonly maxBatchTokens: number;
  readonly prefix: string;
}

/** Tokenizing gives the event loop a turn after this long. */
const sliceMs = 4;

/**
 * The sizes of the first call. `compile` would keep a size of 1 fixed and may tie equal ones, so these are neither,
 * and their variant serves every batch and length.
 */
const firstCall = { batch: 3, length: 7 };

/** Turns texts into vectors. Get one from `loadEmbedder`. */
export class Embedder {
  readonly module: SentenceEncoder;
  readonly tokenizer: Tokenizer;
  readonly #settings: EmbedderSettings;
  readonly #forward: Compiled<(ids: Tensor, mask: Tensor, typeIds: Tensor) => Tensor>;
  #started = false;
  #disposed = false;

  /** @internal */
  constructor(module: SentenceEncoder, tokenizer: Tokenizer, settings: EmbedderSettings) {
    this.module = module;
    this.tokenizer = tokenizer;
    this.#settings = settings;
    this.#forward = compile((ids: Tensor, mask: Tensor, typeIds: Tensor) => module.forward(ids, mask, typeIds), {
      dynamic: true,
    });
  }

  /** A vector for each text, truncated, pooled and normalised as the model's files say. */
  async embed(texts: readonly string[], options?: EmbedOptions): Promise<Float32Array[]> {
    const { prefix = this.#settings.prefix, signal } = checkOptions('embed', options, ['prefix', 'signal']);
    if (typeof prefix !== 'string') throw new TypeError(`embed: prefix must be a string, not ${describeValue(prefix)}`);
    this.#checkUsable('embed', signal);
    const encodings = await this.#tokenize(checkTexts(texts), prefix, signal);

    const { dimensions } = this.module;
    const lengths = encodings.map(({ ids }) => ids.length);
    const vectors = Array.from<Float32Array>({ length: lengths.length });
    for (const batch of batchByLength(lengths, this.#settings.maxBatchTokens)) {
      // Small runs finish inline, and awaiting those gives the event loop no turn.
      await setImmediate();
      this.#checkUsable('embed', signal);
      this.#start();
      const rows = await untilAborted(this.#run(batch.map((index) => encodings[index])).data('float32'), signal);
      batch.forEach((index, row) => (vectors[index] = rows.slice(row * dimensions, (row + 1) * dimensions)));
    }
    return vectors;
  }

  /** Compiles the kernels and prepares the weights. After it, no input compiles or falls back to eager kernels. */
  async warmup(options?: { signal?: AbortSignal }): Promise<void> {
    const { signal } = checkOptions('warmup', options, ['signal']);
    this.#checkUsable('warmup', signal);
    this.#start();
    await untilAborted(this.#forward.ready(), signal);
    this.#checkUsable('warmup', signal);
    await untilAborted(this.#runDummy().data(), signal);
  }

  /** The totals of the compiled forward pass. */
  stats(): CompileStats {
    return this.#forward.stats();
  }

  /** Lets go of the weights now. Never required. Calls that have batches left then fail. */
  dispose(): void {
    this.#disposed = true;
    for (const weight of Object.values(this.module.stateDict())) weight.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  #checkUsable(op: string, signal: AbortSignal | undefined): void {
    checkSignal(op, signal);
    if (this.#disposed) throw new TypeError(`${op}: the embedder is used after dispose()`);
  }

  async #tokenize(texts: readonly string[], prefix: string, signal: AbortSignal | undefined): Promise<Encoding[]> {
    const encodings: Encoding[] = [];
    let sliceStart = performance.now();
    for (const text of texts) {
      if (performance.now() - sliceStart > sliceMs) {
        await setImmediate();
        this.#checkUsable('embed', signal);
        sliceStart = performance.now();
      }
      encodings.push(this.tokenizer.encode(prefix + text));
    }
    return encodings;
  }

  #start(): void {
    if (!this.#started) this.#runDummy();
    this.#started = true;
  }

  #runDummy(): Tensor {
    const zeros = Array.from({ length: Math.min(firstCall.length, this.module.encoder.positions) }, () => 0);
    return this.#run(Array.from({ length: firstCall.batch }, () => ({ ids: zeros, typeIds: zeros })));
  }

  #run(encodings: readonly Encoding[]): Tensor {
    const { ids, mask, typeIds } = pad(encodings, this.tokenizer.padId, this.#settings.device);
    return this.#forward(ids, mask, typeIds);
  }
}

/** A copy, which the caller cannot change while the call waits. */
function checkTexts(texts: readonly string[]): string[] {
  if (!Array.isArray(texts)) throw new TypeError(`embed: expected an array of strings, not ${describeValue(texts)}`);
  return Array.from(texts, (text: unknown, index) => {
    if (typeof text !== 'string') throw new TypeError(`embed: text ${index} is ${describeValue(text)}, not a string`);
    return text;
  });
}
