// One variant serves tensors with and without elements, on any device.
import assert from 'node:assert/strict';
import * as tf from '../../lib/index.js';
import type { CompileOptions, Tensor } from '../../lib/index.js';
import { assertAllClose, compileNow, random } from '../support/compare.js';

const ids = (count: number, limit = 10) =>
  tf.tensor(
    Array.from({ length: count }, (_, at) => (7 * at + 3) % limit),
    { dtype: 'int64' },
  );

export function emptyCases(device: 'cpu' | 'cuda') {
  /** Compares each call with eager code on the CPU, and returns the number of variants. */
  function variantsFor(fn: (...args: Tensor[]) => Tensor[], calls: Tensor[][], options?: CompileOptions) {
    const compiled = compileNow(fn, { fullgraph: true, ...options });
    for (const args of calls) assertAllClose(compiled(...args.map((arg) => arg.to(device))), fn(...args));
    assert.equal(compiled.stats().eagerRuns, 0);
    return compiled.stats().compiles;
  }

  it('serves every pattern of empty features with a few variants', () => {
    const rank = (table: Tensor, offsets: Tensor, ...features: Tensor[]) => {
      const pooled = features.map((each, at) =>
        at % 2 === 0
          ? tf.embeddingBag(each, table, offsets)
          : tf
              .embedding(each, table)
              .sum(0, { keepdim: true })
              .div(Math.max(each.size(0), 1)),
      );
      return [tf.cat(pooled, 1).relu()];
    };
    let state = 1;
    const length = () => Math.max(((state = (state * 48_271) % 2_147_483_647) % 8) - 2, 0);
    const shared = [random(10, 16), tf.zeros([1], { dtype: 'int64' })];
    const calls = Array.from({ length: 60 }, () => [...shared, ...Array.from({ length: 12 }, () => ids(length()))]);
    assert.ok(variantsFor(rank, calls) <= 5);
  });

  const manyOps = (rows: Tensor, other: Tensor, index: Tensor, base: Tensor) => [
    rows.sum(0),
    rows.select(1, 2).mul(2).sum(),
    rows.mean(0),
    rows.prod(0),
    rows.logsumexp(0),
    rows.gt(0).any(0),
    rows.gt(0).all(),
    rows.softmax(0),
    rows.layerNorm([4]),
    rows.argmax(1),
    rows.cumsum(0),
    rows.sort({ dim: 1 }).values,
    rows.transpose(0, 1).add(1),
    rows.reshape([-1]).exp(),
    rows.matmul(other.transpose(0, 1)).relu(),
    rows.transpose(0, 1).matmul(rows),
    rows.matmul(other.transpose(0, 1)).softmax(1).matmul(other).tanh(),
    tf.scaledDotProductAttention(rows.unsqueeze(0), other.unsqueeze(0), other.unsqueeze(0)),
    tf.cat([rows, other], 0).mul(3),
    base.indexAdd(0, index, base.indexSelect(0, index)),
    base.sliceScatter(other, { end: other.size(0) }),
  ];
  const manyArgs = ([a, b, c]: number[]) => [random(a, 4), random(b, 4), ids(c), random(2000, 4)];
  const patterns = [
    [3, 5, 4],
    [0, 5, 4],
    [3, 0, 4],
    [3, 5, 0],
    [0, 0, 0],
    [1, 1, 1],
    [0, 1, 0],
    [40, 33, 17],
  ];

  it('gives right results with no elements on the last variant, whether or not its first call had any', () => {
    assert.equal(variantsFor(manyOps, [[2, 6, 7], ...patterns].map(manyArgs), { recompileLimit: 2 }), 2);
    assert.equal(variantsFor(manyOps, [[2, 6, 7], [0, 0, 0], ...patterns].map(manyArgs), { recompileLimit: 2 }), 2);
  });

  it('raises no error from an op that has no elements to work on', () => {
    const fn = (x: Tensor, zero: Tensor) => [
      zero
        .expand([x.size(0)])
        .remainder(zero)
        .add(x)
        .sum(),
    ];
    const [one, zero] = [1, 0].map((value) => tf.tensor([value], { dtype: 'int64' }));
    variantsFor(
      fn,
      [
        [ids(3), one],
        [ids(0), zero],
        [ids(5), one],
      ],
      { recompileLimit: 3 },
    );
  });

  it('leaves the sizes of branches, loops and score functions open', () => {
    const heads = (rows: Tensor) => rows.unsqueeze(0).unsqueeze(0);
    const fn = (rows: Tensor, other: Tensor, index: Tensor, base: Tensor) => [
      ...tf.scan((total, row) => [total.add(row), total], other.sum(0), rows),
      ...tf.cond(
        rows.sum().lt(other.sum()),
        () => [rows.exp(), other.sum(0)],
        () => [rows, base.indexSelect(0, index).sum(0)],
      ),
      ...tf.whileLoop(
        (round) => round.lt(3),
        (round, a, b) => [round.add(1), b, a.add(other.sum(0)).add(rows)],
        [tf.zerosLike(base.sum()), rows, rows.neg()],
      ),
      tf.flexAttention(heads(rows), heads(other), heads(other), {
        scoreMod: (score, _batch, _head, q, k) => score.add(q.sub(k)),
      }),
    ];
    assert.equal(variantsFor(fn, [[2, 6, 7], ...patterns].map(manyArgs), { recompileLimit: 2 }), 2);
  });

  it('builds in an empty size that an op cannot leave open, and no other', () => {
    const fn = (keys: Tensor, other: Tensor) => [tf.pad(keys, [0, 0, 1, 1]), other.sum(0)];
    const calls = [
      [3, 3],
      [0, 0],
      [0, 4],
      [2, 0],
      [5, 6],
      [0, 1],
    ];
    assert.equal(
      variantsFor(
        fn,
        calls.map((sizes) => sizes.map((size) => random(size, 4))),
      ),
      3,
    );
  });
}
