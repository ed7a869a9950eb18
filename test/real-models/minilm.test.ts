import assert from 'node:assert/strict';
import { loadEmbedder } from '../../lib/models/index.js';
import type { Embedder } from '../../lib/models/index.js';
import { assertFewCompilesByDefault, assertNoLengthCompiles, assertOneGraph } from '../models/compiled-forward.js';
import { assertRowsClose, assertSameTokens, floats, readFixture, texts } from '../models/fixtures.js';
import type { StoredTokens } from '../models/fixtures.js';
import { orSkip } from './network.js';

const model = 'sentence-transformers/all-MiniLM-L6-v2';
const stored = readFixture<{ tokens: StoredTokens; embeddings: string }>('minilm.json');
const expected = floats(stored.embeddings);

describe(model, () => {
  let embedder: Embedder;
  before(async function () {
    embedder = await orSkip(this, loadEmbedder(model));
  });

  it("gives Python's tokens, and truncates at 256", () => {
    assert.equal(embedder.tokenizer.maxLength, 256);
    assertSameTokens(embedder.tokenizer, stored.tokens);
  });

  describe('eagerly', () => {
    function forward(batch: readonly string[]): Float32Array {
      const { ids, mask, typeIds } = embedder.tokenizer.encodeBatch(batch);
      return embedder.module.forward(ids, mask, typeIds).dataSync('float32');
    }

    it('gives the vectors of sentence-transformers for each text alone', () => {
      assertRowsClose(
        texts.map((text) => forward([text])),
        expected,
      );
    });

    it('gives them in one padded batch', () => assertRowsClose([forward(texts)], expected));
    it('gives them while it compiles', async () => assertRowsClose(await embedder.embed(texts), expected));
  });

  describe('when warm', () => {
    before(() => embedder.warmup());

    it('gives them for each text alone', async () => {
      assertRowsClose((await Promise.all(texts.map((text) => embedder.embed([text])))).flat(), expected);
    });

    it('gives them in padded batches', async () => assertRowsClose(await embedder.embed(texts), expected));
    it('runs one graph, in at most 60 launches', () => assertOneGraph(embedder, 60));
    it('compiles for no length or batch', () => assertNoLengthCompiles(embedder));
    it('takes at most 4 compiles for lengths 1 to 256 by default', () => assertFewCompilesByDefault(embedder));
  });
});
