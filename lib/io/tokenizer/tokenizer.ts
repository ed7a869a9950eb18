import { describeValue } from '../../support/describe.js';
import { checkFlag, checkInteger, checkOptions } from '../../tensor/arguments.js';
import { Tensor } from '../../tensor/index.js';
import type { Device } from '../../tensor/index.js';
import { checkSignal, untilAborted } from '../signal.js';
import type { TokenizerClass } from './classes.js';
import { cleanUpSpaces, Decoding } from './decoding.js';
import { pad } from './padding.js';
import type { TokenBatch } from './padding.js';
import type { Description, EncodeTask, Span, Vocabulary } from './protocol.js';
import type { Cancellation, RemoteTokenizer } from './remote.js';
import { fill, specialCount } from './template.js';
import type { Encoding } from './template.js';
import { keptTokens, keptTokensOfPair } from './truncation.js';
import type { Reading } from './truncation.js';

/** A text, or a pair such as a query and a passage. */
export type TokenizerInput = string | readonly [string, string];

export interface EncodeOptions {
  /** In tokens, with the special ones. The default is the tokenizer's, and `Infinity` turns truncation off. */
  maxLength?: number;
}

/** The ids of one text: a list, a typed array, or a tensor with one row. */
export type TokenIds = ArrayLike<number | bigint> | Tensor;

/** @internal */
export interface PromptOptions {
  readonly addSpecialTokens: boolean;
  /** The most tokens to give. */
  readonly limit: number;
  /** Sorted `[start, end)` ranges that came from users. A control token that overlaps one is read as text. */
  readonly plain?: readonly Span[];
  /** Which added tokens are control tokens, besides the special ones. */
  readonly alsoControl?: (content: string) => boolean;
  readonly signal?: AbortSignal;
}

/** @internal */
export interface TokenizerSettings {
  readonly maxLength: number;
  readonly cleansUpSpaces: boolean;
  readonly tokenizerClass: TokenizerClass;
  /** Otherwise transformers gives the model no token types, and it takes them all for 0. */
  readonly givesTypeIds: boolean;
  /** Otherwise the first `decode` fetches it. */
  readonly vocabulary: Vocabulary | undefined;
}

function textsOf(op: string, input: TokenizerInput): readonly string[] {
  if (typeof input === 'string') return [input];
  if (Array.isArray(input) && input.length === 2 && typeof input[0] === 'string' && typeof input[1] === 'string') {
    return [input[0], input[1]];
  }
  throw new TypeError(`${op}: expected a string or a pair of strings, not ${describeValue(input)}`);
}

function valuesOf(ids: TokenIds): ArrayLike<unknown> {
  if (ids instanceof Tensor) {
    if (ids.shape.slice(0, -1).every((size) => size === 1)) return ids.dataSync();
    throw new RangeError(`decode: takes one text, not [${ids.shape.join(', ')}]: give it each row in turn`);
  }
  if (Array.isArray(ids) || (ArrayBuffer.isView(ids) && 'length' in ids)) return ids;
  throw new TypeError(`decode: the ids must be an array or a tensor, not ${describeValue(ids)}`);
}

/** Turns text into a model's token ids. Get one from `loadTokenizer`, or as a model's `tokenizer`. */
export class Tokenizer {
  /** Where texts are truncated, special tokens included. `Infinity` if the model's files name no limit. */
  readonly maxLength: number;
  readonly padId: number;
  readonly #remote: RemoteTokenizer;
  readonly #description: Description;
  readonly #settings: TokenizerSettings;
  readonly #decoding: Decoding;

  /** @internal */
  constructor(remote: RemoteTokenizer, description: Description, settings: TokenizerSettings) {
    this.maxLength = settings.maxLength;
    this.padId = description.padId;
    this.#remote = remote;
    this.#description = description;
    this.#settings = settings;
    this.#decoding = new Decoding(remote, description, settings.vocabulary);
  }

  /** Truncates the text, and then adds the special tokens. */
  encode(input: TokenizerInput, options?: EncodeOptions & { offsets?: boolean }): Encoding {
    const op = 'encode';
    const { maxLength, offsets } = checkOptions(op, options, ['maxLength', 'offsets']);
    return this.#readSync(op, [this.#encode(op, input, maxLength, offsets)])[0];
  }

