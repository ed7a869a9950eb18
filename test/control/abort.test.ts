import assert from 'node:assert/strict';
import { setTimeout } from 'node:timers/promises';
import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { exported } from '../export/support.js';
import { inChild, packageUrl } from '../support/child.js';
import { spin } from './cases.js';

const x = tf.ones([4]);

describe('a loop that never ends', () => {
  afterEach(async () => assert.deepEqual([...(await x.add(1).data())], [2, 2, 2, 2]));

  it('leaves the event loop free, and is stopped by its signal', async () => {
    const fn = (y: Tensor, signal: AbortSignal) => spin(y, { signal }).add(1);
    for (const f of [fn, tf.compile(fn, { backend: 'eager', pure: true })]) {
      const controller = new AbortController();
      const [result, later] = [f(x, controller.signal), x.mul(3).data()];
      assert.equal(await Promise.race([later, setTimeout(20, 'running')]), 'running');
      controller.abort(new Error('enough'));
      await assert.rejects(result.data(), /^Error: enough$/);
      assert.deepEqual([...(await later)], [3, 3, 3, 3]);
      assert.throws(() => f(x, controller.signal), /enough/);
    }
  });

  it('is stopped by the signal of a read, with the loops that take its results', async () => {
    for (const f of [spin, tf.compile((y: Tensor) => spin(y), { backend: 'eager', pure: true })]) {
      for (let call = 0; call < 3; call++) {
        const first = f(x);
        const [read, before] = [first.sum(), f(first.abs())];
        await assert.rejects(read.data({ signal: AbortSignal.timeout(5) }), { name: 'TimeoutError' });
        for (const dependent of [before, f(first.abs())])
          await assert.rejects(dependent.data(), { name: 'TimeoutError' });
      }
    }
  });

  it('does not take other loops with it', async () => {
    const halve = () =>
      tf.whileLoop(
        (y) => y.sum().gt(1),
        (y) => [y.div(2)],
        [x],
      )[0];
    const [before, endless, after] = [halve(), spin(x), halve()];
    await assert.rejects(endless.data({ signal: AbortSignal.abort('why') }), (reason) => reason === 'why');
    await assert.rejects(endless.data(), { name: 'AbortError', cause: 'why' });
    for (const other of [before, after]) assert.equal(other.sum().item(), 1);
  });

  describe('on the garbage that an error in the data has left', () => {
    const [table, index] = [tf.ones([4, 64]), tf.full([4096], 3, { dtype: 'int64' })];
    // It is too large to run at once, so no index is on the host.
    const lookUp = (at: Tensor) => tf.embedding(at.expand([1024, -1]).amax(0).add(1), table).sum(1);
    const [cause, stopped] = [
      /embedding: index 4 is out of range/,
      /whileLoop: was stopped, as it ran on after an error/,
    ];
    const traced = <F extends (...args: never[]) => unknown>(fn: F) => tf.compile(fn, { backend: 'eager' });

    it('is stopped behind another job, with the loops that take its results', async () => {
      await assert.rejects(spin(spin(lookUp(index).abs())).data(), cause);
    });

    it('is stopped during a read that blocks, behind a graph whose diagnosis it holds up', () => {
      const [rows, sound] = traced((at: Tensor) => [lookUp(at), at.sum()])(index);
      const endless = traced((y: Tensor) => spin(y.abs()))(rows.add(1));
      assert.equal(sound.item(), 3 * 4096);
      assert.throws(() => endless.dataSync(), cause);
    });

    it('is stopped in its own graph', () => {
      const [endless, other] = traced((at: Tensor) => [spin(lookUp(at).abs()), at.sum()])(index);
      assert.throws(() => endless.dataSync(), cause);
      assert.throws(() => other.dataSync(), stopped);
    });
  });

  it('takes no signal into an export, or into a read that blocks', async () => {
    const { signal } = new AbortController();
    await assert.rejects(
      exported((y: Tensor) => spin(y, { signal }), [[x]]),
      /takes a signal\. Give that to data\(\)/,
    );
    assert.throws(() => x.dataSync({ signal }), /dataSync: has no option "signal"/);
  });

  it('lets the process and its workers exit', async () => {
    const loop = 'tf.whileLoop(() => true, (y) => [y.neg()], [tf.ones([4])])[0]';
    const source = (use: string) =>
      `import * as tf from ${JSON.stringify(packageUrl)}; import { parentPort } from 'node:worker_threads';
       const y = ${loop}; parentPort.postMessage(0); ${use}`;
    const worker = (use: string) =>
      `new Worker(new URL('data:text/javascript,' + encodeURIComponent(${JSON.stringify(source(use))})))`;
    const prelude = `import { Worker } from 'node:worker_threads'; import { once } from 'node:events';
      import { setTimeout } from 'node:timers/promises';`;
    const ended = await inChild(`${prelude}
      await once(${worker('')}, 'exit');
      const blocked = ${worker('y.dataSync()')};
      await once(blocked, 'message'); await setTimeout(20); await blocked.terminate();
      ${loop}; console.log('ended');`);
    assert.deepEqual([ended.status, ended.stdout], [0, 'ended\n'], ended.stderr);
    const exited = await inChild(`${prelude}
      await once(${worker('y.dataSync()')}, 'message');
      ${loop}.data(); await setTimeout(20); process.exit(3);`);
    assert.equal(exited.status, 3, exited.stderr);
  });
});
