import assert from 'node:assert/strict';
import { loadEmbedder, loadGenerator, loadImageClassifier, loadTranscriber } from '../../lib/models/index.js';
import { drawsTokens } from '../decoders/draws.js';
import { fixturePath, prompt, readResults as decoderResults } from '../decoders/fixtures.js';
import { assertGenerates } from '../decoders/seq2seq-fixtures.js';
import type { GenerationCase } from '../decoders/seq2seq-fixtures.js';
import { assertAgrees, assertSameLabels, exactPixels, fixture, readResults } from '../models/encoder-fixtures.js';
import { assertRowsClose, floats, texts, tinyBert, tinyResults } from '../models/fixtures.js';
import { resultsOf, tinyModel } from '../models/tiny-models.js';
import { assertTranscribes, tinyWhisper } from '../speech/fixtures.js';
import type { SpeechCase } from '../speech/fixtures.js';
import { assertClose, compileNow } from '../support/compare.js';

const device = 'cuda';

describe('models on a GPU', () => {
  it('BERT gives the vectors of sentence-transformers, eager and compiled', async () => {
    const embedder = await loadEmbedder(tinyBert, { device });
    const { ids, mask, typeIds } = embedder.tokenizer.encodeBatch(texts.slice(0, 3));
    const vectors = embedder.module.forward(ids.to(device), mask.to(device), typeIds.to(device));
    assertClose(vectors, (await loadEmbedder(tinyBert)).module.forward(ids, mask, typeIds), 1e-4);
    await embedder.warmup();
    assertRowsClose(await embedder.embed(texts), floats(tinyResults.embeddings));
    assert.equal(embedder.stats().eagerRuns, 0);
  });

  it('Llama gives the greedy text of transformers', async () => {
    const { greedy } = decoderResults('tiny-llama');
    // Drafts would save steps.
    const generator = await loadGenerator(fixturePath('tiny-llama'), { device, maxDraftTokens: 0 });
    await generator.warmup();
    assert.equal((await generator.generate(prompt, { temperature: 0, maxTokens: 64 })).text, greedy.text);
    assert.ok(generator.stats().compiledRuns >= greedy.ids.length - 1);
    assert.equal(generator.stats().eagerRuns, 0);
  });

  it("Llama gives concurrent calls the CPU's text, from a 16-bit cache with shared prefixes", async () => {
    const { promptIds } = decoderResults('tiny-llama').greedy;
    const calls = [{}, { seed: 1, topK: 5 }, { repetitionPenalty: 1.3 }];
    const [onCpu, onGpu] = await Promise.all(
      (['cpu', device] as const).map(async (each) => {
        const generator = await loadGenerator(fixturePath('tiny-llama'), { device: each, cacheDtype: 'float16' });
        await generator.warmup();
        await generator.generate(promptIds, { maxTokens: 1 });
        const results = calls.map((options) => generator.generate([...promptIds, 5], { ...options, maxTokens: 4 }));
        return [await Promise.all(results), generator.stats().cachedTokens];
      }),
    );
    assert.deepEqual(onGpu, onCpu);
  });

  it("T5's beams and Whisper give the texts of transformers", async () => {
    const generator = await loadGenerator(tinyModel('t5', 'encoders/tiny-roberta'), { device });
    await assertGenerates(generator, resultsOf<{ cases: GenerationCase[] }>('t5').cases.slice(1, 2));
    const transcriber = await loadTranscriber(tinyWhisper, { device });
    await assertTranscribes(transcriber, resultsOf<{ cases: SpeechCase[] }>('whisper').cases.slice(3, 4));
  });

  drawsTokens(device, 6);

  it("GPT-2 in int8 gives the CPU's text", async () => {
    const [onCpu, onGpu] = await Promise.all(
      (['cpu', device] as const).map(async (each) => {
        const generator = await loadGenerator(fixturePath('tiny-gpt2'), { device: each, quantize: 'int8' });
        await generator.warmup();
        return generator.generate('a b', { temperature: 0, maxTokens: 12 });
      }),
    );
    assert.deepEqual(onGpu, onCpu);
  });

  it('ResNet gives the logits and the labels of transformers', async () => {
    const results = readResults('tiny.json').image['tiny-resnet'];
    const classifier = await loadImageClassifier(fixture('tiny-resnet'), { device });
    const forward = compileNow(classifier.module.forward.bind(classifier.module), { fullgraph: true });
    assertAgrees(await forward(exactPixels(results.side).to(device)).data('float32'), results.logits, 1, 1e-4);
    await classifier.warmup();
    await assertSameLabels(classifier, results);
  });
});
