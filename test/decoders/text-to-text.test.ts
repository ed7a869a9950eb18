import assert from 'node:assert/strict';
import { cleanUpSpaces } from '../../lib/io/tokenizer/decoding.js';
import { EncoderDecoder } from '../../lib/models/blocks/index.js';
import { TidyDetokenizer } from '../../lib/models/decoders/text-stream.js';
import { loadGenerator, loadTextClassifier, loadZeroShotClassifier } from '../../lib/models/index.js';
import type { Edit } from '../models/edited-model.js';
import { assertRowsClose, floats } from '../models/fixtures.js';
import { assertSameResults } from '../models/text-task-fixtures.js';
import { resultsOf, tinyModel } from '../models/tiny-models.js';
import { idsOf } from './fixtures.js';
import { assertGenerates } from './seq2seq-fixtures.js';
import type { GenerationCase } from './seq2seq-fixtures.js';

const folderOf = (name: string, edits?: Record<string, Edit>) => tinyModel(name, 'encoders/tiny-roberta', edits);
const stored = (name: string) => resultsOf<{ logits: string; cases: GenerationCase[] }>(name);

describe('text to text', () => {
  for (const name of ['t5', 'flan-t5', 'bart']) {
    it(`${name} gives the logits and the texts of transformers`, async () => {
      const { logits, cases } = stored(name);
      using generator = await loadGenerator(folderOf(name));
      const { module, tokenizer } = generator;
      assert.ok(module instanceof EncoderDecoder);
      const ids = idsOf(tokenizer.encode(cases[0].prompt).ids);
      const found = module.decode(ids, module.encoder.forward(ids, ids.ge(0))).slice(2, 0, Infinity, 32);
      assertRowsClose([found.dataSync('float32')], floats(logits), 1e-3);
      assert.throws(() => module.forward(ids), /has an encoder/);
      await assertGenerates(generator, cases);
    });
  }

  it('compiles nothing after a warmup, and reads a text again only for another cacheSalt', async () => {
    using generator = await loadGenerator(folderOf('t5'));
    await generator.warmup();
    const before = generator.stats();
    await assertGenerates(generator, stored('t5').cases);
    for (const length of [1, 2, 16, 17, 300]) await generator.generate(Array(length).fill(9), { maxTokens: 3 });
    const after = generator.stats();
    assert.deepEqual([after.compiles, after.graphBreaks, after.eagerRuns], [2, 0, before.eagerRuns]);

    const encoderRuns = async (cacheSalt: string) => {
      const start = generator.stats();
      const { promptTokens } = await generator.generate([5, 6, 7], { maxTokens: 2, cacheSalt });
      const end = generator.stats();
      assert.equal(promptTokens, 3);
      return end.compiledRuns - start.compiledRuns - (end.calls - start.calls);
    };
    assert.deepEqual([await encoderRuns('a'), await encoderRuns('a'), await encoderRuns('b')], [1, 0, 1]);
  });

  it('gives the same texts where the cache holds one memory at a time', async () => {
    const blockBytes = 16 * 2 * 2 * 18 * 4;
    using generator = await loadGenerator(folderOf('t5'), { cacheBytes: 6 * blockBytes, maxBatchTokens: 4 });
    await assertGenerates(
      generator,
      stored('t5').cases.filter((_, at) => at % 6 < 2),
    );
    await assert.rejects(generator.generate(Array(96).fill(9)), /no room in a cache of 96 tokens/);
  });

  it("takes a prompt of the encoder's whole length, and cuts none", async () => {
    using generator = await loadGenerator(folderOf('bart'));
    assert.equal((await generator.generate('\x07'.repeat(46))).promptTokens, 48);
    await assert.rejects(generator.generate('\x07'.repeat(47)), /the prompt is over the model's length of 48 tokens/);
  });

  it('refuses half a model, and settings that it does not apply', async () => {
    const refusals: [string, Record<string, unknown>, RegExp][] = [
      ['t5', { architectures: ['T5EncoderModel'] }, /"T5EncoderModel" is only half of the model/],
      ['bart', { architectures: ['BartForCausalLM'] }, /only half of the model/],
      ['bart', { architectures: ['BartForSequenceClassification'] }, /Load it with loadTextClassifier/],
      ['bart', { is_decoder: true }, /is_decoder true is not supported/],
      ['t5', { feed_forward_proj: 'half-gated-relu' }, /feed_forward_proj "half-gated-relu"/],
      ['t5', { relative_attention_max_distance: 4 }, /buckets do not fit/],
    ];
    for (const [name, config, message] of refusals)
      await assert.rejects(
        loadGenerator(folderOf(name, { 'config.json': config, 'model.safetensors': null })),
        message,
      );
  });

  it('tidies a stream as decode tidies the whole text', () => {
    const pieces = [' ', "'", ' .', 'n', 't', 'v', 'e', 's', ' r', 'a'];
    for (let number = 0; number < 100_000; number += 7) {
      const ids = Array.from(String(number), Number);
      const textOf = (some: readonly number[]) => some.map((id) => pieces[id]).join('');
      const stream = new TidyDetokenizer(textOf, []);
      assert.equal(ids.map((id) => stream.push(id)).join('') + stream.end(), cleanUpSpaces(textOf(ids)));
    }
  });
});

describe('BART as a classifier', () => {
  const { texts, labels, zeroShot } = resultsOf<{ texts: string[]; labels: { score: number }[][]; zeroShot: unknown }>(
    'bart-classifier',
  );

  it("gives the pipeline's labels, for packed and for padded texts", async () => {
    using classifier = await loadTextClassifier(folderOf('bart-classifier'));
    assertSameResults(await classifier.classify(texts, { topK: 3 }), labels);
    const { ids, mask } = classifier.tokenizer.encodeBatch(texts);
    const best = classifier.module.forward(ids, mask).softmax(1).amax(1);
    assertRowsClose(
      [best.dataSync('float32')],
      labels.map(([{ score }]) => score),
    );
    await classifier.warmup();
    assertSameResults(await classifier.classify(texts, { topK: 3 }), labels);
    assert.deepEqual([classifier.stats().compiles, classifier.stats().graphBreaks], [1, 0]);
  });

  it('scores labels of your choice', async () => {
    using classifier = await loadZeroShotClassifier(folderOf('bart-classifier'));
    assertSameResults(await classifier.classify(texts[0], ['fox', 'dog'], { template: 'a {}' }), zeroShot);
  });
});
