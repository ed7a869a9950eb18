import assert from 'node:assert/strict';
import { runInNewContext } from 'node:vm';
import { metrics, tensor } from '../../../lib/index.js';
import type { Tensor } from '../../../lib/index.js';
import { resultOfChild } from '../../support/child.js';
import { describeOnStandIns } from '../support.js';

const block = `const block = () => tf.tensor(new Uint8Array(4e6), { device: 'cuda' });`;

/** Holds blocks until one is refused, drops them, and then makes far more than fit. */
const exhaust = `${block}
  const held = [];
  let error;
  try { for (;;) held.push(block()); } catch (thrown) { error = String(thrown); }
  const [count, last] = [held.length, held.at(-1).dataSync().length];
  for (const one of held) one.dispose();
  for (let round = 0; round < 40; round++) block();
  console.log(JSON.stringify({ error, count, last }));`;

interface Exhaustion {
  error: string;
  count: number;
  last: number;
}

describe('memory on a GPU', () => {
  it('stays under 1 GB through 5,000 calls with no dispose() and no await', async () => {
    // Each call's argument and results take 512 KiB, which makes 2.6 GB in all.
    const { peak, last } = await resultOfChild<{ peak: number; last: number[] }>(`
      const f = tf.compile((x, step) => [x.narrow(0, 0, 2).add(step), tf.zerosLike(x)], { background: false });
      const input = tf.ones([1 << 16]);
      let [peak, last] = [0];
      for (let call = 0; call < 5000; call++) {
        [last] = f(input.to('cuda'), call);
        peak = Math.max(peak, tf.metrics().bytes.device);
      }
      console.log(JSON.stringify({ peak, last: last.toArray() }));`);
    assert.deepEqual(last, [5000, 5000]);
    assert.ok(peak > 1 << 20 && peak < 1e9, `the peak is ${peak} bytes`);
  });

  // In this process, which has no --expose-gc.
  it('frees tensors that lived long enough to outlast young collections', () => {
    const input = tensor(new Uint8Array(8 << 20));
    const start = metrics().bytes.device;
    const recent: Tensor[] = [];
    let peak = 0;
    for (let call = 0; call < 200; call++) {
      // 320 MiB are alive, and each lasts through two young collections.
      recent[call % 40] = input.to('cuda');
      recent[call % 40].narrow(0, 0, 1).item();
      peak = Math.max(peak, metrics().bytes.device - start);
    }
    assert.ok(peak < 1e9, `the peak is ${peak} bytes`);
    assert.equal(runInNewContext('typeof gc'), typeof globalThis.gc);
  });

  it('gives back the arena of a large run while small ones keep coming', async () => {
    const { peak, left } = await resultOfChild<{ peak: number; left: number }>(`
      const one = tf.ones([1, 1]).to('cuda');
      const f = tf.compile((x) => x.neg().cumsum(0).amax(), { background: false });
      await f(one.expand([1 << 18, 1])).data();
      const used = () => tf.metrics().bytes.device, peak = used();
      for (let i = 0; i < 300 && used() > 1 << 19; i++) await Promise.all([one.neg().data(), new Promise((done) => setTimeout(done, 100))]);
      console.log(JSON.stringify({ peak, left: used() }));`);
    assert.ok(peak >= 1 << 20 && left <= 1 << 19, `${left} of ${peak} bytes are left`);
  });

  it('ends at TRACEFUSE_CUDA_MEMORY with an error that can be caught', async () => {
    const { error, count, last } = await resultOfChild<Exhaustion>(exhaust, { TRACEFUSE_CUDA_MEMORY: '22MB' });
    assert.match(error, /^RangeError: out of memory on .*: 4 MB more .* 20 MB of the 22 MB that TRACEFUSE_CUDA_MEMORY/);
    assert.deepEqual([count, last], [5, 4e6]);
  });

  it('leaves a compiled function compiled when one call does not fit', async () => {
    const result = await resultOfChild(
      `${block}
      const f = tf.compile((x) => tf.cat([x, x, x]), { background: false });
      const small = () => f(tf.ones([2], { dtype: 'uint8' }).to('cuda')).toArray().length;
      let error;
      try { f(block()); } catch (thrown) { error = thrown.message.slice(0, 13); }
      console.log(JSON.stringify({ error, after: small(), eagerRuns: f.stats().eagerRuns }));`,
      { TRACEFUSE_CUDA_MEMORY: '10MB' },
    );
    assert.deepEqual(result, { error: 'out of memory', after: 6, eagerRuns: 0, warnings: [] });
  });
});

describeOnStandIns('a GPU that is full', () => {
  it('of garbage has room for cuBLASLt', async () => {
    const result = await resultOfChild(
      `${block}
      const x = tf.ones([2, 2]).to('cuda');
      for (let round = 0; round < 20; round++) block();
      console.log(JSON.stringify({ product: [...x.matmul(x).dataSync()] }));`,
      { STANDIN_MEMORY: '100000000' },
    );
    assert.deepEqual(result, { product: [2, 2, 2, 2], warnings: [] });
  });

  it('gives an error that can be caught, and works again once tensors are gone', async () => {
    const { error, count, last } = await resultOfChild<Exhaustion>(exhaust, { STANDIN_MEMORY: '22000000' });
    assert.match(error, /^RangeError: out of memory on .*: 4 MB more is needed, .* of its 22 MB. Let go of tensors/);
    assert.deepEqual([count, last], [5, 4e6]);
  });
});
