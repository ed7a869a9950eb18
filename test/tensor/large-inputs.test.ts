// Sizes at which the kernels work in parts, and at which a quadratic step or a stored broadcast could not pass.
import assert from 'node:assert/strict';
import * as tf from '../../lib/index.js';
import { assertClose, random } from '../support/compare.js';

const generator = new tf.Generator(5);
const length = 200_003;

function running(values: Float64Array, combine: (total: number, next: number) => number) {
  const totals = values.slice();
  for (let at = 1; at < totals.length; at++) totals[at] = combine(totals[at - 1], values[at]);
  return tf.tensor(totals);
}

describe('long inputs', () => {
  it('have running totals across the parts of a row', () => {
    const x = random(length).sub(9).to('float64');
    const values = x.dataSync('float64');
    assertClose(x.cummax(0).values, running(values, Math.max), 0);
    assertClose(x.neg().cummin(0).values.neg(), running(values, Math.max), 0);
    assertClose(
      x.logcumsumexp(0),
      running(values, (a, b) => Math.log(Math.exp(a) + Math.exp(b))),
      1e-10,
    );
    // The product of any later part alone is infinite.
    assert.equal(tf.full([length], 2).indexPut([0], 0).cumprod(0).amax().item(), 0);
  });

  it('are searched, ranked and counted', () => {
    const x = tf.randint(-50_000, 50_000, [length], { generator, dtype: 'int32' });
    const sorted = x.dataSync('int32').sort();
    const { values, inverse, counts } = x.unique({ returnInverse: true, returnCounts: true });
    assert.deepEqual(values.dataSync(), Int32Array.from(new Set(sorted)));
    assertClose(values.index([inverse]), x);
    assertClose(inverse.bincount(), counts);
    assertClose(tf.tensor(sorted).searchsorted(values, { right: true }), counts.cumsum(0));
    assertClose(x.isin(tf.arange(0, 2 * length, 2)), x.ge(0).logicalAnd(x.remainder(2).eq(0)));
    assert.equal(x.median().item(), sorted[(length - 1) / 2]);
  });

  it('are unfolded and compared with no tensor of all the pairs', () => {
    const windows = tf.arange(length).unfold(0, 100_000, 1);
    assert.deepEqual(windows.diagonal({ offset: 7 }).slice(0, -1).toArray(), [2 * 99_992 + 7]);
    const [a, b] = [random(1100, 1000), random(1000, 1000)];
    assertClose(a.cdist(b, { p: 1 }).select(0, -1), b.sub(a.select(0, -1)).abs().sum(1));
  });
});
