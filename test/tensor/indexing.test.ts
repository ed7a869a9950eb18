// What the fixtures cannot show: fusion, graph breaks, changing sizes, and errors in indices that a kernel meets.
import assert from 'node:assert/strict';
import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { agreesWithEager, assertAllClose, assertClose, compileNow, random } from '../support/compare.js';

const ids = (...values: number[]) => tf.tensor(values, { dtype: 'int64' });

describe('index', () => {
  it('fuses with what makes its input and its indices, and with what follows', () => {
    agreesWithEager((x, i) => x.exp().index([i.neg()]).sum(1), [[9, 33], ids(1, 0, 9)], { kernels: 1 });
    agreesWithEager((x, i, j) => x.index([i, j]).relu(), [[4, 5, 16], ids(3, -4), ids(-1, 2)], { kernels: 1 });
  });

  it('breaks the graph for a computed mask, but an assignment of one value under it does not', () => {
    const x = random(6, 3);
    const pick = tf.compile((y: Tensor) => y.index([y.select(1, 0).gt(0)]), { fullgraph: true });
    assert.throws(() => pick(x), /shape depends on the data/);
    agreesWithEager((y, row) => y.indexPut([y.select(1, 0).gt(0)], row), [x, [3]], { kernels: 1 });
  });

  it('names the op and the index that a kernel finds out of range', () => {
    const calls: [string, (x: Tensor, i: Tensor) => Tensor][] = [
      ['index', (x, i) => x.index([null, i])],
      // Joined with the first index, it would be in range.
      ['index', (x, i) => x.index([i.mul(0).add(1), i])],
      ['indexPut', (x, i) => x.indexPut([i.mul(0).add(1), i], 1)],
      ['indexFill', (x, i) => x.indexFill(1, i, 1)],
      ['indexCopy', (x, i) => x.indexCopy(1, i, x.slice(1, 0, 1))],
      ['takeAlongDim', (x, i) => x.takeAlongDim(i.unsqueeze(0), 1)],
      ['scatterReduce', (x, i) => x.scatterReduce(1, i.unsqueeze(0), x, 'amax')],
    ];
    const all = compileNow((x: Tensor, i: Tensor) => calls.map(([, call]) => call(x, i.neg())), { fullgraph: true });
    const x = random(4, 3);
    for (const bad of [3, -4]) {
      const results = all(x, ids(-bad));
      calls.forEach(([op, call], at) => {
        const message = new RegExp(`^${op}: index ${bad} is out of range for a dimension of size 3`);
        assert.throws(() => results[at].dataSync(), { name: 'RangeError', message });
        assert.throws(() => call(x, ids(bad)), { name: 'RangeError', message });
      });
    }
  });

  it('names what else does not fit', () => {
    const x = random(2, 3);
    assert.throws(
      () => x.index([ids(0, 1), ids(0, 1, 2)]),
      /^RangeError: index: cannot broadcast indices of \[2\], \[3\]/,
    );
    assert.throws(
      () => x.index([null, x.gt(0)]),
      /^RangeError: index: indices for 3 dimensions are too many for \[2, 3\]/,
    );
    assert.throws(() => x.index([x.select(0, 0).gt(0)]), /index: a mask of \[3\] does not fit \[2, 3\] at dimension 0/);
    assert.throws(() => x.index([[0, 1]] as never), /^TypeError: index: an index must be a tensor, a number or null/);
    assert.throws(() => x.index(ids(0) as never), /^TypeError: index: the indices must be an array/);
    assert.throws(
      () => x.indexPut([ids(0)], random(2)),
      /indexPut: values of \[2\] do not fit a selection of \[1, 3\]/,
    );
    assert.throws(() => x.maskedScatter(x.eq(x), random(5)).dataSync(), /maskedScatter: the source has fewer elements/);
  });

  it('keeps the last of the values for one position, however it is spelt', () =>
    assertClose(tf.zeros([3]).indexPut([ids(2, -1, 0, -3)], tf.tensor([1, 2, 3, 4])), tf.tensor([4, 0, 2])));
});

describe('ops that work with their sizes', () => {
  const fn = (x: Tensor) => {
    const image = x.unsqueeze(0).unsqueeze(0);
    return [
      x.index([x.argmax(0), x.argmax(0).mul(0).sub(1)]),
      x.indexPut([null, x.argmin(1)], x.slice(1, 0, 1), { accumulate: true }),
      x.neg().unfold(1, 2, 2).amax(2),
      x.diagonal({ offset: 1 }),
      x.median(1).values,
      x.floor().isin(x.select(0, 0).floor()),
      x.cdist(x.neg(), { p: 1 }),
      x.mul(tf.linspace(0, 1, x.size(1))).add(tf.eye(x.size(0), x.size(1))),
      image.gridSample(tf.stack([x, x.sin()], -1).unsqueeze(0), { paddingMode: 'reflection' }),
      image.unsqueeze(-1).conv3d(tf.ones([2, 1, 2, 2, 1]), undefined, { padding: [1, 0, 0] }),
    ];
  };

  it('serve other sizes on one variant', () => {
    const f = compileNow(fn, { fullgraph: true, dynamic: true });
    for (const x of [random(7, 19), random(9, 14), random(33, 40)]) assertAllClose(f(x), fn(x));
    assert.deepEqual([f.stats().compiles, f.stats().eagerRuns], [1, 0]);
  });
});
