// Encodes a text in parts of which control tokens are only text. The library has no such setting. So a second tokenizer
// knows the control tokens under names that nobody can guess, and those are written in wherever a token is meant.
import { firstWhere } from '../../../support/collections.js';
import type { Config } from '../../json.js';
import type { Binding } from '../binding.js';
import type { Span } from '../protocol.js';
import type { AddedToken } from './added-tokens.js';
import { offsetsOf, secretName, Splitter } from './splitter.js';
import { parseVocab, withExactScores } from './tables.js';
import type { Tables } from './tables.js';

export type NumberedToken = AddedToken & { readonly id: number };

interface Occurrence {
  readonly id: number;
  readonly span: Span;
}

/** Where each control token stands in the text, without the white space that it swallowed. */
export async function findControlTokens(
  splitter: Splitter,
  text: string,
  control: ReadonlyMap<number, AddedToken>,
  unknownId: number | undefined,
): Promise<{ ids: number[]; found: Occurrence[] }> {
  const { ids, encoding } = await splitter.split(text);
  const offsets = ids.some((id) => control.has(id)) ? offsetsOf(text, encoding) : [];
  const found = ids.flatMap((id, at): Occurrence[] => {
    const content = control.get(id)?.content;
    if (content === undefined) return [];
    const covered = text.slice(offsets[2 * at], offsets[2 * at + 1]);
    // The model also gives this one for text that it has no token for.
    if (id === unknownId && covered.trim() !== content) return [];
    const spelled = covered.includes(content) ? content : covered.trim();
    const start = offsets[2 * at] + covered.indexOf(spelled);
    return [{ id, span: [start, start + spelled.length] }];
  });
  return { ids, found };
}

export function overlaps([start, end]: Span, sorted: readonly Span[]): boolean {
  for (let at = firstWhere(sorted.length, (index) => sorted[index][1] > start); sorted[at]?.[0] < end; at++) {
    if (sorted[at][0] < sorted[at][1]) return true;
  }
  return false;
}

/** Some models have a control token among their own, and would make it from plain text. */
function withRenamed(parts: Config, tables: Tables, names: ReadonlyMap<string, string>): Tables {
  const rename = (token: string): string => names.get(token) ?? token;
  const vocab = parseVocab(parts.source, tables);
  if (Array.isArray(vocab)) return withExactScores(vocab.map(([token, score]) => [rename(token), score]));
  const prefix = parts.object('model').string('continuing_subword_prefix', '');
  const merges = (JSON.parse(tables.merges ?? 'null') as (string | string[])[] | null)?.filter((merge) => {
    const [first, second] = typeof merge === 'string' ? merge.split(' ') : merge;
    return ![first, second, first + second.slice(prefix.length)].some((token) => names.has(token));
  });
  const entries = Object.entries(vocab).map(([token, id]) => [rename(token), id]);
  return { vocab: JSON.stringify(Object.fromEntries(entries)), merges: JSON.stringify(merges) };
}

export class GuardedSplitter {
  private readonly splitter: Splitter;
  private readonly secrets: ReadonlyMap<number, string>;
  /** The library numbers the renamed tokens anew. */
  private readonly modelIds: ReadonlyMap<number, number>;

  /** `recognised` are the added tokens that the usual tokenizer finds. */
  constructor(
    binding: Binding,
    { parts, tables }: { parts: Config; tables: Tables },
    recognised: readonly NumberedToken[],
    control: ReadonlyMap<number, NumberedToken>,
    private readonly unknownId: number | undefined,
  ) {
    this.secrets = new Map([...control.keys()].map((id) => [id, secretName()]));
    const inModel = [...control.values()].filter(({ id }) => id !== unknownId);
    const names = new Map(inModel.map(({ content }) => [content, secretName()]));
    this.splitter = new Splitter(binding, parts, withRenamed(parts, tables, names));
    const added = recognised.map((token) => ({ ...token, content: this.secrets.get(token.id) ?? token.content }));
    this.modelIds = new Map(this.splitter.add(added).map((own, at) => [own, added[at].id]));
  }

  /** Only the occurrences that are `meant` become control tokens. */
  async split(text: string, meant: readonly Occurrence[]): Promise<number[]> {
    let [rewritten, done] = ['', 0];
    for (const { id, span } of meant) {
      rewritten += `${text.slice(done, span[0])}${this.secrets.get(id)}`;
      done = span[1];
    }
    const ids = (await this.splitter.split(rewritten + text.slice(done))).ids.map((id) => this.modelIds.get(id) ?? id);
    const isControl = (id: number): boolean => this.secrets.has(id) && id !== this.unknownId;
    if (ids.filter(isControl).length === meant.filter(({ id }) => isControl(id)).length) return ids;
    throw new Error("a message spells a control token, which this model's tokenizer cannot read as text");
  }
}
