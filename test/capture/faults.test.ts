import assert from 'node:assert/strict';
import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { native } from '../../lib/runtime/addon.js';
import { resultOfChild } from '../support/child.js';
import { compileNow } from '../support/compare.js';
import { fails, faultCases, modes } from './fault-cases.js';

const ints = (...values: number[]) => tf.tensor(values, { dtype: 'int64' });

describe('an error in the data', () => {
  const large = tf.ones([1 << 20]);
  for (const [mode, wrap] of Object.entries(modes)) {
    describe(`${mode}, in small runs`, () => faultCases('cpu', wrap, () => {}));
    describe(`${mode}, in queued runs`, () => faultCases('cpu', wrap, () => void large.sin()));
  }

  it('reaches no tensor that escaped beside the faulty one', () => {
    const kept: Tensor[] = [];
    compileNow((x: Tensor) => {
      kept.push(x.add(1));
      kept.push(x.remainder(kept[0]));
      return kept[1].add(1);
    })(ints(-1));
    assert.deepEqual([fails(kept[1]), kept[0].item()], [true, 0]);
  });

  it('does not make a KVCache wait for a pass that cannot meet one', () => {
    const [table, cache] = [tf.ones([4, 1]), new tf.nn.KVCache({ layers: 1, heads: 1, features: 1 })];
    const step = compileNow(
      (ids: Tensor) => {
        const keys = tf.embedding(ids, table).add(tf.arange(1)).reshape([1, 1, 1, 1]);
        return cache.update(0, keys, keys)[0].sum();
      },
      { backend: 'eager' },
    );
    step(ints(1)).item();
    const { engine } = native();
    Object.defineProperty(engine, 'wait', { value: () => assert.fail('it waited'), configurable: true });
    try {
      large.sin();
      for (const id of [1, 2, 3]) step(ints(id));
      assert.equal(cache.length, 4);
    } finally {
      Reflect.deleteProperty(engine, 'wait');
    }
  });

  it('holds no memory in a loop that fails and never reads', async () => {
    const { grown } = await resultOfChild<{ grown: number }>(`
      const table = tf.ones([4, 2]);
      let calls = tf.zeros([1]);
      const f = tf.compile((ids, x) => [tf.embedding(ids.add(1), table), (calls = calls.add(1)), x.add(1)], { backend: 'eager' });
      const [bad, data] = [tf.tensor([9n]), new Float32Array(1 << 16)];
      const run = (count) => { for (let at = 0; at < count; at++) f(bad, tf.tensor(data)); return process.resourceUsage().maxRSS >> 10; };
      const before = run(1000);
      const after = run(3000);
      console.log(JSON.stringify({ grown: calls.item() === 4000 ? after - before : 1e9 }));`);
    assert.ok(grown < 400, `it grew by ${grown} MB, where every call's tensors would be 1,500`);
  });

  it('lets the process end once an awaited result has been diagnosed', async () => {
    const { seen } = await resultOfChild<{ seen: string[] }>(`
      const f = tf.compile((x) => [x.remainder(x), x.add(1)], { backend: 'eager' });
      const [bad, good] = f(tf.zeros([1 << 20], { dtype: 'int32' }));
      const settled = await Promise.allSettled([bad.data(), good.sum().data()]);
      f(tf.zeros([1 << 20], { dtype: 'int32' }));
      console.log(JSON.stringify({ seen: settled.map(({ status }) => status) }));`);
    assert.deepEqual(seen, ['rejected', 'fulfilled']);
  });
});

describe('a run that the system has no working memory for', () => {
  it('throws at the call, and spares the state', () => {
    const { addon } = native();
    assert.deepEqual([addon.canReserve(1 << 20), addon.canReserve(2 ** 52)], [true, false]);
    let calls = tf.zeros([1]);
    const square = (x: Tensor) => {
      calls = calls.add(1);
      return x.unsqueeze(1).mul(x).sum();
    };
    const f = compileNow(square, { backend: 'eager' });
    const original = { ...addon };
    Object.assign(addon, { canReserve: () => false, totals: () => ({ workingBytes: 0 }) });
    try {
      assert.throws(() => f(tf.ones([4200])), /^RangeError: out of memory: a run needs \d+ bytes/);
    } finally {
      Object.assign(addon, original);
    }
    assert.deepEqual([f(tf.ones([2])).item(), calls.item()], [4, 2]);
  });
});
