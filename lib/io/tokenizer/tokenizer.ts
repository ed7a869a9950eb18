import { describeValue } from '../../support/describe.js';
import { runToEnd } from '../../support/steps.js';
import type { Steps } from '../../support/steps.js';
import { checkFlag, checkInteger, checkIntegers, checkOptions } from '../../tensor/arguments.js';
import type { Device } from '../../tensor/index.js';
import type { Engine } from './engine.js';
import { pad } from './padding.js';
import type { TokenBatch } from './padding.js';
import { Template } from './template.js';
import type { Encoding } from './template.js';
import { leadingTokens, leadingTokensOfPair } from './truncation.js';

/** A text, or a pair such as a query and a passage. */
export type TokenizerInput = string | readonly [string, string];

export interface EncodeOptions {
  /** In tokens, with the special ones. The default is the tokenizer's, and `Infinity` turns truncation off. */
  maxLength?: number;
}

/** @internal */
export interface PromptOptions {
  readonly addSpecialTokens: boolean;
  /** The most tokens to give. */
  readonly limit: number;
  /** Sorted `[start, end)` ranges that came from users. A control token that overlaps one is read as text. */
  readonly plain?: readonly (readonly [number, number])[];
  /** Which added tokens are control tokens, besides the special ones. */
  readonly alsoControl?: (content: string) => boolean;
  readonly signal?: AbortSignal;
}

function textsOf(op: string, input: TokenizerInput): readonly string[] {
  if (typeof input === 'string') return [input];
  if (Array.isArray(input) && input.length === 2 && typeof input[0] === 'string' && typeof input[1] === 'string') {
    return input;
  }
  throw new TypeError(`${op}: expected a string or a pair of strings, not ${describeValue(input)}`);
}

/** Turns text into a model's token ids. Get one from `loadTokenizer`, or as a model's `tokenizer`. */
export class Tokenizer {
  /** Where texts are truncated, special tokens included. `Infinity` if the model's files name no limit. */
  readonly maxLength: number;
  readonly padId: number;
  readonly #engine: Engine;
  readonly #templates: readonly Template[];

  /** @internal */
  constructor(engine: Engine, maxLength: number, padId: number) {
    this.maxLength = maxLength;
    this.padId = padId;
    this.#engine = engine;
    this.#templates = [new Template(engine, 'single'), new Template(engine, 'pair')];
  }

  /** Truncates the text, and then adds the special tokens. */
  encode(input: TokenizerInput, options?: EncodeOptions): Encoding {
    const { maxLength = this.maxLength } = checkOptions('encode', options, ['maxLength']);
    return runToEnd(this.encodeInSteps('encode', input, maxLength));
  }

  /** Tensors for a model's `forward`, padded on the right to the longest input. */
  encodeBatch(inputs: readonly TokenizerInput[], options?: EncodeOptions & { device?: Device }): TokenBatch {
    const op = 'encodeBatch';
    const { maxLength = this.maxLength, device = 'cpu' } = checkOptions(op, options, ['maxLength', 'device']);
    if (!Array.isArray(inputs)) throw new TypeError(`${op}: expected an array, not ${describeValue(inputs)}`);
    const encodings = Array.from(inputs, (input: TokenizerInput) => runToEnd(this.encodeInSteps(op, input, maxLength)));
    return pad(encodings, this.padId, device);
  }

  decode(ids: readonly number[], options?: { skipSpecialTokens?: boolean }): string {
    const { skipSpecialTokens = false } = checkOptions('decode', options, ['skipSpecialTokens']);
    checkFlag('decode', 'skipSpecialTokens', skipSpecialTokens);
    const checked = checkIntegers('decode', 'the ids', ids);
    const unknown = checked.find((id) => this.#engine.id_to_token(id) === undefined);
    if (unknown !== undefined) throw new RangeError(`decode: no token has the id ${unknown}`);
    return checked.length === 0 ? '' : this.#engine.decode(checked, { skip_special_tokens: skipSpecialTokens });
  }

  /** @internal */
  *encodeInSteps(op: string, input: TokenizerInput, maxLength = this.maxLength): Steps<Encoding> {
    const texts = textsOf(op, input);
    const template = this.#templates[texts.length - 1];
    const room =
      (maxLength === Infinity ? maxLength : checkInteger(op, 'maxLength', maxLength)) - template.specialCount;
    if (room < 0) {
      throw new RangeError(
        `${op}: a maxLength of ${maxLength} has no room for ${template.specialCount} special tokens`,
      );
    }
    if (texts.length === 1) return template.fill([yield* leadingTokens(texts[0], room, this.#tokenize)]);
    return template.fill(yield* leadingTokensOfPair(texts, room, this.#tokenize));
  }

  /** @internal The first `count` tokens of a text, with no special ones added. */
  tokensInSteps(text: string, count: number): Steps<number[]> {
    return leadingTokens(text, count, this.#tokenize);
  }

  /** @internal The first `limit` tokens of a prompt. No control token comes from the ranges that are `plain`. */
  async encodePrompt(op: string, text: string, options: PromptOptions): Promise<number[]> {
    const { addSpecialTokens, limit, plain = [], alsoControl } = options;
    await Promise.resolve();
    if (addSpecialTokens) return runToEnd(this.encodeInSteps(op, text, limit)).ids;
    const mark = '\u{10fffd}';
    const breaks = new Set<number>();
    for (const { content, special } of this.#engine.added_tokens) {
      if (!special && !alsoControl?.(content)) continue;
      for (let at = text.indexOf(content); at >= 0; at = text.indexOf(content, at + 1)) {
        if (plain.some(([start, end]) => start < at + content.length && at < end)) breaks.add(at + 1);
      }
    }
    const broken = text.replace(/./gs, (unit, at: number) => (breaks.has(at) ? mark + unit : unit));
    const engine = this.#engine as unknown as { pre_tokenizer: ((text: string, options: unknown) => string[]) | null };
    const split = engine.pre_tokenizer;
    engine.pre_tokenizer = (part, given) => split?.(part.replaceAll(mark, ''), given) ?? [part.replaceAll(mark, '')];
    try {
      return this.#tokenize(broken).slice(0, limit);
    } finally {
      engine.pre_tokenizer = split;
    }
  }

  /** @internal What a model wrote, untidied. Special tokens have no text, nor have the ids that pad a vocabulary. */
  textOf(ids: readonly number[]): string {
    const known = ids.filter((id) => this.#engine.id_to_token(id) !== undefined);
    const options = { skip_special_tokens: true, clean_up_tokenization_spaces: false };
    return known.length === 0 ? '' : this.#engine.decode(known, options);
  }

  /** @internal */
  specialId(text: string): number | undefined {
    return this.#engine.added_tokens.find(({ content, special }) => special && content === text)?.id;
  }

  readonly #tokenize = (text: string): number[] => {
    // A lone surrogate is read as it would be after a trip through UTF-8.
    const { ids } = this.#engine.encode(Buffer.from(text).toString(), { add_special_tokens: false });
    return ids.filter((id) => id !== undefined);
  };
}
