import assert from 'node:assert/strict';
import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { agreesWithEager, assertAllClose, compileNow, random } from '../support/compare.js';
import { kernelCountOf, rewritesIn } from './passes.js';

describe('splits and cats', () => {
  it('cancel on any dimension, with uneven sections', () =>
    agreesWithEager(
      (x) =>
        [0, 1, 2].flatMap((dim) => [tf.cat(x.split(3, dim), dim), tf.cat(x.split([1, 0, x.size(dim) - 1], dim), dim)]),
      [[4, 7, 8]],
      { kernels: 0 },
    ));

  it('become a view where they only reorder', () =>
    agreesWithEager(
      (x) => [
        tf.stack(x.unbind(1), -1),
        tf.stack(x.chunk(4, 2), 0),
        tf.cat(x.unbind(0), 0),
        tf.stack(
          x.unbind(2).filter((_, at) => at % 2 === 1),
          1,
        ),
        tf.cat(
          x
            .chunk(2, 1)
            .flatMap((half) => half.split(2, 1))
            .slice(1),
          1,
        ),
        tf.stack([x, x, x], 1),
      ],
      [[4, 7, 8]],
      { kernels: 0 },
    ));

  it('become a reshaped view where the parts lie evenly apart, if they are small and whole vectors', async () => {
    const fn = (x: Tensor) => tf.cat(x.unbind(0), 1).sum(1);
    agreesWithEager(fn, [[40, 3, 16]], { kernels: 1 });
    assert.equal((await rewritesIn(fn, random(40, 3, 24)))['cancel-split'], 0);
    assert.equal((await rewritesIn(fn, random(40, 300, 16)))['cancel-split'], 0);
  });

  it('take the ops that follow a swap of halves', () =>
    agreesWithEager(
      (x, cos, sin) => {
        const [low, high] = x.chunk(2, -1);
        return x
          .mul(cos)
          .add(tf.cat([high.neg(), low], -1).mul(sin))
          .mul(cos.slice(1, 0, 1));
      },
      [[2, 5, 32], [5, 32], [32]],
      { kernels: 1 },
    ));

  it('cancel in runs', async () => {
    const fn = (x: Tensor, y: Tensor) => tf.cat(x.split(1, 1).toSpliced(50, 1, y), 1);
    assert.equal((await rewritesIn(fn, random(2, 101), random(2, 50)))['cancel-split'], 1);
    agreesWithEager(
      fn,
      [
        [2, 101],
        [2, 50],
      ],
      { kernels: 1 },
    );
  });

  it('take a slice of a cat from its parts', () =>
    agreesWithEager(
      (x, y) => [...tf.cat([x, y, x], 1).split([2, 3, 4, 5], 1), ...tf.stack([x, x.slice(0, 0), x], 2).unbind(2)],
      [
        [3, 5],
        [3, 4],
      ],
      { kernels: 0 },
    ));

  it('merge nested cats, so that each part is copied once', async () => {
    const fn = (...parts: Tensor[]) => parts.reduce((whole, part) => tf.cat([whole, part.exp()]));
    assert.equal(await kernelCountOf(fn, ...[0, 1, 2, 3, 4].map(() => random(3, 4))), 1);
  });

  it('do not cancel parts that overlap, leave gaps or come in another order', () => {
    const fn = (x: Tensor) => [
      tf.cat(x.split(2, 1).toReversed(), 1),
      tf.cat([x.slice(1, 0, 3), x.slice(1, 2, 5)], 1),
      tf.cat([x.slice(1, 0, 2), x.slice(1, 3, 5)], 1),
      tf.cat([x.slice(1, 0, 3), x.slice(1, 3, 6)], 0),
      tf.stack([x.slice(1, 0, 3), x.slice(1, 1, 4), x.slice(1, 2, 5)]),
      tf.cat([x.select(0, 0).slice(0, 4), x.select(0, 1).slice(0, 0, 2)]),
      tf.cat([x.slice(0, 0, 2).slice(1, 4), x.slice(0, 1, 3).slice(1, 0, 2)], 1),
    ];
    const x = random(3, 6);
    assertAllClose(compileNow(fn, { fullgraph: true })(x), fn(x), 0);
  });

  it('stay right when the cuts move', () => {
    const fn = (x: Tensor, a: number, b: number) => [
      tf.cat([x.slice(0, 0, a), x.slice(0, b)]),
      tf.cat([x, x.neg()]).slice(0, a, a + b),
      tf.stack([x.select(0, a), x.select(0, b)]),
    ];
    const f = compileNow(fn, { fullgraph: true });
    for (const [rows, a, b] of [
      [6, 2, 2],
      [7, 3, 3],
      [8, 4, 4],
      [8, 3, 5],
      [9, 5, 3],
      [6, 5, 4],
    ]) {
      const x = random(rows, 3);
      assertAllClose(f(x, a, b), fn(x, a, b), 0);
    }
  });

  it('let a matmul write into its slice, in the order of its reader', () => {
    const [first, second] = [random(32, 8), random(16, 7)];
    agreesWithEager(
      (x, y) => tf.cat([x.linear(first).relu(), y.linear(second)], 1),
      [
        [5, 8],
        [5, 7],
      ],
      { kernels: 2 },
    );
    agreesWithEager((x) => x.linear(first).transpose(0, 1).flatten(1), [[3, 5, 8]], { kernels: 1 });
  });
});
