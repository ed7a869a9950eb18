import assert from 'node:assert/strict';
import { ones, tensor, zeros } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { native } from '../../lib/runtime/addon.js';
import type { Progress } from '../../lib/runtime/addon.js';
import { memoryLimit } from '../../lib/runtime/settings.js';

const megabyte = 1 << 18;

/** How often the work blocks the thread, if the jobs that it queues make no progress until it does. */
function blocksIn(work: () => void) {
  const { engine } = native();
  const [submit, poll, wait] = [engine.submit.bind(engine), engine.poll.bind(engine), engine.wait.bind(engine)];
  wait(Number.MAX_SAFE_INTEGER);
  zeros([1]).dataSync();
  let known = poll() as number;
  let blocks = 0;
  const stalled = {
    submit: (...args: Parameters<typeof submit>): Progress => (submit(...args), known),
    poll: () => known,
    wait: (job: number) => (blocks++, (known = job), wait(job)),
  };
  for (const [name, value] of Object.entries(stalled))
    Object.defineProperty(engine, name, { value, configurable: true });
  try {
    work();
  } finally {
    for (const name of Object.keys(stalled)) Reflect.deleteProperty(engine, name);
  }
  return blocks;
}

describe('the queue', () => {
  before(function () {
    if (memoryLimit() < 2 ** 31) this.skip();
  });

  it('holds back a loop that awaits nothing', () => {
    const [large, small] = [zeros([1]).expand([32 * megabyte]), ones([1])];
    assert.equal(
      blocksIn(() => Array.from({ length: 12 }, () => large.neg())),
      3,
    );
    assert.equal(
      blocksIn(() => Array.from({ length: 8200 }, () => small.neg())),
      8,
    );
  });

  it('never blocks for requests that are awaited, however many are in flight', async () => {
    const large = zeros([1]).expand([32 * megabyte]);
    const reads: Promise<unknown>[] = [];
    const request = (input: Tensor, ops: number) => {
      let result = input;
      for (let op = 0; op < ops; op++) result = result.abs();
      reads.push(result.slice(0, 0, 1).data());
    };
    const blocks = blocksIn(() => {
      for (let client = 0; client < 12; client++) request(large, 1);
      for (let client = 0; client < 30; client++) request(zeros([1]), 300);
    });
    assert.equal(blocks, 0);
    assert.deepEqual(await Promise.all(reads), Array(42).fill(Float32Array.of(0)));
  });

  it('never blocks for the first use and the packing of large weights', async () => {
    const data = new Float32Array(32 * megabyte);
    const weights = Array.from({ length: 10 }, () => tensor(data, { shape: [4096, 2048] }));
    const x = ones([1, 2048]);
    await Promise.resolve();
    const results: Tensor[] = [];
    assert.equal(
      blocksIn(() => [...weights, ...weights].forEach((weight) => results.push(x.linear(weight)))),
      0,
    );
    assert.equal(weights[9].view?.storage.isEvicted, true);
    assert.deepEqual(await results[19].data(), new Float32Array(4096));
  });

  it('copies a large result for data(), as an array of its own', async () => {
    const large = ones([8 * megabyte + 1]).slice(0, 1);
    const [first, second] = await Promise.all([large.data(), large.data()]);
    first.fill(0 as never);
    assert.deepEqual([second.byteOffset, second.buffer.byteLength], [0, 32 * megabyte]);
    assert.deepEqual(second, new Float32Array(8 * megabyte).fill(1));
    assert.equal(large.amin().item(), 1);

    const zero = zeros([2 * megabyte], { dtype: 'int32' });
    await assert.rejects(zero.remainder(zero).data(), /division by zero/);
  });
});
