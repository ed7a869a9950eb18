import assert from 'node:assert/strict';
import { loadEmbedder, loadReranker, QueueFullError } from '../../lib/models/index.js';
import { editedModel } from './edited-model.js';
import type { Edit } from './edited-model.js';
import {
  assertAgrees,
  assertStaysCompiled,
  fixture,
  paddedMeans,
  passages,
  query,
  readResults,
} from './encoder-fixtures.js';
import { assertRowsClose, floats, tinyBert } from './fixtures.js';

const stored = readResults('tiny.json').text;
const edited = (edits: Record<string, Edit>, name = 'tiny-bert'): string => editedModel(edits, fixture(name));
const sigmoid = (logit: number): number => 1 / (1 + Math.exp(-logit));

describe('encoders', () => {
  for (const [name, { means, logits }] of Object.entries(stored)) {
    it(`${name} gives the hidden states of transformers, padded and packed`, async () => {
      const embedder = await loadEmbedder(fixture(name));
      assertAgrees(await paddedMeans(embedder.module.encoder, embedder.tokenizer), means, 1, 1e-4);
      assertRowsClose(await embedder.embed(passages), floats(means));
    });

    it(`${name} gives the logits of transformers for pairs, and their sigmoid as scores`, async () => {
      const reranker = await loadReranker(fixture(name));
      const { ids, mask, typeIds } = reranker.tokenizer.encodeBatch(passages.map((text) => [query, text] as const));
      assertRowsClose([await reranker.module.forward(ids, mask, typeIds).data('float32')], floats(logits), 1e-5);
      assertRowsClose([await reranker.score(query, passages)], floats(logits).map(sigmoid), 1e-5);
    });
  }

  it('takes XLM-RoBERTa for RoBERTa, whose first two positions hold no token', async () => {
    const edits = { 'config.json': { model_type: 'xlm-roberta' }, 'tokenizer_config.json': { model_max_length: null } };
    const embedder = await loadEmbedder(edited(edits, 'tiny-roberta'));
    assert.equal(embedder.tokenizer.maxLength, 48);
    assertRowsClose(await embedder.embed(passages), floats(stored['tiny-roberta'].means));
  });
});

describe('the reranker', () => {
  const logits = floats(stored['tiny-bert'].logits);
  const identity = 'torch.nn.modules.linear.Identity';

  it('applies the activation that any version of sentence-transformers saved', async () => {
    const cases: [Record<string, Edit>, Float32Array][] = [
      [{ 'config.json': { sbert_ce_default_activation_function: identity } }, logits],
      [{ 'config.json': { sentence_transformers: { activation_fn: 'torch.nn.Tanh' } } }, logits.map(Math.tanh)],
      [
        {
          'modules.json': [{ type: 'sentence_transformers.models.Transformer' }],
          'config_sentence_transformers.json': JSON.stringify({ model_type: 'CrossEncoder', activation_fn: identity }),
        },
        logits,
      ],
    ];
    for (const [edits, expected] of cases) {
      assertRowsClose([await (await loadReranker(edited(edits))).score(query, passages)], expected);
    }
  });

  it('gives the model no token types unless model_input_names has them', async () => {
    const settings = { model_input_names: ['input_ids', 'attention_mask'] };
    const reranker = await loadReranker(edited({ 'tokenizer_config.json': settings }));
    const { ids, mask } = reranker.tokenizer.encodeBatch(passages.map((text) => [query, text] as const));
    const withoutTypes = await reranker.module.forward(ids, mask).data('float32');
    assert.ok(withoutTypes.some((logit, at) => Math.abs(logit - logits[at]) > 1e-2));
    assertRowsClose([await reranker.score(query, passages)], withoutTypes.map(sigmoid));
  });

  it('runs concurrent calls as one graph, and compiles nothing once warm', async () => {
    const reranker = await loadReranker(fixture('tiny-roberta'));
    await reranker.warmup();
    const scores = await assertStaysCompiled(reranker, 1, () =>
      Promise.all(passages.map((text) => reranker.score(query, [text]))),
    );
    assertRowsClose(scores, floats(stored['tiny-roberta'].logits).map(sigmoid));
    for (const text of ['', ...passages]) await assertStaysCompiled(reranker, 1, () => reranker.score(text, [text]));
  });

  it("keeps the linear layers in 8 bits with quantize: 'int8', as the embedder does", async () => {
    const [folder, options] = [fixture('tiny-bert'), { quantize: 'int8' } as const];
    const [reranker, embedder] = [await loadReranker(folder, options), await loadEmbedder(folder, options)];
    for (const { module } of [reranker, embedder]) {
      assert.equal(module.stateDict()['encoder.encoder.layer.1.output.dense.weight'].dtype, 'int8');
    }
    assertRowsClose([await reranker.score(query, passages)], logits.map(sigmoid), 0.01);
    assertAgrees(
      (await embedder.embed(passages)).flatMap((vector) => [...vector]),
      stored['tiny-bert'].means,
      1,
      0.02,
    );
    await assert.rejects(loadReranker(folder, { quantize: 'int4' as never }), /quantize must be .*int8/);
  });

  it('refuses what is not a reranker by name, before it looks for the weights', async () => {
    const refuses = (config: Edit, message: RegExp): Promise<void> =>
      assert.rejects(loadReranker(edited({ 'config.json': config, 'model.safetensors': null })), message);
    await assert.rejects(loadReranker(tinyBert), /architecture "BertModel" is not supported/);
    await refuses({ model_type: 'xlnet' }, /model_type "xlnet" is not supported/);
    await refuses({ id2label: { 0: 'no', 1: 'yes' } }, /a reranker has 1 label, and this model has 2/);
    await refuses({ sbert_ce_default_activation_function: 'mine.Sigmoid' }, /"mine.Sigmoid" is not supported/);
    await refuses({ model_type: 'roberta', pad_token_id: 47 }, /pad_token_id must be a whole number from 0 to 46/);
  });

  it('refuses wrong arguments, a full queue, an aborted call and use after dispose()', async () => {
    const reranker = await loadReranker(fixture('tiny-bert'), { maxQueue: 1 });
    assert.deepEqual(await reranker.score(query, []), []);
    await assert.rejects(reranker.score([query] as never, []), /score: the query must be a string/);
    await assert.rejects(reranker.score(query, 'a' as never), /score: expected an array of strings/);
    await assert.rejects(reranker.score(query, ['a', 1 as never]), /score: text 1 is .*not a string/);
    await assert.rejects(reranker.score(query, ['a'], { signal: AbortSignal.abort() }), { name: 'AbortError' });
    await Promise.all([reranker.score(query, ['a']), assert.rejects(reranker.score(query, ['a']), QueueFullError)]);
    reranker.dispose();
    await assert.rejects(reranker.score(query, ['a']), /the reranker is used after dispose/);
  });
});
