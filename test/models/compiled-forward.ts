// What is asked of the compiled forward pass, for the tiny model and the real one alike.
import assert from 'node:assert/strict';
import { compile, ones } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import type { Embedder } from '../../lib/models/index.js';

const maxCompiles = 4;

/** `embedder` is warm. */
export async function assertOneGraph(embedder: Embedder, maxLaunches: number): Promise<void> {
  for (const texts of [[''], ['the quick fox', 'a dog'], ['fox '.repeat(1000)]]) {
    const before = embedder.stats();
    await embedder.embed(texts);
    const after = embedder.stats();
    const expected = { ...before, calls: before.calls + 1, compiledRuns: before.compiledRuns + 1, graphBreaks: 0 };
    assert.deepEqual(after, { ...expected, kernelLaunches: after.kernelLaunches });
    const launches = after.kernelLaunches - before.kernelLaunches;
    assert.ok(launches > 0 && launches <= maxLaunches, `${launches} launches`);
  }
}

/** `embedder` is warm. The special tokens make 2 the least length. */
export async function assertNoLengthCompiles(embedder: Embedder): Promise<void> {
  const { compiles, eagerRuns } = embedder.stats();
  for (let words = 0; words + 2 <= embedder.tokenizer.maxLength; words++) await embedder.embed(['fox '.repeat(words)]);
  for (let batch = 2; batch <= 13; batch++) await embedder.embed(Array.from({ length: batch }, () => 'the lazy dog'));
  const after = embedder.stats();
  assert.deepEqual([after.compiles, after.eagerRuns], [compiles, eagerRuns]);
  assert.ok(compiles <= maxCompiles, `${compiles} compiles`);
}

/** As a user would compile the module, with no hint that sizes change. */
export async function assertFewCompilesByDefault({ module, tokenizer }: Embedder): Promise<void> {
  const forward = compile((ids: Tensor, mask: Tensor) => module.forward(ids, mask), { background: false });
  for (let length = 1; length <= tokenizer.maxLength; length++) {
    const [ids, mask] = [ones([1, length], { dtype: 'int64' }), ones([1, length], { dtype: 'int64' })];
    const result = forward(ids, mask);
    await result.data();
    if (length > 3 && length % 16 > 0) continue;
    assert.ok(result.sub(module.forward(ids, mask)).abs().amax().item() < 1e-4, `length ${length}`);
  }
  const { compiles, eagerRuns, graphBreaks } = forward.stats();
  assert.deepEqual({ eagerRuns, graphBreaks }, { eagerRuns: 0, graphBreaks: 0 });
  assert.ok(compiles <= maxCompiles, `${compiles} compiles`);
}
