// Reads a tokenizer.json in steps. Nearly all of it is one or two long tables, which are read entry by entry.
import type { Steps } from '../../support/steps.js';
import { Config, isJsonObject } from '../json.js';

/** Unigram gives each token a score, and the other models give it an id. */
export type VocabularyEntry = readonly [token: string, idOrScore: number];

export interface Tables {
  readonly vocabulary: readonly VocabularyEntry[];
  readonly hasScores: boolean;
  /** BPE's pairs of tokens. Older files join the two with a space. */
  readonly merges: readonly (string | readonly string[])[];
}

/** Where there are `tables`, the config has stand-ins for them. */
export interface Definition {
  readonly config: Config;
  readonly tables?: Tables;
}

export const entriesPerStep = 1024;

const space = '[ \\t\\n\\r]*';
const string = String.raw`"((?:[^"\\\x00-\x1f]|\\.)*)"`;
const number = String.raw`(-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)`;

function unescape(text: string): string {
  return text.includes('\\') ? (JSON.parse(`"${text}"`) as string) : text;
}

interface TableForm<Entry> {
  readonly brackets: '{}' | '[]';
  /** The parts of an entry, between which there may be white space. */
  readonly parts: readonly string[];
  readonly read: (found: RegExpExecArray) => Entry;
}

const vocabularyEntry = (found: RegExpExecArray): VocabularyEntry => [unescape(found[1]), Number(found[2])];
const ids: TableForm<VocabularyEntry> = { brackets: '{}', parts: [string, ':', number], read: vocabularyEntry };
const scores: TableForm<VocabularyEntry> = {
  brackets: '[]',
  parts: ['\\[', string, ',', number, '\\]'],
  read: vocabularyEntry,
};
const joinedPairs: TableForm<string> = { brackets: '[]', parts: [string], read: (found) => unescape(found[1]) };
const pairs: TableForm<string[]> = {
  brackets: '[]',
  parts: ['\\[', string, ',', string, '\\]'],
  read: (found) => [unescape(found[1]), unescape(found[2])],
};

/** Takes a table's place, to show afterwards that the right one was cut out. No file holds a lone surrogate. */
const marker = '\ud800table';

/** The entries of the first table under `key` that has this form, and the text with the marker in its place. */
function* cutTable<Entry>(
  text: string,
  key: string,
  { brackets, parts, read }: TableForm<Entry>,
): Steps<{ entries: Entry[]; rest: string } | undefined> {
  const opening = new RegExp(`"${key}"${space}:${space}\\${brackets[0]}`).exec(text);
  if (opening === null) return undefined;
  const pattern = new RegExp(['', ...parts, `[,\\${brackets[1]}]`].join(space), 'y');
  const start = (pattern.lastIndex = opening.index + opening[0].length);
  const entries: Entry[] = [];
  do {
    const found = pattern.exec(text);
    if (found === null) return undefined;
    if (entries.push(read(found)) % entriesPerStep === 0) yield;
  } while (text[pattern.lastIndex - 1] === ',');
  return { entries, rest: text.slice(0, start - 1) + JSON.stringify(marker) + text.slice(pattern.lastIndex) };
}

/** Gives nothing for a text that is not as expected, which is then left to the reader of whole files and its errors. */
export function* parseDefinition(path: string, text: string): Steps<Definition | undefined> {
  try {
    const withIds = yield* cutTable(text, 'vocab', ids);
    const vocabulary = withIds ?? (yield* cutTable(text, 'vocab', scores));
    if (vocabulary === undefined) return undefined;
    const merges =
      (yield* cutTable(vocabulary.rest, 'merges', pairs)) ?? (yield* cutTable(vocabulary.rest, 'merges', joinedPairs));
    const fields: unknown = JSON.parse((merges ?? vocabulary).rest);
    if (!isJsonObject(fields) || !isJsonObject(fields.model)) return undefined;
    if (fields.model.vocab !== marker || (merges !== undefined && fields.model.merges !== marker)) return undefined;
    const model = { ...fields.model, vocab: withIds ? {} : [['', 0]], ...(merges && { merges: [] }) };
    return {
      config: new Config(path, { ...fields, model }),
      tables: { vocabulary: vocabulary.entries, hasScores: withIds === undefined, merges: merges?.entries ?? [] },
    };
  } catch {
    return undefined;
  }
}
