import assert from 'node:assert/strict';
import { cat, Generator, randn, scaledDotProductAttention, tensor, zeros } from '../../lib/index.js';
import { packedAttention } from '../../lib/tensor/packed-attention.js';

describe('packed attention', () => {
  for (const lengths of [[1], [3, 0, 1, 2], [300, 17, 49, 1, 64]]) {
    it(`attends within each of the sequences of ${lengths.join(', ')} tokens`, () => {
      const ends = lengths.map((_, at) => lengths.slice(0, at + 1).reduce((sum, length) => sum + length));
      const joined = randn([ends[ends.length - 1], 3, 2, 20], { generator: new Generator(1) });
      const [query, key, value] = joined.unbind(1);
      const alone = ends.map((end, at) => {
        const [q, k, v] = [query, key, value].map((whole) => whole.slice(0, end - lengths[at], end).transpose(0, 1));
        return scaledDotProductAttention(q, k, v).transpose(0, 1);
      });
      const packed = packedAttention(query, key, value, tensor(ends, { dtype: 'int32' }));
      assert.ok(packed.sub(cat(alone)).abs().amax().item() < 1e-5);
    });
  }

  it('refuses operands that do not fit', () => {
    const [query, ends] = [zeros([4, 2, 8]), tensor([4], { dtype: 'int32' })];
    assert.throws(() => packedAttention(query, zeros([3, 2, 8]), query, ends), /packedAttention: .* do not fit/);
    assert.throws(() => packedAttention(query, query, query, ends.float()), /do not fit/);
  });
});
