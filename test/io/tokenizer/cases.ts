// The tokenizers of scripts/make-tokenizer-fixtures.py, with Python's results.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { loadTokenizer } from '../../../lib/models/index.js';
import { scratchFolder } from '../scratch.js';

type Json = Record<string, unknown>;
type Base = Json & { model: Json & { vocab: object } };

/** A result is null where Python's library panicked. */
interface Expected {
  whole: (object | null)[];
  cut: (object | null)[];
  maxLength: number | null;
  batch?: { input_ids: number[][] };
}

/** A tokenizer.json is its base with changes. */
export interface Case {
  base: string | null;
  parts?: Json;
  model?: Json;
  files?: Record<string, Json | string | Buffer>;
}

const path = process.env.TEST_TOKENIZER_FIXTURE ?? new URL('../../fixtures/tokenizers.json.gz', import.meta.url);

export const { texts, bases, cases } = JSON.parse(gunzipSync(readFileSync(path)).toString()) as {
  texts: string[];
  bases: Record<string, Base>;
  cases: (Case & { expected: Expected })[];
};

export function folderOf({ base, parts, model, files }: Case): string {
  const folder = scratchFolder();
  const definition = base && { ...bases[base], model: { ...bases[base].model, ...model }, ...parts };
  const all = {
    'tokenizer_config.json': { tokenizer_class: 'PreTrainedTokenizerFast' },
    ...(definition && { 'tokenizer.json': definition }),
    ...files,
  };
  for (const [name, content] of Object.entries(all)) {
    const isRaw = typeof content === 'string' || Buffer.isBuffer(content);
    writeFileSync(join(folder, name), isRaw ? content : JSON.stringify(content));
  }
  return folder;
}

export const load = (files: Case) => loadTokenizer(folderOf(files));
