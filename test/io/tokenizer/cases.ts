// The tokenizers of scripts/make-tokenizer-fixtures.py, with Python's results.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { loadTokenizer } from '../../../lib/models/index.js';
import { scratchFolder } from '../scratch.js';

type Json = Record<string, any>;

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
  bases: Record<string, Json>;
  cases: (Case & { expected: Json })[];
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
