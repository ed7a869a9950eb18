import assert from 'node:assert/strict';
import fc from 'fast-check';
import { sample, uniformDraw } from '../../lib/models/decoders/sampling.js';
import { Detokenizer, StopFilter } from '../../lib/models/decoders/text-stream.js';
import { loadTokenizer } from '../../lib/models/index.js';
import { fixturePath, texts } from './fixtures.js';

const seeded = { seed: 1, numRuns: 500 };

describe('the detokenizer', () => {
  for (const name of ['tiny-gpt2', 'tiny-llama']) {
    it(`gives whole characters that add up to the text, for ${name}`, async () => {
      const tokenizer = await loadTokenizer(fixturePath(name));
      const textOf = (ids: readonly number[]) => tokenizer.textOf(ids);
      const piecesOf = (prompt: number[], ids: number[]) => {
        const detokenizer = new Detokenizer(textOf, prompt);
        return [...ids.map((id) => detokenizer.push(id)), detokenizer.end()];
      };
      const prompt = tokenizer.encode('天天').ids;
      for (const text of texts) {
        const { ids } = tokenizer.encode(text);
        const pieces = piecesOf(prompt, ids);
        assert.equal(textOf(prompt) + pieces.join(''), textOf([...prompt, ...ids]));
        assert.ok(pieces.every((piece) => !/\p{Cs}/u.test(piece)));
        assert.ok(text.includes('\ufffd') || pieces.at(-1) === '');
      }
      // Any tokens at all, with special ones, broken characters and ids past the vocabulary.
      const anyIds = fc.array(fc.oneof(fc.nat(330), fc.nat(2)), { maxLength: 40, size: 'max' });
      fc.assert(
        fc.property(anyIds, (ids) => {
          assert.equal(textOf(prompt) + piecesOf(prompt, ids).join(''), textOf([...prompt, ...ids]));
        }),
        seeded,
      );
    });
  }
});

describe('the stop filter', () => {
  it('gives the text before the first stop, however it is cut', () => {
    const word = (minLength: number) => fc.string({ unit: fc.constantFrom('a', 'b', '🍕'), minLength, maxLength: 4 });
    fc.assert(
      fc.property(fc.array(word(0)), fc.array(word(2), { maxLength: 3 }), (pieces, stops) => {
        const filter = new StopFilter(stops);
        let [given, shown] = ['', ''];
        for (const piece of pieces) {
          if (filter.stopped) break;
          given += piece;
          shown += filter.push(piece);
          assert.doesNotMatch(shown, /\p{Cs}/u);
        }
        if (!filter.stopped) shown += filter.end('');
        const found = stops.map((stop) => given.indexOf(stop)).filter((at) => at >= 0);
        assert.equal(shown, given.slice(0, Math.min(...found)));
        assert.equal(filter.stopped, found.length > 0);
      }),
      seeded,
    );
  });

  it('holds back only what may start a stop', () => {
    const filter = new StopFilter(['END']);
    assert.deepEqual(
      ['an E', 'N', 'd E', 'ND!'].map((piece) => filter.push(piece)),
      ['an ', '', 'ENd ', ''],
    );
  });
});

describe('sampling', () => {
  function bySorting(weights: Float32Array, topK: number, topP: number, draw: number): number {
    const sum = (values: Iterable<number>) => [...values].reduce((total, value) => total + value, 0);
    const sorted = [...weights].sort((a, b) => b - a);
    const top = sorted.filter((weight) => weight >= sorted[Math.min(topK, sorted.length) - 1]);
    const least = top.findLast((_, at) => sum(top.slice(0, at)) < topP * sum(top)) ?? 0;
    const kept = weights.map((weight) => (weight >= least ? weight : 0));
    return kept.findIndex((_, at) => sum(kept.subarray(0, at + 1)) > draw * sum(kept));
  }

  it('draws what sorting the vocabulary would', () => {
    const weights = fc.array(fc.oneof(fc.nat(1024), fc.nat(3), fc.integer({ min: 1000, max: 1024 })), {
      size: 'medium',
    });
    const topK = fc.oneof(fc.integer({ min: 1, max: 50 }), fc.constant(Infinity));
    fc.assert(
      fc.property(weights, topK, fc.integer({ min: 1, max: 16 }), fc.nat(), (counts, k, sixteenths, seed) => {
        const all = Float32Array.from([...counts, 1024], (count) => count / 1024);
        const [topP, draw] = [sixteenths / 16, uniformDraw(seed, 0)];
        assert.equal(sample(all, { topK: k, topP }, draw), bySorting(all, k, topP, draw));
      }),
      seeded,
    );
  });

  it('draws in proportion to the weights', () => {
    const counts = [0, 0, 0, 0];
    const weights = Float32Array.of(0.25, 0, 1, 0.75);
    for (let at = 0; at < 4000; at++) counts[sample(weights, { topK: Infinity, topP: 1 }, uniformDraw(7, at))]++;
    counts.forEach((count, id) => assert.ok(Math.abs(count - 2000 * weights[id]) <= 150 * Math.sqrt(weights[id])));
  });

  it('refuses weights that are not finite', () => {
    assert.throws(() => sample(Float32Array.of(1, NaN), { topK: Infinity, topP: 1 }, 0), /not finite/);
  });
});
