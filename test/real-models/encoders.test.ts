import { loadEmbedder, loadImageClassifier, loadReranker } from '../../lib/models/index.js';
import { assertAgrees, assertSameLabels, assertSamePixels, assertStaysCompiled } from '../models/encoder-fixtures.js';
import { exactPixels, images, passages, query, readResults } from '../models/encoder-fixtures.js';
import { orSkip } from './network.js';

const stored = readResults('real.json');
const crossEncoder = 'cross-encoder/ms-marco-MiniLM-L6-v2';

describe('real encoders', () => {
  for (const [name, { means, step }] of Object.entries(stored.text).filter(([model]) => model !== crossEncoder)) {
    it(`${name} gives the hidden states of transformers, in one graph`, async function () {
      const embedder = await orSkip(this, loadEmbedder(name));
      await embedder.warmup();
      const vectors = await assertStaysCompiled(embedder, 1, () => embedder.embed(passages));
      assertAgrees(
        vectors.flatMap((vector) => [...vector]),
        means,
        step,
      );
      embedder.dispose();
    });
  }

  it(`${crossEncoder} gives the logits of transformers, in one graph`, async function () {
    const reranker = await orSkip(this, loadReranker(crossEncoder));
    await reranker.warmup();
    const scores = await assertStaysCompiled(reranker, 1, () => reranker.score(query, passages));
    assertAgrees(scores, stored.text[crossEncoder].logits);
    reranker.dispose();
  });

  it(`${crossEncoder} stays within 2% with 8-bit weights`, async function () {
    const reranker = await orSkip(this, loadReranker(crossEncoder, { quantize: 'int8' }));
    await reranker.warmup();
    const scores = await assertStaysCompiled(reranker, 1, () => reranker.score(query, passages));
    assertAgrees(scores, stored.text[crossEncoder].logits, 1, 0.02);
    await assertStaysCompiled(reranker, 1, () => reranker.score('', ['']));
    reranker.dispose();
  });

  for (const [name, results] of Object.entries(stored.image)) {
    it(`${name} gives the logits, pixels and labels of transformers`, async function () {
      const classifier = await orSkip(this, loadImageClassifier(name));
      await classifier.warmup();
      await assertSamePixels(classifier, results);
      await assertStaysCompiled(classifier, images.length + 1, () => assertSameLabels(classifier, results));
      await assertStaysCompiled(classifier, 2, () => classifier.classify(images[0]));
      const logits = await classifier.module.forward(exactPixels(results.side)).data('float32');
      assertAgrees(logits, results.logits, results.step);
      classifier.dispose();
    });
  }
});
