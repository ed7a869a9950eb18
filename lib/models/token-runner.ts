// What the models of text share: a compiled forward pass, and the queue that joins concurrent calls into its batches.
import { compile } from '../capture/index.js';
import type { Compiled } from '../capture/index.js';
import { precompile } from '../capture/precompile.js';
import { untilAborted } from '../io/signal.js';
import type { Encoding } from '../io/tokenizer/template.js';
import type { Tokenizer, TokenizerInput } from '../io/tokenizer/tokenizer.js';
import { Scheduler } from '../serving/scheduler.js';
import type { CallSignal } from '../serving/scheduler.js';
import type { Tensor } from '../tensor/index.js';
import { pack } from './packed-tokens.js';
import type { PackedTokens } from './packed-tokens.js';
import { Runner } from './runner.js';
import type { ModelNames, ModelStats, RunnerSettings } from './runner.js';
import { TextTooLongError } from './text-too-long.js';

export interface TokenModel extends ModelNames {
  readonly tokenizer: Tokenizer;
  /** The token that takes no position, if the model has one. */
  readonly padId: number | undefined;
  /** [texts, features] */
  readonly forward: (tokens: PackedTokens) => Tensor;
}

export interface TextInput {
  readonly input: TokenizerInput;
  /** Its place in the call. */
  readonly index: number;
  /** Whether to cut an input that is too long, or to refuse it. */
  readonly truncate: boolean;
}

export interface TextResult {
  readonly row: Float32Array;
  readonly tokens: number;
}

/** Pooling takes time for each text in proportion to the longest, so their number is limited too. */
const maxBatchTexts = 128;

/** A little over what English has, so that a guess at a text's tokens is rather too low, and its batch full. */
const charactersPerToken = 5;

const lengthOf = (input: TokenizerInput): number =>
  typeof input === 'string' ? input.length : input[0].length + input[1].length;

/**
 * The sizes of the first call. `compile` would keep a size of 1 fixed and may tie equal ones, so these are neither,
 * and their variant serves every batch.
 */
const firstCall = { texts: 3, length: 2 };

export class TokenRunner extends Runner<TextInput, Encoding, TextResult> {
  private readonly forward: Compiled<TokenModel['forward']>;
  protected readonly scheduler: Scheduler<TextInput, Encoding, TextResult>;
  private started = false;

  constructor(
    private readonly model: TokenModel,
    private readonly settings: RunnerSettings,
  ) {
    super(model);
    const { maxBatchTokens, maxQueue } = settings;
    this.forward = compile(model.forward, { dynamic: true, pure: true });
    const sizeOf = (tokens: number): number => Math.max(tokens, maxBatchTokens / maxBatchTexts);
    this.scheduler = new Scheduler({
      op: model.op,
      capacity: maxBatchTokens,
      maxQueue,
      prepare: {
        start: (input, signal) => this.tokenize(input, signal),
        guessSize: ({ input }) => sizeOf(Math.min(lengthOf(input) / charactersPerToken, model.tokenizer.maxLength)),
      },
      sizeOf: ({ ids }) => sizeOf(ids.length),
      joins: () => true,
      run: (encodings) => this.runBatch(encodings),
    });
  }

  async warmup(signal: AbortSignal | undefined): Promise<void> {
    this.checkUsable('warmup', signal);
    this.start();
    await untilAborted(this.forward.ready(), signal);
    this.checkUsable('warmup', signal);
    await untilAborted(this.runDummy().data(), signal);
  }

  stats(): ModelStats {
    return { ...this.forward.stats(), ...this.scheduler.stats() };
  }

  private async tokenize({ input, index, truncate }: TextInput, signal: CallSignal): Promise<Encoding> {
    const { op, tokenizer } = this.model;
    // One token more shows that the input is too long, without reading all of it.
    const encoding = await tokenizer.encodeForModel(op, input, tokenizer.maxLength + (truncate ? 0 : 1), signal);
    if (encoding.ids.length > tokenizer.maxLength) throw new TextTooLongError(op, index, tokenizer.maxLength);
    if (encoding.ids.length === 0) throw new RangeError(`${this.model.op}: a text has no tokens`);
    return encoding;
  }

  private async runBatch(encodings: readonly Encoding[]): Promise<TextResult[]> {
    this.start();
    const rows = await this.forwardAll(encodings).data('float32');
    const width = rows.length / encodings.length;
    return encodings.map(({ ids }, at) => ({ row: rows.slice(at * width, (at + 1) * width), tokens: ids.length }));
  }

  private start(): void {
    if (!this.started) precompile(() => this.runDummy());
    this.started = true;
  }

  private runDummy(): Tensor {
    const zeros = Array.from({ length: firstCall.length }, () => 0);
    const encodings = Array.from({ length: firstCall.texts }, () => ({ ids: zeros, typeIds: zeros }));
    return this.forwardAll(encodings);
  }

  private forwardAll(encodings: readonly Encoding[]): Tensor {
    return this.forward(pack(encodings, this.settings.device, this.model.padId));
  }
}
