import assert from 'node:assert/strict';
import { cat, compile, nn, randn, zeros } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';

const sizes = { layers: 2, heads: 3, features: 4, batch: 2 };
const positions = (count: number) => randn([2, 3, count, 4]);
const same = (actual: Tensor, expected: Tensor) => assert.deepEqual(actual.toArray(), expected.toArray());

/** The last layer's keys. */
function append(cache: nn.KVCache, added: Tensor): Tensor {
  cache.update(0, added.neg(), added.neg());
  return cache.update(1, added, added.mul(2))[0];
}

describe('nn.KVCache', () => {
  it('returns all that a layer was given, as it grows', () => {
    const cache = new nn.KVCache({ ...sizes, maxLength: 700 });
    const parts: Tensor[] = [];
    const capacities = [1, 127, 1, 400, 171].map((count) => {
      const added = positions(count);
      parts.push(added);
      same(cache.update(0, added, added.neg())[1], cat(parts, 2).neg());
      same(cache.update(1, added, added)[0], cat(parts, 2));
      return cache.capacity;
    });
    assert.deepEqual([cache.length, capacities], [700, [128, 128, 256, 529, 700]]);
    assert.throws(() => append(cache, positions(1)), /701 positions are over its maxLength of 700/);
  });

  it('adds nothing until the last layer', () => {
    const cache = new nn.KVCache(sizes);
    cache.update(0, positions(5), positions(5));
    assert.equal(cache.length, 0);
  });

  it('has clones that go their own ways', () => {
    const cache = new nn.KVCache(sizes);
    const [prefix, left, right] = [positions(3), positions(2), positions(200)];
    append(cache, prefix);
    const twin = cache.clone();
    const before = append(cache, left);
    same(append(twin, right), cat([prefix, right], 2));
    same(before, cat([prefix, left], 2));
    same(append(cache, left), cat([prefix, left, left], 2));
  });

  it('serves a compiled function that takes it, with one variant', () => {
    const step = compile((cache: nn.KVCache, added: Tensor) => append(cache, added).amax(2), {
      dynamic: true,
      background: false,
    });
    const cache = new nn.KVCache(sizes);
    const parts = [positions(5)];
    append(cache, parts[0]);
    for (const count of [7, 1, 1, 1, 150, 1, 1]) {
      parts.push(positions(count));
      cache.reserve(cache.length + count);
      same(step(cache, parts[parts.length - 1]), cat(parts, 2).amax(2));
    }
    assert.deepEqual([step.stats().compiles, step.stats().eagerRuns], [1, 0]);
  });

  it('names what does not fit', () => {
    const cache = new nn.KVCache(sizes);
    assert.throws(() => cache.update(2, positions(1), positions(1)), /no layer 2 among 2/);
    assert.throws(() => cache.update(0, positions(1), positions(2)), /\[2, 3, 1, 4\] and values of \[2, 3, 2, 4\]/);
    assert.throws(() => cache.update(0, zeros([4]), zeros([4])), /not both \[2, 3, positions, 4\]/);
    assert.throws(() => new nn.KVCache({ ...sizes, heads: 0 }), /heads must be positive/);
    assert.throws(() => new nn.KVCache({ ...sizes, layers: 1e9 }), /over the limit/);
  });
});
