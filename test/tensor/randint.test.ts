import assert from 'node:assert/strict';
import * as tf from '../../lib/index.js';

const generator = new tf.Generator(5);

describe('randint', () => {
  it('draws each number of its range equally often', () => {
    const counts = tf.randint(-3, 4, [70_000], { generator }).add(3).bincount();
    assert.deepEqual(counts.shape, [7]);
    assert.ok(counts.sub(10_000).abs().amax().item() < 400);
  });

  it('reaches the low and the high bits of a wide range', () => {
    const draws = tf.randint(2 ** 52, [4000], { generator });
    for (const bit of [0, 20, 21, 42, 51])
      assert.ok(Math.abs(draws.bitwiseRightShift(bit).bitwiseAnd(1).sum().item() - 2000) < 130, `bit ${bit}`);
  });

  it('refuses a range that is empty, or that its dtype does not hold', () => {
    assert.throws(() => tf.randint(3, 3, [1]), /randint: there is no whole number from 3 up to 3/);
    assert.throws(() => tf.randint(257, [1], { dtype: 'uint8' }), /randint: 256 does not fit in uint8/);
    assert.throws(() => tf.randint(5000, [1], { dtype: 'float16' }), /randint: float16 does not hold each number/);
    assert.equal(tf.randint(255, 256, [], { dtype: 'uint8' }).item(), 255);
  });
});
