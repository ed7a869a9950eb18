// What scripts/make-seq2seq-fixtures.py stored for generators.
import assert from 'node:assert/strict';
import type { GenerateOptions, TextGenerator } from '../../lib/models/index.js';

export interface GenerationCase {
  prompt: string;
  options: GenerateOptions;
  text: string;
  outputTokens: number;
}

/** All run at once. */
export async function assertGenerates(generator: TextGenerator, cases: readonly GenerationCase[]) {
  const found = cases.map(async ({ prompt, options }) => {
    const { text, outputTokens } = await generator.generate(prompt, options);
    return { prompt, options, text, outputTokens };
  });
  assert.deepEqual(await Promise.all(found), cases);
  assert.equal(generator.stats().heldCacheBytes, 0);
}
