import assert from 'node:assert/strict';
import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { range } from '../../lib/support/collections.js';
import { agreesWithEager, assertAllClose, assertClose, compileNow, random, warningsOf } from '../support/compare.js';
import { kernelCountOf, rewritesIn, withSkippedPasses } from './passes.js';

function towers(count: number) {
  const layers = range(count).map(() => [random(24, 8), random(24), random(24), random(24), random(16, 24)]);
  const head = random(1, count * 16);
  return (x: Tensor) => {
    const outputs = x.split(8, 1).map((features, at) => {
      const [first, firstBias, weight, bias, second] = layers[at];
      return features.linear(first, firstBias).layerNorm(24, { weight, bias }).relu().linear(second).sigmoid();
    });
    return tf.stack(outputs, 1).flatten(1).linear(head);
  };
}

describe('batch fusion', () => {
  it('runs any number of towers in four kernels, at any batch size', async () => {
    const model = towers(7);
    const f = compileNow(model, { fullgraph: true });
    for (const rows of [5, 9, 1, 30].map((count) => random(count, 56))) assertClose(f(rows), model(rows));
    assert.deepEqual([f.stats().kernelLaunches, f.stats().compiles], [16, 2]);
    assert.equal(await kernelCountOf(towers(100), random(5, 800)), 4);
  });

  it('makes nodes that the split/cat passes then rewrite', async () => {
    // The program has no split and no cat of its own.
    const layers = range(4).map(() => [random(8, 8), random(8, 8)]);
    const fn = (...inputs: Tensor[]) => inputs.map((x, at) => x.linear(layers[at][0]).relu().linear(layers[at][1]));
    const inputs = range(4).map(() => random(3, 8));
    assert.ok((await rewritesIn(fn, ...inputs))['cancel-split'] >= 2);
    const unbatched = await withSkippedPasses('batch-siblings', () => rewritesIn(fn, ...inputs));
    assert.equal(unbatched['cancel-split'], 0);
    assert.ok((await withSkippedPasses('cancel-split', () => kernelCountOf(fn, ...inputs))) > 3);
    agreesWithEager(fn, inputs, { kernels: 3 });
  });

  it('keeps towers in step when one has an activation more', () => {
    const layers = range(3).map(() => [random(8, 8), random(8, 8)]);
    const tower = (x: Tensor, at: number) => {
      const hidden = x.linear(layers[at][0]);
      return (at === 1 ? hidden.tanh() : hidden).linear(layers[at][1]);
    };
    agreesWithEager((x) => tf.stack(x.unbind(0).map(tower)), [[3, 5, 8]], { kernels: 3 });
  });

  it('joins linears on one input, also when written as a product or given their weights', () => {
    const layers = [16, 32, 16].map((width) => [random(9, width), random(width)]);
    agreesWithEager(
      (x) =>
        tf.cat(
          layers.map(([weight, bias]) => x.matmul(weight).add(bias).relu()),
          -1,
        ),
      [[4, 9]],
      { kernels: 1 },
    );
    agreesWithEager(
      (x, ...weights) =>
        tf.cat(
          weights.map((weight) => x.linear(weight)),
          -1,
        ),
      [
        [4, 9],
        [5, 9],
        [7, 9],
      ],
      { kernels: 1 },
    );
  });

  it('gives one weight on several inputs more rows, not a batch', async () => {
    const weight = random(300, 300);
    const fn = (x: Tensor) => tf.cat(x.chunk(4, 0).map((part) => part.linear(weight)));
    const { graphs } = await tf.explain(fn, random(8, 300));
    assert.deepEqual(
      graphs[0].kernels.map(({ description }) => description),
      ['matmul of depth 300 into [8, 300]'],
    );
  });

  it('makes no second copy of large weights', async () => {
    const weights = range(3).map(() => random(300, 300));
    const fn = (x: Tensor) => x.unbind(0).map((part, at) => part.linear(weights[at]));
    assert.equal((await rewritesIn(fn, random(3, 2, 300)))['batch-siblings'], 0);
  });

  it('joins heads of attention, and embedding bags', () => {
    const heads = (x: Tensor) =>
      x.chunk(4, -1).map((head) => head.matmul(head.transpose(-1, -2)).softmax(-1).matmul(head));
    agreesWithEager((x) => tf.cat(heads(x), -1), [[2, 9, 32]], { kernels: 2 });
    const tables = [5, 9, 7, 6].map((rows) => random(rows, 12));
    const ids = tf.tensor([
      [0n, 4n, 2n],
      [3n, 3n, 1n],
    ]);
    const bags = (input: Tensor) =>
      tables.map((table, at) => tf.embeddingBag(input.slice(1, at % 2), table, undefined, { paddingIdx: at }));
    agreesWithEager(bags, [ids], { kernels: 1 });
  });

  it('joins the bags of narrow tables, one launch for each dtype', () => {
    const ids = tf.tensor([[0n, 4n, 2n]]);
    const tables = (dtype: tf.DType) => [5, 9, 7].map((rows) => random(rows, 12).mul(30).to(dtype));
    const [halves, bytes] = [[...tables('float16'), ...tables('bfloat16')], tables('int8')];
    const scales = bytes.map((table) => random(table.size(0)));
    const bags = (input: Tensor) => [
      ...halves.map((table) => tf.embeddingBag(input, table, undefined, { dtype: 'float32' })),
      ...bytes.map((table, at) => tf.embeddingBag(input, table, undefined, { scales: scales[at] })),
    ];
    agreesWithEager(bags, [ids], { kernels: 3 });
  });

  it('joins attentions that differ only in their masks', () =>
    agreesWithEager(
      (x, masks) => masks.unbind(0).map((attnMask) => tf.scaledDotProductAttention(x, x, x, { attnMask })),
      [
        [2, 5, 8],
        [3, 5, 5],
      ],
      { kernels: 1 },
    ));

  it('makes no copy that saves no launch', async () => {
    const ends = (x: Tensor) => [x.slice(1, 0, 30), x.slice(1, 80)].map((part) => part.relu().sum(1));
    assert.equal(await kernelCountOf(ends, random(4, 110)), 1);
    const norms = (...inputs: Tensor[]) => inputs.map((x) => x.layerNorm(16));
    assert.equal(await kernelCountOf(norms, ...range(3).map(() => random(4, 16))), 1);
  });

  it('leaves apart the siblings that differ in an attribute, a scalar or a dtype', () => {
    const fn = (x: Tensor) =>
      x
        .split(4, 1)
        .flatMap((part, at) => [
          part.softmax(at % 2),
          part.layerNorm(4, { eps: at % 2 }),
          part.mul(at < 2 ? 0 : -0).reciprocal(),
          part.mul(300).to(at < 2 ? 'int8' : 'int32'),
          part.sum(0, { keepdim: at < 2 }),
        ]);
    const x = random(4, 16);
    assertAllClose(compileNow(fn, { fullgraph: true })(x), fn(x));
  });

  it('leaves apart the linears that depend on each other', async () => {
    const weights = range(4).map(() => random(8, 8));
    const chain = (x: Tensor) => weights.reduce((h, weight) => h.linear(weight), x);
    const selfMade = (x: Tensor) => x.linear(x.linear(weights[0]));
    const passes = await rewritesIn((x) => [chain(x), selfMade(x.neg())], random(8, 8));
    assert.equal(passes['join-projections'], 0);
    agreesWithEager((x) => [chain(x), selfMade(x)], [[8, 8]], { kernels: 5 });
  });

  it('costs the gates of a recurrent cell no kernel', () =>
    agreesWithEager(
      (gates, state) => {
        const [input, forget, output, fresh] = gates.chunk(4, 1);
        return output.sigmoid().mul(forget.sigmoid().mul(state).add(input.sigmoid().mul(fresh.tanh())));
      },
      [
        [3, 80],
        [3, 20],
      ],
      { kernels: 1 },
    ));

  it('uses new weights at once', () => {
    let weights = range(3).map(() => random(4, 4));
    const fn = (x: Tensor) => tf.stack(x.unbind(0).map((part, at) => part.linear(weights[at])));
    const [f, x] = [compileNow(fn), random(3, 2, 4)];
    f(x);
    weights = weights.with(1, random(4, 4));
    assertClose(f(x), fn(x));
    assert.equal(f.stats().compiles, 1);
  });
});

describe('TRACEFUSE_SKIP_PASSES', () => {
  it('turns off any one pass, and the results stay right', async () => {
    const [model, x] = [towers(2), random(3, 16)];
    const fired = Object.entries(await rewritesIn(model, x)).filter(
      ([name, count]) => count > 0 && name !== 'decompose',
    );
    assert.ok(fired.length >= 4);
    for (const [name] of fired) {
      await withSkippedPasses(name, async () => {
        assert.equal((await rewritesIn(model, x))[name], undefined);
        assertClose(compileNow(model, { fullgraph: true })(x), model(x));
      });
    }
  });

  it('warns of a name that it cannot skip', async () => {
    const warnings = await warningsOf(() =>
      withSkippedPasses('decompose, typo', () => rewritesIn((x) => x.gelu(), random(2))),
    );
    assert.deepEqual(
      warnings.map((text) => /"(.*)"/.exec(text)?.[1]),
      ['decompose', 'typo'],
    );
  });
});
