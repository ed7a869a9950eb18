// Nearly all of a tokenizer.json is its vocabulary and merges. They go to the library as the text that they are, since
// parsing them here as well would double the time that a load takes.
import { Config, isJsonObject, parseJsonFile } from '../../json.js';
import { decoderFor } from '../../text.js';
import type { Source, SourceFile, Vocabulary } from '../protocol.js';

/** Each is JSON. */
export interface Tables {
  readonly vocab: string;
  readonly merges?: string;
}

/** Unigram lists its tokens with scores, and the other models give each an id. */
export type ParsedVocab = [token: string, score: number][] | Record<string, number>;

const maxTokenId = 2 ** 24;

export const hasScores = ({ vocab }: Tables): boolean => vocab.startsWith('[');

export function configOf(file: SourceFile | undefined): Config {
  return file === undefined ? new Config('', {}) : new Config(file.path, parseJsonFile(file.path, file.bytes));
}

function textOf({ path, bytes }: SourceFile): string {
  try {
    return decoderFor(bytes).decode(bytes);
  } catch (cause) {
    throw new Error(`${path}: is not text in UTF-8: save it as that`, { cause });
  }
}

function linesOf(file: SourceFile): string[] {
  return textOf(file)
    .replace(/\r?\n$/, '')
    .split(/\r?\n/);
}

/** Takes a table's place, to show afterwards that the right one was cut out. No file holds a lone surrogate. */
const marker = '\ud800table';

/** The first array or object under `key`, and the text with the marker in its place. */
function cut(text: string, key: string): { table?: string; rest: string } {
  const opening = new RegExp(`"${key}"\\s*:\\s*(?=[[{])`).exec(text);
  if (opening === null) return { rest: text };
  const start = opening.index + opening[0].length;
  // Steps over whole strings, a bounded number at a time, to the next bracket.
  const step = /(?:[^"[\]{}]+|"[^"\\]*(?:\\.[^"\\]*)*"){1,512}|./sy;
  step.lastIndex = start;
  for (let depth = 0, at = start; step.test(text); at = step.lastIndex) {
    if ('[{'.includes(text[at])) depth++;
    else if (']}'.includes(text[at]) && --depth === 0) {
      return {
        table: text.slice(start, at + 1),
        rest: text.slice(0, start) + JSON.stringify(marker) + text.slice(at + 1),
      };
    }
  }
  return { rest: text };
}

/** Gives nothing for a text that is not as expected, which is then left to the parser and its errors. */
function cutTables(file: SourceFile): { saved: Config; tables: Tables } | undefined {
  try {
    const vocab = cut(textOf(file), 'vocab');
    const merges = cut(vocab.rest, 'merges');
    const saved = new Config(file.path, JSON.parse(merges.rest));
    const model = saved.object('model');
    if (model.get('vocab') !== marker || model.get('merges') !== (merges.table && marker)) return undefined;
    return { saved, tables: { vocab: vocab.table as string, merges: merges.table } };
  } catch {
    return undefined;
  }
}

/** The tables, and the rest of tokenizer.json, which has no fields if the model has only the older files. */
export function readSaved({ files }: Source): { saved: Config; tables: Tables } {
  const { 'tokenizer.json': whole, 'vocab.txt': words, 'vocab.json': vocab, 'merges.txt': merges } = files;
  if (whole === undefined && words !== undefined) {
    const entries = linesOf(words).map((line, id) => `${JSON.stringify(line.replace(/\p{White_Space}+$/u, ''))}:${id}`);
    return { saved: new Config(words.path, {}), tables: { vocab: `{${entries.join()}}` } };
  }
  if (whole === undefined && vocab !== undefined && merges !== undefined) {
    const pairs = linesOf(merges).filter((line) => line !== '' && !line.startsWith('#version'));
    const tables = { vocab: JSON.stringify(configOf(vocab).fields), merges: JSON.stringify(pairs) };
    return { saved: new Config(vocab.path, {}), tables };
  }
  const quickly = whole && cutTables(whole);
  if (quickly !== undefined) return quickly;
  const saved = configOf(whole);
  const model = saved.object('model');
  if (!model.has('vocab')) throw saved.error('is not a tokenizer: it has no model with a vocab');
  return { saved, tables: { vocab: JSON.stringify(model.get('vocab')), merges: JSON.stringify(model.get('merges')) } };
}

export function parseVocab(path: string, { vocab }: Tables): ParsedVocab {
  const parsed = parseJsonFile(path, Buffer.from(vocab));
  if (Array.isArray(parsed) ? parsed.every(Array.isArray) : isJsonObject(parsed)) return parsed as ParsedVocab;
  throw new Error(`${path}: its vocab is neither an object of ids nor a list of tokens and scores`);
}

const powersOfTen = Array.from({ length: 23 }, (_, power) => Number(`1e${power}`));

/** The library reads a number as its digits over a power of ten, and so rounds twice. These digits survive that. */
function exactDigits(score: number): string {
  for (let power = powersOfTen.length - 1; power >= 0; power--) {
    const digits = Math.round(score * powersOfTen[power]);
    if (Math.abs(digits) < 1e19 && digits / powersOfTen[power] === score) return `${digits.toFixed(0)}e-${power}`;
  }
  return JSON.stringify(score);
}

/** transformers' classes parse the scores in Python, whose last bit decides between splits that are equally good. */
export function withExactScores(vocab: readonly (readonly [string, number])[]): Tables {
  return { vocab: `[${vocab.map(([token, score]) => `[${JSON.stringify(token)},${exactDigits(score)}]`).join()}]` };
}

/** `added` go over the model's own tokens. */
export function listVocabulary(
  path: string,
  vocab: ParsedVocab,
  added: readonly (readonly [string, number])[],
): Vocabulary {
  const tokens: (string | undefined)[] = Array.isArray(vocab) ? vocab.map(([token]) => token) : [];
  const place = (token: string, id: number): void => {
    if (id >= maxTokenId) throw new Error(`${path}: the id of ${JSON.stringify(token)} must be below ${maxTokenId}`);
    tokens[id] = token;
  };
  if (!Array.isArray(vocab)) for (const token of Object.keys(vocab)) place(token, vocab[token]);
  for (const [token, id] of added) place(token, id);
  const ends = new Uint32Array(tokens.length);
  for (let id = 0, end = 0; id < tokens.length; id++) ends[id] = end += tokens[id]?.length ?? 0;
  return { tokens: tokens.join(''), ends };
}
