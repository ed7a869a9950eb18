import assert from 'node:assert/strict';
import fc from 'fast-check';
import { batchByLength } from '../../lib/models/batches.js';

describe('batching by length', () => {
  it('puts each text in one batch, and only a single text over the limit', () => {
    const lengthsOfTexts = fc.array(fc.integer({ min: 1, max: 300 }), { maxLength: 60, size: 'max' });
    const property = fc.property(lengthsOfTexts, fc.integer({ min: 1, max: 3000 }), (lengths, limit) => {
      const batches = batchByLength(lengths, limit);
      assert.deepEqual(
        batches.flat().sort((a, b) => a - b),
        [...lengths.keys()],
      );
      for (const batch of batches) {
        assert.ok(batch.length === 1 || batch.length * Math.max(...batch.map((index) => lengths[index])) <= limit);
      }
    });
    fc.assert(property, { seed: 1 });
  });

  it('joins texts of like length, and does not pad short ones to a long one', () => {
    assert.deepEqual(batchByLength([5, 250, 9, 256, 3], 2048), [
      [3, 1],
      [2, 0, 4],
    ]);
  });
});
