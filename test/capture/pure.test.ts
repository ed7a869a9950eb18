import assert from 'node:assert/strict';
import { PureFunction } from '../../lib/capture/pure.js';
import { compile, embedding, randn, tensor } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { assertAllClose, random } from '../support/compare.js';

type Body = (...args: Tensor[]) => Tensor[];

/** It has kernels for these arguments, and has run on them. */
async function warm(body: Body, ...args: Tensor[]) {
  const counter = { runs: 0 };
  const pure = new PureFunction((given) => (counter.runs++, body(...given)));
  pure.call(args);
  await pure.context.ready();
  pure.call(args);
  counter.runs = 0;
  return { pure, counter };
}

describe('a pure function', () => {
  const weight = random(3, 4);
  const layer: Body = (x, y) => [x.matmul(weight).relu(), y.sub(x)];

  it('is not run again for shapes that it has seen', async () => {
    const { pure, counter } = await warm(layer, random(2, 3), random(2, 3));
    const before = { ...pure.context.stats };
    const x = random(2, 3);
    const calls = [
      [x, random(2, 3)],
      [x, x],
      [random(4, 3).slice(0, 2), x],
    ];
    for (const args of calls) assertAllClose(pure.call(args), layer(...args));
    assert.equal(counter.runs, 0);
    assert.equal(pure.context.stats.calls - before.calls, 3);
    assert.equal(pure.context.stats.compiledRuns - before.compiledRuns, 3);
  });

  it('is run for another shape, dtype or layout, and inside a compiled function', async () => {
    const { pure, counter } = await warm(layer, random(2, 3), random(2, 3));
    const x = random(2, 3);
    const calls = [
      [x, random(3)],
      [x, x.to('float64')],
      [x, random(3, 2).transpose(0, 1)],
    ];
    for (const args of calls) assertAllClose(pure.call(args), layer(...args));
    assertAllClose(compile((y: Tensor) => pure.call([y, y]))(x), layer(x, x));
    assert.equal(counter.runs, 4);
    await pure.context.ready();
  });

  it('keeps apart arguments that were one tensor at first', async () => {
    const x = random(2, 3);
    const { pure } = await warm(layer, x, x);
    const args = [x, random(2, 3)];
    assertAllClose(pure.call(args), layer(...args));
  });

  const dependent: Record<string, Body> = {
    'reads an argument': (x) => [x.add(x.dataSync('float32')[0])],
    'reads a result': (x) => [x.add(x.sum().item())],
    'has a shape that depends on data': (x) => [x.nonzero().add(1)],
    'checks indices on the host': (x) => [embedding(x, weight)],
  };
  for (const [name, body] of Object.entries(dependent)) {
    it(`is always run if it ${name}`, async () => {
      const { pure, counter } = await warm(body, tensor([1, 2], { dtype: 'int64' }));
      const other = tensor([0, 1], { dtype: 'int64' });
      assertAllClose(pure.call([other]), body(other));
      assert.equal(counter.runs, 1);
      await pure.context.ready();
    });
  }

  it('draws new random numbers on each call', async () => {
    const x = random(8);
    const { pure } = await warm((given) => [given.add(randn([8]))], x);
    assert.notDeepEqual(pure.call([x])[0].toArray(), pure.call([x])[0].toArray());
  });

  it('raises an error in the data when the result is read, and then goes on', async () => {
    const lookUp: Body = (ids) => [embedding(ids.add(1), weight)];
    const [good, bad] = [tensor([1], { dtype: 'int64' }), tensor([2], { dtype: 'int64' })];
    const { pure, counter } = await warm(lookUp, good);
    await assert.rejects(pure.call([bad])[0].data(), /embedding: index 3/);
    assertAllClose(pure.call([good]), lookUp(good));
    assert.equal(counter.runs, 0);
  });
});
