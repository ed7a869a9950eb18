import assert from 'node:assert/strict';
import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { range } from '../../lib/support/collections.js';
import { resultOfChild } from '../support/child.js';
import { agreesWithEager, assertAllClose, compileNow, random } from '../support/compare.js';
import { withSentinels } from '../support/sentinels.js';

async function loopsOf(fn: (...args: Tensor[]) => unknown, ...args: Tensor[]) {
  const { graphs } = await tf.explain(fn, ...args);
  return { loops: graphs[0].kernels.map(({ description }) => description), byLane: /Lanes</.test(graphs[0].source) };
}

describe('the order of loops', () => {
  it('tiles a transpose, whichever dimensions it swaps', async () => {
    const x = random(40, 50, 60);
    const orders = { '40, 60, 50': [0, 2, 1], '50, 60, 40': [2, 1, 0] };
    for (const [loops, order] of Object.entries(orders)) {
      assert.deepEqual(await loopsOf((t) => t.permute(order).relu(), x), {
        loops: [`tiles over [${loops}]`],
        byLane: false,
      });
    }
    assert.equal((await loopsOf((t) => t.relu(), x.transpose(0, 2))).byLane, false);
  });

  it('has right edges on its tiles, in every width of dtype and as sizes change', () => {
    const fn = (...xs: Tensor[]) => xs.map((x) => x.transpose(1, 2).maximum(x.select(2, 0).unsqueeze(1)));
    const f = compileNow(fn, { fullgraph: true, dynamic: true });
    for (const shape of [
      [2, 70, 33],
      [3, 64, 32],
      [2, 5, 131],
      [1, 1, 17],
      [2, 129, 1],
    ]) {
      const xs = (['float32', 'float64', 'bfloat16', 'int8'] as const).map((dtype) =>
        random(...shape)
          .mul(20)
          .to(dtype),
      );
      withSentinels(() => assertAllClose(f(...xs), fn(...xs), 0));
    }
  });

  it('turns the lanes of a reduction to where its input is contiguous', async () => {
    const fn = (x: Tensor, y: Tensor) => [x.transpose(0, 1).sum(1), y.transpose(0, 1).amax(0)];
    assert.equal((await loopsOf(fn, random(70, 90), random(50, 60))).byLane, false);
    agreesWithEager(
      fn,
      [
        [70, 90],
        [50, 60],
      ],
      { kernels: 2 },
    );
  });

  it('reduces down long and wide columns', () => {
    const fn = (x: Tensor) => [x.softmax(1), x.var(1), x.argmax(1)];
    const f = compileNow(fn, { fullgraph: true, dynamic: true });
    for (const shape of [
      [2, 17, 1100],
      [1, 20_000, 3],
      [3, 1030, 35],
      [2, 1, 2],
    ]) {
      const x = random(...shape);
      withSentinels(() => assertAllClose(f(x), fn(x)));
    }
  });
});

describe('long reductions', () => {
  it('stay accurate along rows and down columns', () => {
    const fn = (x: Tensor) => [x.mean(0), x.var(0), x.flatten().mean().expand([2]), x.flatten().var().expand([2])];
    const x = random(4_000_000, 2).add(1000);
    const exact = fn(x.to('float64')).map((result) => result.float());
    assertAllClose(compileNow(fn)(x), exact, 2e-6);
    assertAllClose(fn(x), exact, 2e-6);
  });

  it('give the same bits on any number of threads', async () => {
    const source = `
      const x = tf.randn([30011, 37], { generator: new tf.Generator(5) });
      const fn = (t) => [t.sum(0), t.sum(), t.reshape([37, 30011]).var(0)];
      const results = [...fn(x), ...tf.compile(fn, { background: false })(x)];
      console.log(JSON.stringify({ bits: results.map((t) => Buffer.from(t.dataSync().buffer).toString('base64')).join() }));`;
    const one = await resultOfChild<{ bits: string }>(source, { TRACEFUSE_THREADS: '1' });
    assert.ok((await resultOfChild<{ bits: string }>(source, { TRACEFUSE_THREADS: '5' })).bits === one.bits);
  });
});

describe('kernels that share no data', () => {
  it('share a launch if they are small', () =>
    agreesWithEager(
      (...xs) => xs.map((x, at) => (at % 2 ? x.tanh() : x.add(at))),
      range(8).map(() => [4, 20]),
      { kernels: 1 },
    ));

  it('keep their own if they are large', async () => {
    const { loops } = await loopsOf((x, y) => [x.tanh(), y.neg()], random(300, 300), random(300, 300));
    assert.equal(loops.length, 2);
  });
});
