import assert from 'node:assert/strict';
import { readdirSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { arange, batched, compile, customOp, explain, nn, profile, tensor } from '../../../lib/index.js';
import type { Device, Tensor } from '../../../lib/index.js';
import { resultOfChild, scratchFolder } from '../../support/child.js';
import { assertAllClose, assertClose, compileNow, random } from '../../support/compare.js';

const device = 'cuda';

describe('compile on a GPU', () => {
  it('guards the device', () => {
    const f = compileNow((x: Tensor) => x.mul(2).add(arange(3, { device: x.device })), { fullgraph: true });
    const x = tensor([1, 2, 3]);
    for (const on of ['cpu', device, 'cpu', device] as const) {
      const result = f(x.to(on));
      assert.deepEqual([result.device, result.toArray()], [on, [2, 5, 8]]);
    }
    assert.deepEqual([f.stats().compiles, f.stats().compiledRuns], [2, 4]);
  });

  it('serves calls while it compiles, and then any size with one more variant', async () => {
    const fn = (x: Tensor) => x.mul(3.0625).add(1).neg();
    const f = compile(fn);
    for (const length of [5, 700, 3, 2049]) {
      const x = random(length);
      assertClose(f(x.to(device)), fn(x));
      await f.ready();
    }
    assert.deepEqual([f.stats().compiles, f.stats().eagerRuns, f.stats().compiledRuns], [2, 2, 2]);
  });

  it('breaks the graph where the device changes, but not to move an argument', async () => {
    const fn = (x: Tensor) => {
      const there = x.to(device).add(1);
      return there.mul(x.neg().to(device)).to('cpu').add(x);
    };
    const x = tensor([1, 2]);
    assert.deepEqual(compileNow(fn)(x).toArray(), [-1, -4]);
    const reasons = (await explain(fn, x)).breaks.map(({ reason }) => /another device/.exec(reason)?.input);
    const [other, moved] = [
      'an op runs on another device than those before it',
      'a tensor was moved to another device',
    ];
    assert.deepEqual(reasons, [other, moved, moved]);
    assert.deepEqual(compileNow((y: Tensor) => y.to(device).add(1), { fullgraph: true })(x).toArray(), [2, 3]);
  });

  it('computes an escaped tensor there', () => {
    let kept: Tensor | undefined;
    compileNow((x: Tensor) => (kept = x.add(1)).mul(2))(tensor([1, 2], { device }));
    assert.deepEqual([kept?.device, kept?.toArray()], [device, [2, 3]]);
  });

  it('follows captured weights that are replaced', () => {
    let weight = tensor([1, 4], { device });
    const f = compileNow((x: Tensor) => x.mul(weight.sqrt()));
    const x = tensor([1, 1], { device });
    assert.deepEqual(f(x).toArray(), [1, 2]);
    weight = tensor([9, 16], { device });
    assert.deepEqual([f(x).toArray(), f.stats().compiles], [[3, 4], 1]);
  });

  it('keeps custom ops, custom backends and batches on the device', async () => {
    const reversed = customOp({ name: 'reversed', meta: (x) => x, run: (x: Float32Array) => x.toReversed() });
    const callers = [
      reversed,
      compileNow((x: Tensor) => x.neg().add(3), { backend: (graph) => (inputs) => graph.run(inputs) }),
      batched((x: Tensor) => x.neg().add(3)),
    ];
    for (const call of callers) {
      const result = await call(tensor([1, 2], { device }));
      assert.deepEqual([result.device, result.toArray()], [device, [2, 1]]);
    }
  });

  it('is timed by profile', async () => {
    const { launches } = await profile(
      compile((x: Tensor) => x.add(1).relu()),
      tensor([1, 2], { device }),
    );
    assert.deepEqual(
      launches.map(({ ms }) => ms >= 0),
      [true],
    );
  });

  it('keeps cubins in the kernel cache, and builds a damaged one again', async () => {
    const TRACEFUSE_CACHE = scratchFolder();
    const run = () =>
      resultOfChild(
        `const f = tf.compile((x) => x.add(1).relu(), { background: false });
        console.log(JSON.stringify({ result: f(tf.tensor([1, -2]).to('cuda')).toArray(), hits: f.stats().cacheHits }));`,
        { TRACEFUSE_CACHE },
      );
    const [cold, warm] = [0, 1].map((hits) => ({ result: [2, 0], hits, warnings: [] }));
    assert.deepEqual([await run(), await run()], [cold, warm]);
    const files = readdirSync(TRACEFUSE_CACHE).filter((name) => !name.startsWith('program-'));
    assert.match(files.join(), /^sm\d+-[0-9a-f]{40}\.cubin$/);
    truncateSync(join(TRACEFUSE_CACHE, files[0]), 100);
    assert.deepEqual(await run(), cold);
  });
});

describe('updates in place on a GPU', () => {
  it('take over the buffer, and leave every older value as it was', () => {
    const put = (old: Tensor, at: number) =>
      old.sliceScatter(old.narrow(1, 100, 2).add(at), { dim: 1, start: at, end: at + 2 });
    const historyOn = (on: Device, step: typeof put) => {
      const versions = [
        arange(128 * 128, { dtype: 'float32' })
          .reshape([128, 128])
          .to(on),
      ];
      for (let at = 2; at < 6; at++) versions.push(step(versions[at - 2], at));
      return versions;
    };
    for (const step of [put, compileNow(put, { fullgraph: true })]) {
      const versions = historyOn(device, step);
      assert.deepEqual(
        versions.map(({ view }) => view?.storage.isEvicted),
        [true, true, true, true, false],
      );
      assertAllClose(versions, historyOn('cpu', put), 0);
    }
  });

  it('serve a KVCache that grows past a block of threads, and its clone', () => {
    const keys = random(1, 2, 140, 32);
    const resultsOn = (on: Device) => {
      const step = compileNow((cache: nn.KVCache, key: Tensor) => cache.update(0, key, key.neg())[1].mul(2));
      const cache = new nn.KVCache({ layers: 1, heads: 2, features: 32, device: on });
      const add = (to: nn.KVCache, start: number, length: number) => step(to, keys.narrow(2, start, length).to(on));
      const results = [add(cache, 0, 2), add(cache, 2, 2), add(cache, 4, 2), add(cache, 6, 2)];
      const twin = cache.clone();
      return [...results, add(cache, 8, 130), add(twin, 138, 2)];
    };
    assertAllClose(resultsOn(device), resultsOn('cpu'), 0);
  });
});
