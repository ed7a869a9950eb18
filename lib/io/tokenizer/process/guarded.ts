// Encodes a text in parts of which control tokens are only text. The library has no such setting. So a second tokenizer
// knows the control tokens under names that nobody can guess, and those are written in wherever a token is meant.
import { firstWhere } from '../../../support/collections.js';
import { Config } from '../../json.js';
import type { JsonObject } from '../../json.js';
import type { Binding } from '../binding.js';
import type { Span } from '../protocol.js';
import type { AddedToken } from './added-tokens.js';
import type { Definition } from './definition.js';
import { offsetsOf, Splitter } from './splitter.js';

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
function withRenamed(model: Config, names: ReadonlyMap<string, string>): JsonObject {
  const rename = (token: string): string => names.get(token) ?? token;
  const vocab = model.get('vocab');
  if (Array.isArray(vocab)) {
    return { ...model.fields, vocab: (vocab as [string, number][]).map(([token, score]) => [rename(token), score]) };
  }
  const prefix = model.string('continuing_subword_prefix', '');
  const merges = (model.get('merges') as (string | string[])[] | undefined)?.filter((merge) => {
    const [first, second] = typeof merge === 'string' ? merge.split(' ') : merge;
    return ![first, second, first + second.slice(prefix.length)].some((token) => names.has(token));
  });
  const entries = Object.entries(model.object('vocab').fields).map(([token, id]) => [rename(token), id]);
  return { ...model.fields, vocab: Object.fromEntries(entries), merges };
}

/** In small letters, which no normalizer changes. */
function secretName(): string {
  return String.fromCharCode(...crypto.getRandomValues(new Uint8Array(32)).map((byte) => 97 + (byte % 26)));
}

export class GuardedSplitter {
  private readonly splitter: Splitter;
  private readonly secrets: ReadonlyMap<number, string>;
  private readonly unknownId: number | undefined;

  /** `recognised` are the added tokens that the usual tokenizer finds. */
  constructor(
    binding: Binding,
    { parts, unknownId }: Definition,
    recognised: readonly AddedToken[],
    control: ReadonlyMap<number, AddedToken>,
  ) {
    this.unknownId = unknownId;
    this.secrets = new Map([...control.keys()].map((id) => [id, secretName()]));
    const inModel = [...control.values()].filter(({ id }) => id !== unknownId);
    const model = withRenamed(parts.object('model'), new Map(inModel.map(({ content }) => [content, secretName()])));
    const added = recognised.map((token) => ({ ...token, content: this.secrets.get(token.id) ?? token.content }));
    this.splitter = new Splitter(binding, new Config(parts.source, { ...parts.fields, model }), added);
  }

  /** Only the occurrences that are `meant` become control tokens. */
  async split(text: string, meant: readonly Occurrence[]): Promise<number[]> {
    let [rewritten, done] = ['', 0];
    for (const { id, span } of meant) {
      rewritten += `${text.slice(done, span[0])}${this.secrets.get(id)}`;
      done = span[1];
    }
    const { ids } = await this.splitter.split(rewritten + text.slice(done));
    const isControl = (id: number): boolean => this.secrets.has(id) && id !== this.unknownId;
    if (ids.filter(isControl).length === meant.filter(({ id }) => isControl(id)).length) return ids;
    throw new Error("a message spells a control token, which this model's tokenizer cannot read as text");
  }
}
