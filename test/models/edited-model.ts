// Copies of the tiny model with some files changed.
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { loadSafetensors } from '../../lib/index.js';
import type { StoredTensor } from '../io/safetensors-bytes.js';
import { scratchFolder } from '../io/scratch.js';
import { tinyBert } from './fixtures.js';

/** Null removes a file, and a plain object is merged into its JSON, if any. Anything else replaces it. */
export type Edit = null | string | Uint8Array | unknown[] | Record<string, unknown>;

export function editedModel(edits: Readonly<Record<string, Edit>>, base = tinyBert): string {
  const folder = scratchFolder();
  cpSync(base, folder, { recursive: true });
  for (const [file, edit] of Object.entries(edits)) {
    const path = join(folder, file);
    mkdirSync(dirname(path), { recursive: true });
    if (edit === null) rmSync(path);
    else if (typeof edit === 'string' || edit instanceof Uint8Array) writeFileSync(path, edit);
    else if (Array.isArray(edit) || !existsSync(path)) writeFileSync(path, JSON.stringify(edit));
    else writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, 'utf8')), ...edit }));
  }
  return folder;
}

export async function tinyWeights(): Promise<[string, StoredTensor & { data: Float32Array }][]> {
  const weights = Object.entries(await loadSafetensors(join(tinyBert, 'model.safetensors')));
  return weights.map(([key, value]) => [key, { dtype: 'F32', shape: value.shape, data: value.dataSync('float32') }]);
}
