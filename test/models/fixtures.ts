// What scripts/make-model-fixtures.py stored.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import type { Encoding, Tokenizer } from '../../lib/models/index.js';

type StoredText = string | [unit: string, count: number];

export interface StoredTokens {
  maxLength: number;
  ids: number[][];
  pairs: Encoding[];
}

/** Floats are stored in base64. */
interface TinyResults {
  tokens: StoredTokens;
  embeddings: string;
  prefixed: string;
  pooled: Record<string, string>;
  batch: Record<'ids' | 'mask' | 'typeIds', number[][]>;
  hidden: Record<string, string>;
  hiddenWithoutTypes: string;
}

export function fixturePath(name: string): string {
  return fileURLToPath(new URL(`../fixtures/models/${name}`, import.meta.url));
}

export function readFixture<T>(name: string): T {
  return JSON.parse(readFileSync(fixturePath(name), 'utf8')) as T;
}

const expand = (text: StoredText): string => (typeof text === 'string' ? text : text[0].repeat(text[1]));
const stored = readFixture<{ texts: StoredText[]; pairs: StoredText[][] }>('texts.json');

export const texts = stored.texts.map(expand);
export const pairs = stored.pairs.map(([first, second]) => [expand(first), expand(second)] as const);
export const tinyBert = fixturePath('tiny-bert');
export const tinyResults = readFixture<TinyResults>('tiny-bert.json');

export function floats(base64: string): Float32Array {
  return new Float32Array(Uint8Array.from(Buffer.from(base64, 'base64')).buffer);
}

/** `rows`, one after the other, must be `expected`. */
export function assertRowsClose(
  rows: readonly ArrayLike<number>[],
  expected: ArrayLike<number>,
  tolerance = 1e-4,
): void {
  const actual = rows.flatMap((row) => Array.from(row));
  assert.equal(actual.length, expected.length);
  actual.forEach((value, at) => {
    if (Math.abs(value - expected[at]) <= tolerance) return;
    assert.fail(`row ${Math.floor(at / rows[0].length)} has ${value} where ${expected[at]} is expected`);
  });
}

export function assertSameTokens(tokenizer: Tokenizer, { maxLength, ...expected }: StoredTokens): void {
  texts.forEach((text, index) => {
    assert.deepEqual(tokenizer.encode(text, { maxLength }).ids, expected.ids[index], JSON.stringify(text.slice(0, 60)));
  });
  pairs.forEach((pair, index) => {
    assert.deepEqual(tokenizer.encode(pair, { maxLength }), expected.pairs[index], `pair ${index}`);
  });
}
