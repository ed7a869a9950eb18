// The library's tokenizer without the special tokens that go around a text.
import { messageOf } from '../../../support/describe.js';
import type { Config } from '../../json.js';
import { withoutModel } from '../binding.js';
import type { Binding, NativeEncoding, NativeTokenizer } from '../binding.js';
import type { AddedToken } from './added-tokens.js';
import { partNames, stepsOf } from './components.js';
import type { Tables } from './tables.js';

/** The library's errors name a column of a text that the user has never seen, and often not the part. */
export function explain(binding: Binding, parts: Config, cause: unknown): Error {
  const isBad = (name: string): boolean => {
    try {
      withoutModel(binding, { [name]: parts.get(name) });
      return false;
    } catch {
      return true;
    }
  };
  const problem = messageOf(cause).replace(/ at line \d+ column \d+$/, '');
  return parts.error(`its ${partNames.find(isBad) ?? 'model'} cannot be used: ${problem}`);
}

/** In small letters, which no normalizer changes. */
export function secretName(): string {
  return String.fromCharCode(...crypto.getRandomValues(new Uint8Array(32)).map((byte) => 97 + (byte % 26)));
}

export class Splitter {
  readonly native: NativeTokenizer;

  constructor(
    private readonly binding: Binding,
    parts: Config,
    { vocab, merges }: Tables,
  ) {
    // These trim the offsets.
    const processors = stepsOf(parts.object('post_processor'))
      .filter((step) => step.has('trim_offsets'))
      .map((step) => step.fields);
    const { model, ...others } = parts.fields;
    const isBpe = parts.object('model').get('type') === 'BPE';
    // The tables go in as the last fields of the model, which is the last part.
    const head = JSON.stringify({ ...others, post_processor: { type: 'Sequence', processors }, model }).slice(0, -2);
    const tables = `"vocab":${vocab}${merges !== undefined || isBpe ? `,"merges":${merges ?? '[]'}` : ''}`;
    try {
      this.native = binding.Tokenizer.fromString(`${head}${head.endsWith('{') ? '' : ','}${tables}}}`);
    } catch (cause) {
      throw explain(binding, parts, cause);
    }
  }

  /** Returns their ids. */
  add(tokens: readonly AddedToken[]): number[] {
    const made = tokens.map(({ content, special, single_word, lstrip, rstrip, normalized }) => {
      const flags = { singleWord: single_word, leftStrip: lstrip, rightStrip: rstrip, normalized };
      return new this.binding.AddedToken(content, special, flags);
    });
    this.native.addAddedTokens(made);
    return tokens.map(({ content }) => this.native.tokenToId(content) as number);
  }

  async split(text: string): Promise<{ ids: number[]; encoding: NativeEncoding }> {
    const encoding = await this.native.encode(text, null, { addSpecialTokens: false });
    return { ids: encoding.getIds(), encoding };
  }
}

/** A start and an end for each token, in UTF-16 code units. */
export function offsetsOf(text: string, encoding: NativeEncoding): Uint32Array {
  const offsets = new Uint32Array(2 * encoding.getLength());
  encoding.getOffsets().forEach((span, at) => offsets.set(span, 2 * at));
  if (!/[\ud800-\udbff]/.test(text)) return offsets;
  const starts = [0];
  for (const character of text) starts.push(starts[starts.length - 1] + character.length);
  return offsets.map((point) => starts[point] ?? text.length);
}
