import assert from 'node:assert/strict';
import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { agreesWithEager, assertClose, compileNow, random } from '../support/compare.js';

const keepdim = { keepdim: true };

describe('fusion', () => {
  it('fuses bias and relu into the row sum', () =>
    agreesWithEager((x, bias) => x.add(bias).relu().sum(1), [[7, 33], [33]], { kernels: 1 }));

  it('folds transposes, slices and reshapes into one loop', () =>
    agreesWithEager(
      (x, y) => x.transpose(0, 1).slice(1, 2).reshape([35, 16]).tanh().mul(y),
      [
        [18, 35],
        [35, 1],
      ],
      { kernels: 1 },
    ));

  it('fuses the phases of a softmax, along a row or down the columns', () => {
    const softmax = (x: Tensor, dim: number) => {
      const weights = x.sub(x.amax(dim, keepdim)).exp();
      return weights.div(weights.sum(dim, keepdim));
    };
    agreesWithEager(
      (x, y) => [softmax(x, -1), softmax(y, 1)],
      [
        [5, 301],
        [3, 300, 21],
      ],
      { kernels: 2 },
    );
  });

  it('stores both the residual and its norm from one kernel', () =>
    agreesWithEager(
      (x, y) => [x.add(y), x.add(y).layerNorm([50]).gelu()],
      [
        [9, 50],
        [9, 50],
      ],
      { kernels: 1 },
    ));

  it('gives sibling reductions one walk over their input', () =>
    agreesWithEager((x) => [x.sum(1), x.amax(1), x.argmin(1), x.var(1)], [[6, 77]], { kernels: 1 }));

  it('gathers rows inside the norm that follows', () =>
    agreesWithEager(
      (ids, table) => tf.embedding(ids, table).rmsNorm([40]),
      [
        tf.tensor([
          [3n, 0n],
          [8n, 3n],
        ]),
        [9, 40],
      ],
      { kernels: 1 },
    ));

  it('splits a long row between threads', () =>
    agreesWithEager((x) => [x.softmax(0), x.mul(0.001).sum()], [[200_003]], { kernels: 1 }));

  it("runs bias, activation and residual in the matmul's epilogue", () => {
    const [weight, bias] = [random(100, 70), random(100)];
    agreesWithEager(
      (x, residual) => x.linear(weight, bias).gelu().add(residual),
      [
        [2, 19, 70],
        [2, 19, 100],
      ],
      { kernels: 1 },
    );
  });

  it('has an epilogue for batched, float64 and 16-bit products too', () => {
    const [a, b] = [random(3, 9, 20), random(3, 20, 31)];
    const half = random(31, 20).to('bfloat16');
    const inputs = [a, b, a.to('float64'), b.to('float64')];
    agreesWithEager((x, y, u, v) => [x.matmul(y).relu(), u.matmul(v).neg(), x.linear(half).tanh()], inputs, {
      kernels: 3,
    });
  });

  it('runs a block of attention in three kernels, with no copy for its heads', () => {
    const [query, key, value, output] = [0, 1, 2, 3].map(() => [random(48, 48).mul(0.2), random(48)] as const);
    const block = (x: Tensor) => {
      const [q, k, v] = [query, key, value].map((weights) =>
        x
          .linear(...weights)
          .unflatten(-1, [3, 16])
          .transpose(1, 2),
      );
      return tf
        .scaledDotProductAttention(q, k, v, { isCausal: true })
        .transpose(1, 2)
        .flatten(2)
        .linear(...output);
    };
    agreesWithEager(block, [[2, 21, 48]], { kernels: 3 });
  });

  it('joins projections whose widths fill no vector', () => {
    const weights = [5, 17, 1].map((rows) => random(rows, 12));
    agreesWithEager((x) => weights.map((weight) => x.linear(weight).relu()), [[4, 12]], { kernels: 4 });
  });

  it('lets the parts of a cat write into it', () =>
    agreesWithEager((x) => tf.cat([x.exp(), x.neg()], 1), [[4, 19]], { kernels: 1 }));

  it('launches nothing for views of an input, or for empty results', () =>
    agreesWithEager((x) => [x.transpose(0, 1).slice(0, 1), x.slice(0, 0, 0).exp()], [[4, 5]], { kernels: 0 }));

  it('folds a long chain of constants whose every link is used', () => {
    const start = random(4);
    const fn = (x: Tensor) => {
      let link = start;
      return Array.from({ length: 50 }).reduce<Tensor>((total) => total.add((link = link.cos()).neg()), x);
    };
    agreesWithEager(fn, [[4]], { kernels: 1 });
  });

  it('computes a repeated expression once', async () => {
    const { graphs } = await tf.explain((x: Tensor) => x.exp().add(x.exp()), random(8));
    assert.deepEqual(graphs[0].kernels[0].ops, ['exp', 'add']);
  });

  it('emits the kernels of equal layers once', async () => {
    const weights = [0, 1, 2, 3].map(() => random(16, 16));
    const { graphs } = await tf.explain(
      (x: Tensor) => weights.reduce((h, weight) => h.linear(weight).tanh(), x),
      random(4, 16),
    );
    assert.deepEqual(
      graphs[0].kernels.map(({ name }) => name),
      ['kernel0', 'kernel0', 'kernel0', 'kernel0'],
    );
    assert.equal(graphs[0].source.match(/TF_KERNEL/g)?.length, 1);
  });

  it('emits one kernel for the steps of an unrolled loop', async () => {
    const weight = random(16, 16);
    const steps = (x: Tensor) => x.unbind(0).reduce((h, input) => h.linear(weight).add(input).tanh());
    const { graphs } = await tf.explain(steps, random(9, 4, 16));
    assert.deepEqual([graphs[0].kernels.length, graphs[0].source.match(/TF_KERNEL/g)?.length], [8, 1]);
    agreesWithEager(steps, [[9, 4, 16]], { kernels: 8 });
  });

  it('keeps the source small through a long chain of shuffles', async () => {
    const shuffle = (x: Tensor) => x.reshape([8, 3, 8]).transpose(1, 2).reshape([8, 24]).add(1);
    const shuffles = (x: Tensor) => Array.from({ length: 24 }).reduce<Tensor>(shuffle, x);
    assert.ok((await tf.explain(shuffles, random(8, 24))).graphs[0].source.length < 20_000);
    agreesWithEager(shuffles, [[8, 24]], { kernels: 6 });
  });

  it('returns an expansion as a view, whatever slices are under or over it', () => {
    const f = compileNow((x: Tensor) =>
      x
        .exp()
        .select(0, 1)
        .expand([2 ** 31, 4])
        .slice(0, 1),
    );
    assert.deepEqual(
      f(tf.zeros([3, 4]))
        .select(0, -1)
        .toArray(),
      [1, 1, 1, 1],
    );
  });

  it('multiplies a view of a slice that is also returned', () =>
    agreesWithEager(
      (x, weight) => {
        const part = x.exp().slice(0, 0, 4).transpose(0, 1);
        return [part.unsqueeze(0).transpose(1, 2).reshape([2, 16]).matmul(weight), part];
      },
      [
        [6, 8],
        [16, 16],
      ],
      { kernels: 2 },
    ));

  it('rounds between fused ops as eager does', () => {
    const fn = (x: Tensor) => x.mul(3e13).softmax(-1);
    const x = tf.tensor([[0.3, -0.7, 0.9, 0.1]]);
    assertClose(compileNow(fn)(x), tf.tensor([[0, 0, 1, 0]]), 0);
    assert.deepEqual(
      compileNow((h: Tensor) => h.add(1).sub(h))(tf.tensor([256], { dtype: 'bfloat16' })).toArray(),
      [0],
    );
  });

  it('reports no error from the padding lanes of a tail', () =>
    agreesWithEager(
      (a, index) => [a.div(a, { roundingMode: 'floor' }), a.gather(0, index.sub(1))],
      [tf.tensor([5, 6, 7], { dtype: 'int32' }), tf.tensor([3n, 1n, 2n])],
      { kernels: 1 },
    ));
});

describe('a sum of small integers', () => {
  it('is exact at the ends of their ranges', () => {
    const bytes = random(3, 700).sign().mul(200).clamp({ min: -128, max: 127 }).to('int8');
    const sums = (x: Tensor) => [x.sum(1), x.to('uint8').sum(1), x.gt(0).sum(1), x.to('int32').popcount().sum(1)];
    agreesWithEager(sums, [bytes], { kernels: 1 });
  });
});
