// The small random models that scripts/tiny_models.py saves.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { editedModel } from './edited-model.js';
import type { Edit } from './edited-model.js';
import { fixturePath } from './fixtures.js';

const folderOf = (name: string): string => fixturePath(`../architectures/${name}`);

/** A copy of the model, with the tokenizer of another fixture, such as `decoders/tiny-llama`. */
export function tinyModel(name: string, tokenizer: string, edits: Readonly<Record<string, Edit>> = {}): string {
  const from = fixturePath(`../${tokenizer}`);
  const files = readdirSync(from).filter((file) => /^(?:tokenizer|chat_template)/.test(file));
  const borrowed = Object.fromEntries(files.map((file) => [file, readFileSync(join(from, file))]));
  return editedModel(edits, editedModel(borrowed, folderOf(name)));
}

export function resultsOf<Results>(name: string): Results {
  return JSON.parse(readFileSync(join(folderOf(name), 'results.json'), 'utf8')) as Results;
}
