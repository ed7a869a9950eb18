// The list of a commit's files. It tells whether a 404 that gives no reason means that a file is absent.
import { isJsonObject } from '../json.js';
import { askApi } from './client.js';
import type { Address, Page } from './client.js';
import { Retries } from './retry.js';
import type { Connection } from './settings.js';

/** Of 1,000 files each, on the hub itself. */
const maxPages = 100;

type Ask = (path: string) => Promise<Page>;

function namesIn(entries: unknown, key: string): string[] {
  const names = Array.isArray(entries) ? entries.map((entry) => isJsonObject(entry) && entry[key]) : undefined;
  if (names?.every((name) => typeof name === 'string')) return names;
  throw new Error('the answer is not a list of files');
}

async function fromTree(ask: Ask, { model, revision }: Address): Promise<string[]> {
  const pages: string[][] = [];
  for (let query: string | undefined = '?recursive=true'; query !== undefined;) {
    if (pages.length === maxPages) throw new Error(`the list has more than ${maxPages} pages`);
    const { json, nextQuery }: Page = await ask(`models/${model}/tree/${revision}${query}`);
    pages.push(namesIn(json, 'path'));
    query = nextQuery;
  }
  return pages.flat();
}

async function fromSummary(ask: Ask, { model, revision }: Address): Promise<string[]> {
  const { json } = await ask(`models/${model}/revision/${revision}`);
  const { sha = revision, siblings } = isJsonObject(json) ? json : { siblings: undefined };
  if (sha !== revision) throw new Error('the list is that of another commit');
  return namesIn(siblings, 'rfilename');
}

/** `known` is a file at the commit. A list that lacks it cannot be whole. Mirrors serve one form or the other. */
export async function listFiles(connection: Connection, known: Address, signal?: AbortSignal): Promise<Set<string>> {
  const ask: Ask = (path) => new Retries(signal).run(() => askApi(connection, path, signal));
  const read = async (form: typeof fromTree): Promise<Set<string>> => {
    const files = new Set(await form(ask, known));
    if (!files.has(known.file)) throw new Error(`the list lacks ${known.file}`);
    return files;
  };
  return read(fromTree).catch(() => read(fromSummary));
}
