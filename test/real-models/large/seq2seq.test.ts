// scripts/make-seq2seq-fixtures.py stored the results.
import assert from 'node:assert/strict';
import { EncoderDecoder } from '../../../lib/models/blocks/index.js';
import { loadGenerator, loadTranscriber, loadZeroShotClassifier } from '../../../lib/models/index.js';
import type { TextGenerator } from '../../../lib/models/index.js';
import { idsOf } from '../../decoders/fixtures.js';
import { assertGenerates } from '../../decoders/seq2seq-fixtures.js';
import type { GenerationCase } from '../../decoders/seq2seq-fixtures.js';
import { readFixture } from '../../models/fixtures.js';
import { assertSameResults } from '../../models/text-task-fixtures.js';
import { assertTranscribes, soundOf } from '../../speech/fixtures.js';
import type { SpeechCase } from '../../speech/fixtures.js';
import { orSkip } from '../network.js';

const stored = readFixture<Record<string, unknown>>('../speech/real-seq2seq.json');

const wordsOf = (text: string): string[] => text.toLowerCase().match(/\p{L}+|\d+/gu) ?? [];

/** Rounding may change a word, and all that is written after it. */
function assertAlike(text: string, expected: string): void {
  const [words, wanted] = [wordsOf(text), wordsOf(expected)];
  assert.ok(
    wanted.filter((word) => words.includes(word)).length >= 0.7 * wanted.length,
    `${text} is unlike ${expected}`,
  );
}

/** The mean of minus the logprobs of the stored texts' tokens, for a T5. */
function lossOf({ module, tokenizer }: TextGenerator, cases: readonly GenerationCase[]): number {
  assert.ok(module instanceof EncoderDecoder);
  const logprobs = cases.flatMap(({ prompt, text }) => {
    const [source, target] = [idsOf(tokenizer.encode(prompt).ids), tokenizer.encode(text).ids];
    const logits = module.decode(idsOf([0, ...target.slice(0, -1)]), module.encoder.forward(source, source.ge(0)));
    return [...logits.logSoftmax(2).gather(2, idsOf(target).unsqueeze(2)).dataSync('float32')];
  });
  return -logprobs.reduce((sum, each) => sum + each) / logprobs.length;
}

describe('text to text with real models', () => {
  for (const name of ['google-t5/t5-small', 'google/flan-t5-small', 'facebook/bart-large-cnn']) {
    const cases = stored[name] as GenerationCase[];

    it(`${name} gives the texts of Python`, async function () {
      using generator = await orSkip(this, loadGenerator(name));
      await generator.warmup();
      await assertGenerates(generator, cases);
      assert.equal(generator.stats().compiles, 2);
    });

    // Flan-T5-small is unsure of each of these texts, so the least rounding sends it another way.
    if (name === 'google/flan-t5-small') continue;
    it(`${name} gives a like text in w8a8`, async function () {
      using generator = await orSkip(this, loadGenerator(name, { quantize: 'w8a8' }));
      assertAlike((await generator.generate(cases[0].prompt, cases[0].options)).text, cases[0].text);
    });
  }

  it("google/flan-t5-small finds Python's texts as likely in w8a8 as in float32", async function () {
    const name = 'google/flan-t5-small';
    const losses: number[] = [];
    for (const quantize of [undefined, 'w8a8'] as const) {
      using generator = await orSkip(this, loadGenerator(name, { quantize }));
      losses.push(lossOf(generator, stored[name] as GenerationCase[]));
    }
    assert.ok(Math.abs(losses[1] - losses[0]) < 0.05, `the loss goes from ${losses[0]} to ${losses[1]}`);
  });

  for (const quantize of [undefined, 'w8a8'] as const) {
    it(`facebook/bart-large-mnli gives the scores of Python in ${quantize ?? 'float32'}`, async function () {
      const { text, scores } = stored['facebook/bart-large-mnli'] as { text: string; scores: unknown };
      using classifier = await orSkip(this, loadZeroShotClassifier('facebook/bart-large-mnli', { quantize }));
      assertSameResults(await classifier.classify(text, ['travel', 'cooking']), scores, quantize ? 0.03 : 1e-3);
    });
  }
});

describe('speech to text with real models', () => {
  for (const name of ['openai/whisper-tiny', 'openai/whisper-base']) {
    const cases = stored[name] as SpeechCase[];

    it(`${name} gives the results of Python's pipeline`, async function () {
      using transcriber = await orSkip(this, loadTranscriber(name));
      await transcriber.warmup();
      const found = await assertTranscribes(transcriber, cases);
      assert.deepEqual(
        found.map(({ segments }) => segments?.map(({ text, start, end }) => ({ text, timestamp: [start, end] }))),
        cases.map(({ result }) => result.chunks),
      );
      assert.equal(transcriber.stats().compiles, 3);
    });

    it(`${name} gives a like text in w8a8`, async function () {
      using transcriber = await orSkip(this, loadTranscriber(name, { quantize: 'w8a8' }));
      assertAlike((await transcriber.transcribe(await soundOf(cases[0].sound))).text, cases[0].result.text);
    });
  }
});
