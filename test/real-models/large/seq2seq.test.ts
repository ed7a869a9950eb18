// scripts/make-seq2seq-fixtures.py stored the results.
import assert from 'node:assert/strict';
import { loadGenerator, loadTranscriber, loadZeroShotClassifier } from '../../../lib/models/index.js';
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

describe('text to text with real models', () => {
  for (const name of ['google-t5/t5-small', 'google/flan-t5-small', 'facebook/bart-large-cnn']) {
    const cases = stored[name] as GenerationCase[];

    it(`${name} gives the texts of Python`, async function () {
      using generator = await orSkip(this, loadGenerator(name));
      await generator.warmup();
      await assertGenerates(generator, cases);
      assert.equal(generator.stats().compiles, 2);
    });

    it(`${name} gives a like text in w8a8`, async function () {
      using generator = await orSkip(this, loadGenerator(name, { quantize: 'w8a8' }));
      assertAlike((await generator.generate(cases[0].prompt, cases[0].options)).text, cases[0].text);
    });
  }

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