  /** Like `encode`, but the event loop stays free. */
  async encodeAsync(
    input: TokenizerInput,
    options?: EncodeOptions & { offsets?: boolean; signal?: AbortSignal },
  ): Promise<Encoding> {
    const op = 'encodeAsync';
    const { maxLength, offsets, signal } = checkOptions(op, options, ['maxLength', 'offsets', 'signal']);
    checkSignal(op, signal);
    return await untilAborted(this.#read(op, this.#encode(op, input, maxLength, offsets), signal), signal);
  }

  /** Tensors for a model's `forward`, padded to the longest input. */
  encodeBatch(inputs: readonly TokenizerInput[], options?: EncodeOptions & { device?: Device }): TokenBatch {
    const op = 'encodeBatch';
    const { maxLength, device = 'cpu' } = checkOptions(op, options, ['maxLength', 'device']);
    if (!Array.isArray(inputs)) throw new TypeError(`${op}: expected an array, not ${describeValue(inputs)}`);
    const readings = Array.from(inputs, (input: TokenizerInput) => this.#encodeForModel(op, input, maxLength));
    return pad(this.#readSync(op, readings), this.padId, this.#description.padsLeft, device);
  }

  decode(ids: TokenIds, options?: { skipSpecialTokens?: boolean }): string {
    const op = 'decode';
    const { skipSpecialTokens = false } = checkOptions(op, options, ['skipSpecialTokens']);
    checkFlag(op, 'skipSpecialTokens', skipSpecialTokens);
    const checked = Array.from(valuesOf(ids), (value) => {
      const id = typeof value === 'bigint' ? Number(value) : value;
      if (typeof id !== 'number' || !Number.isInteger(id)) {
        throw new TypeError(`${op}: the ids must hold integers, not ${describeValue(value)}`);
      }
      if (this.#decoding.tokenOf(id) === undefined) throw new RangeError(`${op}: no token has the id ${id}`);
      return id;
    });
    const text = this.#decoding.textOf(op, checked, skipSpecialTokens, this.#settings.tokenizerClass);
    return this.#settings.cleansUpSpaces ? cleanUpSpaces(text) : text;
  }

  /** @internal A row of `encodeBatch`, with no padding. */
  encodeForModel(op: string, input: TokenizerInput, maxLength: number, signal?: Cancellation): Promise<Encoding> {
    return this.#read(op, this.#encodeForModel(op, input, maxLength), signal);
  }

  /** @internal The first `limit` tokens of a prompt. No control token comes from the ranges that are `plain`. */
  async encodePrompt(op: string, text: string, options: PromptOptions): Promise<number[]> {
    const { addSpecialTokens, limit, plain = [], alsoControl, signal } = options;
    const { added, templates } = this.#description;
    const control = added.flatMap(({ id, content, special }) => (special || alsoControl?.(content) ? id : []));
    const guard = plain.length > 0 ? { control, plain } : undefined;
    const tokens = await this.#read(op, keptTokens(op, text, limit, { guard }), signal);
    return addSpecialTokens ? fill(templates[0], [tokens], false).ids.slice(0, limit) : tokens.ids;
  }

  /** @internal What a model wrote, untidied. Special tokens have no text, nor have the ids that pad a vocabulary. */
  textOf(ids: readonly number[]): string {
    return this.#decoding.streamedTextOf('decode', ids, true);
  }

  /** @internal Like `textOf`, with the special tokens spelled out. */
  spell(op: string, ids: readonly number[]): string {
    return this.#decoding.streamedTextOf(op, ids, false);
  }

  /** @internal Under the names that chat templates know them by, such as `bos_token`. */
  get namedTokens(): Readonly<Record<string, string>> {
    return this.#description.named;
  }

  /** @internal */
  specialId(text: string): number | undefined {
    return this.#description.added.find(({ content, special }) => special && content === text)?.id;
  }

  *#encode(op: string, input: TokenizerInput, maxLength = this.maxLength, withOffsets = false): Reading<Encoding> {
    const texts = textsOf(op, input);
    checkFlag(op, 'offsets', withOffsets);
    const template = this.#description.templates[texts.length - 1];
    const specials = specialCount(template);
    const room = (maxLength === Infinity ? maxLength : checkInteger(op, 'maxLength', maxLength)) - specials;
    if (room < 0) throw new RangeError(`${op}: a maxLength of ${maxLength} has no room for ${specials} special tokens`);
    const options = { withOffsets, fromEnd: this.#description.truncatesLeft };
    const tokens =
      texts.length === 1
        ? [yield* keptTokens(op, texts[0], room, options)]
        : yield* keptTokensOfPair(op, texts, room, options);
    return fill(template, tokens, withOffsets);
  }

  *#encodeForModel(op: string, input: TokenizerInput, maxLength: number | undefined): Reading<Encoding> {
    const encoding = yield* this.#encode(op, input, maxLength);
    if (!this.#settings.givesTypeIds) encoding.typeIds.fill(0);
    return encoding;
  }

  async #read<Result>(op: string, reading: Reading<Result>, signal: Cancellation | undefined): Promise<Result> {
    let step = reading.next();
    while (!step.done) step = reading.next(await this.#remote.run(op, step.value, signal));
    return step.value;
  }

  /** The readings go in step, so that they share messages. */
  #readSync<Result>(op: string, readings: readonly Reading<Result>[]): Result[] {
    let steps = readings.map((reading) => reading.next());
    for (;;) {
      const tasks = steps.flatMap((step): EncodeTask[] => (step.done ? [] : [step.value]));
      if (tasks.length === 0) return steps.map((step) => step.value as Result);
      const answers = this.#remote.runSync(op, tasks).values();
      steps = steps.map((step, at) => (step.done ? step : readings[at].next(answers.next().value)));
    }
  }
}
