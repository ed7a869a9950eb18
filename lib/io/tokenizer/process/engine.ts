// One tokenizer in the tokenizer process.
import type { Config, JsonObject } from '../../json.js';
import { withoutModel } from '../binding.js';
import type { Binding, NativeEncoding, NativeTokenizer } from '../binding.js';
import type { Description, EncodeTask, Source, Tokens, Vocabulary } from '../protocol.js';
import type { TemplatePart } from '../template.js';
import { unsettledTokens } from '../truncation.js';
import { buildDefinition } from './definition.js';
import { findControlTokens, GuardedSplitter, overlaps } from './guarded.js';
import type { NumberedToken } from './guarded.js';
import { explain, offsetsOf, secretName, Splitter } from './splitter.js';
import { listVocabulary, parseVocab, readSaved } from './tables.js';

/** No token has these ids. */
const placeholders = [2 ** 31 - 2, 2 ** 31 - 1];

/** Learns it from what the post-processor does to one placeholder for each text. */
async function templateOf(binding: Binding, parts: Config, second: 'b' | null): Promise<TemplatePart[]> {
  let probe: NativeTokenizer;
  try {
    probe = withoutModel(
      binding,
      { post_processor: parts.get('post_processor') },
      { a: placeholders[0], b: placeholders[1] },
    );
  } catch (cause) {
    throw explain(binding, parts, cause);
  }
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
  private readonly parts: Config;
  private readonly added: readonly NumberedToken[];
  /** The added tokens that are found in a text. */
  private readonly recognised: readonly NumberedToken[];
  /** What the model gives for text that it has no token for. */
  private readonly unknownId: number | undefined;
  private readonly facts: Pick<
    Description,
    'named' | 'padId' | 'padsLeft' | 'truncatesLeft' | 'isBpe' | 'marksSubwords'
  >;
  private guarded: { readonly key: string; readonly splitter: GuardedSplitter } | undefined;

  constructor(
    private readonly binding: Binding,
    private readonly source: Source,
  ) {
    const { definition, tables } = buildDefinition(source);
    const { partsWith, added, named, padsLeft, truncatesLeft, splitsSpecialTokens } = definition;
    const { native } = (this.splitter = new Splitter(
      binding,
      partsWith(() => 0),
      tables,
    ));
    const isFound = ({ special }: { special: boolean }): boolean => !(special && splitsSpecialTokens);
    // A token that is not to be found is left to the model if that has it, or else takes its id under another name.
    const toAdd = added.filter((token) => isFound(token) || native.tokenToId(token.content) === null);
    const given = this.splitter.add(
      toAdd.map((token) => (isFound(token) ? token : { ...token, content: secretName() })),
    );
    const ids = new Map(toAdd.map(({ content }, at) => [content, given[at]]));
    const idOf = (token: string): number | undefined => ids.get(token) ?? native.tokenToId(token) ?? undefined;

    this.added = added.map((token) => ({ ...token, id: idOf(token.content) as number }));
    this.recognised = this.added.filter(isFound);
    this.parts = partsWith((token) => idOf(token) ?? 0);
    const model = this.parts.object('model');
    this.unknownId = model.has('unk_id') ? model.number('unk_id') : idOf(model.string('unk_token', ''));
    const isBpe = model.has('type') ? model.get('type') === 'BPE' : tables.merges !== undefined;
    const padToken = named.get('pad_token');
    // Padding is masked, so any id serves a model that names none.
    this.facts = {
      named: Object.fromEntries(named),
      padId: (padToken === undefined ? undefined : idOf(padToken)) ?? 0,
      padsLeft,
      truncatesLeft,
      isBpe,
      marksSubwords: model.string('continuing_subword_prefix', '') !== '',
    };
  }

  async describe(): Promise<Description> {
    const { binding, parts, added, facts } = this;
    const templates = [await templateOf(binding, parts, null), await templateOf(binding, parts, 'b')] as const;
    return { ...facts, added, templates, decoder: (parts.get('decoder') as JsonObject | undefined) ?? null };
  }

  vocabulary(): Vocabulary {
    const { source: path } = this.parts;
    const found = new Set(this.recognised);
    // The library may keep a token as it is after normalizing.
    const added = this.added.map(
      (token) =>
        [found.has(token) ? (this.splitter.native.idToToken(token.id) as string) : token.content, token.id] as const,
    );
    return listVocabulary(path, parseVocab(path, readSaved(this.source).tables), added);
  }

  async encode({
    text,
    count,
    fromEnd,
    isCut,
    withOffsets,
    withWords,
    guard,
  }: EncodeTask): Promise<Tokens | undefined> {
    if (guard !== undefined) return { ids: (await this.encodeGuarded(text, guard)).slice(0, count) };
    const { ids, encoding } = await this.splitter.split(text);
    if (isCut && !isSettled(encoding, count)) return undefined;
    const start = fromEnd ? Math.max(0, ids.length - count) : 0;
    const offsets = withOffsets ? offsetsOf(text, encoding).slice(2 * start, 2 * (start + count)) : undefined;
    const words = withWords ? encoding.getWordIds().slice(start, start + count) : undefined;
    return { ids: ids.slice(start, start + count), offsets, words };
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
      const { tables } = buildDefinition(this.source);
      const splitter = new GuardedSplitter(
        this.binding,
        { parts: this.parts, tables },
        this.recognised,
        control,
        this.unknownId,
      );
      this.guarded = { key, splitter };
    }
    return await this.guarded.splitter.split(text, meant);
  }
}
