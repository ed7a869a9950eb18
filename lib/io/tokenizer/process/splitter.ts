// The library's tokenizer without the special tokens that go around a text.
import { messageOf } from '../../../support/describe.js';
import { Config } from '../../json.js';
import { wordLevel } from '../binding.js';
import type { Binding, NativeEncoding, NativeTokenizer } from '../binding.js';
import type { AddedToken } from './added-tokens.js';
import { partNames, stepsOf } from './components.js';

/** The library's errors name a column of a text that the user has never seen, and often not the part. */
function explain(binding: Binding, parts: Config, cause: unknown): Error {
  const isBad = (name: string): boolean => {
    try {
      return !binding({ model: wordLevel(), [name]: parts.get(name) });
    } catch {
      return true;
    }
  };
  const problem = messageOf(cause).replace(/ at line \d+ column \d+$/, '');
  return parts.error(`its ${partNames.find(isBad) ?? 'added_tokens'} cannot be used: ${problem}`);
}

export function create(binding: Binding, parts: Config, added: readonly AddedToken[] = []): NativeTokenizer {
  try {
    return binding({ ...parts.fields, added_tokens: added });
  } catch (cause) {
    throw explain(binding, parts, cause);
  }
}

export class Splitter {
  readonly native: NativeTokenizer;
  /** The library numbers the added tokens itself, and so otherwise than the model if some are left out or renamed. */
  private readonly modelIds = new Map<number, number>();

  constructor(binding: Binding, parts: Config, added: readonly AddedToken[]) {
    // These trim the offsets.
    const processors = stepsOf(parts.object('post_processor'))
      .filter((step) => step.has('trim_offsets'))
      .map((step) => step.fields);
    const trimming = new Config(parts.source, { ...parts.fields, post_processor: { type: 'Sequence', processors } });
    this.native = create(binding, trimming, added);
    for (const { id, content } of added) {
      const own = this.native.tokenToId(content);
      if (own !== null && own !== id) this.modelIds.set(own, id);
    }
  }

  async split(text: string): Promise<{ ids: number[]; encoding: NativeEncoding }> {
    const encoding = await this.native.encode(text, null, { addSpecialTokens: false });
    const ids = encoding.getIds();
    return { ids: this.modelIds.size === 0 ? ids : ids.map((id) => this.modelIds.get(id) ?? id), encoding };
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
