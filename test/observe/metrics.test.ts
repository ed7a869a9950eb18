import assert from 'node:assert/strict';
import { compile, metrics, ones } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';

describe('metrics', () => {
  it('follow jobs through the queue', async () => {
    const x = ones([4, 1024, 1024]);
    await x.sum().data();
    const before = metrics();
    const total = x.matmul(x).sum();
    const during = metrics();
    await total.data();
    const after = metrics();

    assert.ok(during.queue.depth > 0 || during.queue.jobs > before.queue.jobs);
    assert.ok(during.bytes.queued >= 16 << 20 || during.queue.jobs > before.queue.jobs);
    assert.deepEqual([after.queue.depth, after.queue.jobs - before.queue.jobs, after.bytes.queued], [0, 2, 0]);
    assert.ok(after.queue.runSeconds > before.queue.runSeconds && after.queue.waitSeconds > before.queue.waitSeconds);
    assert.ok(after.bytes.buffers >= 16 << 20 && after.bytes.working > 0 && after.threads >= 1);
  });

  it('count fallbacks by their reason', async () => {
    const before = metrics().fallbacks;
    const f = compile((x: Tensor) => x.cos().mul(41));
    f(ones([3]));
    await f.ready();
    f(ones([3]));
    assert.deepEqual(metrics().fallbacks, { ...before, compiling: before.compiling + 1 });
  });
});
