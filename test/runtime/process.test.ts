import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inChild, packageUrl, resultOfChild, scratchFolder } from '../support/child.js';

const heavy = `
  const w = tf.randn([256, 256]).mul(0.05);
  const heavy = (h) => { for (let i = 0; i < 40; i++) h = h.linear(w).tanh(); return h.sum(); };`;

const megabytes = `
  const megabytes = async () => {
    for (let i = 0; i < 3; i++) gc(), await new Promise((done) => setTimeout(done, 20));
    return Math.round(process.memoryUsage().arrayBuffers / 2 ** 20);
  };`;

describe('a process that uses tensors', () => {
  it('stays alive for an awaited result, and then ends by itself', async () => {
    const { finite } = await resultOfChild<{ finite: boolean }>(`${heavy}
      heavy(tf.ones([512, 256])).data().then(([total]) => console.log(JSON.stringify({ finite: Number.isFinite(total) })));`);
    assert.equal(finite, true);
  });

  it('exits cleanly in the middle of a run', async () => {
    assert.deepEqual(await inChild(`${heavy} heavy(tf.ones([2048, 256])).data(); process.exit(0);`), {
      status: 0,
      stdout: '',
      stderr: '',
    });
  });

  it('survives workers that share the pool and are ended in the middle of a run', async () => {
    const file = join(scratchFolder(), 'worker.mjs');
    writeFileSync(
      file,
      `import * as tf from ${JSON.stringify(packageUrl)}; import { parentPort } from 'node:worker_threads'; ${heavy}
      for (;;) parentPort.postMessage((await heavy(tf.ones([64, 256]).mul(0)).add(tf.ones([300_000]).sum()).data())[0]);`,
    );
    const { totals } = await resultOfChild<{ totals: number[] }>(`
      const { Worker } = await import('node:worker_threads'), { once } = await import('node:events');
      const totals = [];
      for (let round = 0; round < 2; round++) {
        const workers = [0, 1].map(() => new Worker(${JSON.stringify(file)}, { execArgv: [] }));
        totals.push(...(await Promise.all(workers.map((worker) => once(worker, 'message')))).flat());
        await Promise.all(workers.map((worker) => worker.terminate()));
      }
      console.log(JSON.stringify({ totals: [...totals, tf.ones([300_000]).sum().item()] }));`);
    assert.deepEqual(totals, Array(5).fill(300_000));
  });

  it('survives workers that are ended while they load, wait, update, copy or compile', async () => {
    const file = join(scratchFolder(), 'worker.mjs');
    writeFileSync(
      file,
      `import * as tf from ${JSON.stringify(packageUrl)}; import { parentPort, workerData } from 'node:worker_threads';
      parentPort.postMessage('started'); ${heavy}
      let cache = tf.zeros([2048, 1024]);
      const works = [
        () => heavy(tf.ones([256, 256])).item(),
        () => (cache = cache.sliceScatter(tf.ones([1, 1024]), { end: 1 })).data(),
        () => tf.profile(heavy, tf.ones([64, 256])),
        () => tf.compile((x) => x.mul(Math.random()))(tf.ones([4])).data(),
      ];
      for (;;) await Promise.all([works[workerData % 4](), new Promise(setImmediate)]);`,
    );
    const { codes, queue } = await resultOfChild<{ codes: number[]; queue: { depth: number } }>(`
      const { Worker } = await import('node:worker_threads'), { once } = await import('node:events');
      const codes = [];
      for (let round = 0; round < 8; round++) {
        const worker = new Worker(${JSON.stringify(file)}, { execArgv: [], workerData: round });
        await once(worker, 'message');
        await new Promise((done) => setTimeout(done, 2 * round ** 2));
        codes.push(await worker.terminate());
      }
      console.log(JSON.stringify({ codes, queue: tf.metrics().queue }));`);
    assert.deepEqual([codes, queue.depth], [Array(8).fill(1), 0]);
  });

  it('holds each weight once, and lets go of it with the last reference', async () => {
    const { held, left } = await resultOfChild<{ held: number; left: number }>(`${megabytes}
      const start = await megabytes();
      let weights = [0, 1, 2].map(() => tf.ones([960, 1092]));
      const project = (x) => weights.map((w) => x.linear(w)), f = tf.compile(project, { background: false });
      const call = (fn) => fn(tf.ones([2, 1092])).map((y) => y.dataSync());
      call(f), call(project), call(project);
      const held = (await megabytes()) - start;
      weights = [];
      console.log(JSON.stringify({ held, left: (await megabytes()) - start, calls: f.stats().calls }));`);
    assert.deepEqual([held, left], [12, 0]);
  });

  it('keeps neither the past states of a compiled step, nor all that an escape recomputes, nor a padded vector', async () => {
    const { grown } = await resultOfChild<{ grown: number[] }>(`${megabytes}
      const initial = tf.ones([1 << 18]), grown = [];
      let state = initial, held;
      const step = tf.compile(() => (state = state.mul(0.9).tanh()), { background: false });
      const chain = tf.compile((x) => { held = []; for (let i = 0; i < 300; i++) held.push((x = x.neg())); }, { background: false });
      const vector = tf.ones([1 << 21]);
      for (const work of [
        () => { for (let i = 0; i < 100; i++) step().dataSync(); },
        () => { chain(initial); held[298].dataSync(); },
        () => { for (let i = 0; i < 3; i++) vector.matmul(vector).item(); },
      ]) {
        const before = await megabytes();
        work();
        grown.push((await megabytes()) - before);
      }
      console.log(JSON.stringify({ grown, alive: [initial.size(0), vector.size(0), held.length] }));`);
    assert.deepEqual(grown, [1, 65, 0]);
  });

  it('holds back a loop that queues up large inputs', async () => {
    const { most } = await resultOfChild<{ most: number }>(`
      const data = new Float32Array(1 << 22), blocker = tf.ones([1024, 1024]).expand([4, 1024, 1024]), kept = [];
      let most = 0;
      for (let i = 0; i < 40; i++) {
        kept.push(blocker.matmul(blocker.select(0, 0).slice(1, 0, 256)).sum().add(tf.tensor(data).sum()));
        if (i % 8 === 7) gc(), gc(), (most = Math.max(most, process.memoryUsage().arrayBuffers / 2 ** 20));
      }
      console.log(JSON.stringify({ most }));`);
    assert.ok(most < 320, `${most} MB`);
  });

  it('names a setting that is wrong', async () => {
    assert.match(
      (await inChild('tf.ones([2]);', { TRACEFUSE_THREADS: 'many' })).stderr,
      /TRACEFUSE_THREADS must be a whole number/,
    );
    assert.match(
      (await inChild('tf.ones([2]);', { TRACEFUSE_ISA: 'mmx' })).stderr,
      /TRACEFUSE_ISA is "mmx", but this CPU runs only/,
    );
  });

  it('prints nothing unless TRACEFUSE_LOGS asks', async () => {
    const program = 'const f = tf.compile((x) => x.exp(), { background: false }); f(tf.ones([2])); f(tf.ones([3]));';
    assert.equal((await inChild(program)).stderr, '');
    const { stderr } = await inChild(program, { TRACEFUSE_LOGS: 'recompiles,code' });
    assert.match(stderr, /expected that size 0 of argument x at .* is 2, but it is 3/);
    assert.match(stderr, /op::exp/);
  });
});
