// What the models of text share: the queue that tokenizes concurrent calls and joins them into batches.
import { untilAborted } from '../io/signal.js';
import type { Encoding } from '../io/tokenizer/template.js';
import type { Tokenizer, TokenizerInput } from '../io/tokenizer/tokenizer.js';
import { Scheduler } from '../serving/scheduler.js';
import type { CallSignal } from '../serving/scheduler.js';
import { Runner } from './runner.js';
import type { ModelNames, ModelStats, RunnerSettings } from './runner.js';
import { TextTooLongError } from './text-too-long.js';
import type { TokenForward } from './token-forward.js';

export interface TokenModel extends ModelNames {
  readonly tokenizer: Tokenizer;
  readonly forward: TokenForward;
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

export class TokenRunner extends Runner<TextInput, Encoding, TextResult> {
  protected readonly scheduler: Scheduler<TextInput, Encoding, TextResult>;

  constructor(
    private readonly model: TokenModel,
    settings: RunnerSettings,
  ) {
    super(model);
    const { maxBatchTokens, maxQueue } = settings;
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
    await untilAborted(this.model.forward.ready(), signal);
    this.checkUsable('warmup', signal);
    await untilAborted(this.model.forward.tryOut(), signal);
  }

  stats(): ModelStats {
    return { ...this.model.forward.stats(), ...this.scheduler.stats() };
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
    const rows = await this.model.forward.run(encodings).data('float32');
    const width = rows.length / encodings.length;
    return encodings.map(({ ids }, at) => ({ row: rows.slice(at * width, (at + 1) * width), tokens: ids.length }));
  }
}
