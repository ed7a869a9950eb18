// One tokenizer in the tokenizer process.
import { Config } from '../../json.js';
import type { JsonObject } from '../../json.js';
import { wordLevel } from '../binding.js';
import type { Binding, NativeEncoding } from '../binding.js';
import type { Description, EncodeTask, Source, Tokens } from '../protocol.js';
import type { TemplatePart } from '../template.js';
import { unsettledTokens } from '../truncation.js';
import type { AddedToken } from './added-tokens.js';
import { buildDefinition } from './definition.js';
import type { Definition } from './definition.js';
import { findControlTokens, GuardedSplitter, overlaps } from './guarded.js';
import { create, offsetsOf, Splitter } from './splitter.js';

/** No token has these ids. */
const placeholders = [2 ** 31 - 2, 2 ** 31 - 1];

/** Learns it from what the post-processor does to one placeholder for each text. */
async function templateOf(binding: Binding, parts: Config, second: 'b' | null): Promise<TemplatePart[]> {
  const model = wordLevel({ a: placeholders[0], b: placeholders[1] });
  const probe = create(binding, new Config(parts.source, { model, post_processor: parts.get('post_processor') }));
  const encoding = await probe.encode('a', second, { addSpecialTokens: true });
  const types = encoding.getTypeIds();
  return encoding.getIds().map((id, at) => {
    const text = placeholders.indexOf(id);
    return text < 0 ? { type: types[at], special: id } : { type: types[at], text };
  });
}

/** The model sees one word at a time, so more text cannot change the tokens of a word that ended well before the cut. */
function isSettled(encoding: NativeEncoding, count: number): boolean {
  const length = encoding.getLength();
  if (count === 0) return true;
  if (length < count + unsettledTokens) return false;
  return (encoding.tokenToWord(count - 1) ?? Infinity) + 2 < (encoding.tokenToWord(length - 1) ?? 0);
}

export class Engine {
  private readonly splitter: Splitter;
  private readonly added: readonly AddedToken[];
  /** The added tokens that are found in a text. */
  private readonly recognised: readonly AddedToken[];
  private readonly unknownId: number | undefined;
  /** Its tables are large, so it is let go once it has been described. */
  private definition: Definition | undefined;
  private guarded: { readonly key: string; readonly splitter: GuardedSplitter } | undefined;

  constructor(
    private readonly binding: Binding,
    private readonly source: Source,
  ) {
    const { parts, added, unknownId, splitsSpecialTokens } = (this.definition = buildDefinition(source));
    this.recognised = added.filter(({ special }) => !(special && splitsSpecialTokens));
    this.unknownId = unknownId;
    this.splitter = new Splitter(binding, parts, this.recognised);
    this.added = added;
  }

  async describe(): Promise<Description> {
    const { parts, added, named, vocabulary, padId, padsLeft, truncatesLeft } =
      this.definition ?? buildDefinition(this.source);
    this.definition = undefined;
    const tokens: (string | undefined)[] = [];
    for (const [token, id] of vocabulary) tokens[id] = token;
    const vocab = parts.object('model').get('vocab');
    // Unigram may list a token twice.
    if (Array.isArray(vocab)) (vocab as [string, number][]).forEach(([token], id) => (tokens[id] = token));
    const { native } = this.splitter;
    for (const { id, content } of added) {
      const own = native.tokenToId(content);
      tokens[id] = own === null ? content : (native.idToToken(own) ?? content);
    }
    const tokenEnds = new Uint32Array(tokens.length);
    for (let id = 0, end = 0; id < tokens.length; id++) tokenEnds[id] = end += tokens[id]?.length ?? 0;
    const model = parts.object('model');
    return {
      tokens: tokens.join(''),
      tokenEnds,
      added,
      named: Object.fromEntries(named),
      decoder: (parts.get('decoder') as JsonObject | undefined) ?? null,
      templates: [await templateOf(this.binding, parts, null), await templateOf(this.binding, parts, 'b')],
      padId,
      padsLeft,
      truncatesLeft,
      isBpe: model.has('type') ? model.get('type') === 'BPE' : model.has('merges'),
    };
  }

  async encode({ text, count, fromEnd, isCut, withOffsets, guard }: EncodeTask): Promise<Tokens | undefined> {
    this.definition = undefined;
    if (guard !== undefined) return { ids: (await this.encodeGuarded(text, guard)).slice(0, count) };
    const { ids, encoding } = await this.splitter.split(text);
    if (isCut && !isSettled(encoding, count)) return undefined;
    const start = fromEnd ? Math.max(0, ids.length - count) : 0;
    const offsets = withOffsets ? offsetsOf(text, encoding).slice(2 * start, 2 * (start + count)) : undefined;
    return { ids: ids.slice(start, start + count), offsets };
  }

  decode(tokens: readonly string[]): string {
    return this.splitter.native.getDecoder()?.decode(tokens) ?? tokens.join(' ');
  }

  private async encodeGuarded(text: string, guard: NonNullable<EncodeTask['guard']>): Promise<number[]> {
    const wanted = new Set(guard.control);
    const control = new Map(this.added.filter(({ id }) => wanted.has(id)).map((token) => [token.id, token]));
    const { ids, found } = await findControlTokens(this.splitter, text, control, this.unknownId);
    const meant = found.filter(({ span }) => !overlaps(span, guard.plain));
    if (meant.length === found.length) return ids;
    const key = guard.control.join();
    if (this.guarded?.key !== key) {
      const splitter = new GuardedSplitter(this.binding, buildDefinition(this.source), this.recognised, control);
      this.guarded = { key, splitter };
    }
    return await this.guarded.splitter.split(text, meant);
  }
}
