import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { batched, compile, full, ones, profile } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { loadEmbedder, loadGenerator } from '../../lib/models/index.js';
import { fixturePath } from '../decoders/fixtures.js';
import { tinyBert } from '../models/fixtures.js';
import { scratchFolder } from '../support/child.js';
import { random } from '../support/compare.js';

describe('profile', () => {
  it('times a compiled function once it has its kernels, and counts their work', async () => {
    const [x, w] = [random(40, 96), random(96, 96)];
    const f = compile((input: Tensor) => input.linear(w).tanh().linear(w).tanh());
    const report = await profile(f, x);

    assert.equal(report.launches.length, 2);
    for (const { name, ops, ms, flops, bytes } of report.launches) {
      assert.match(name, /^kernel\d+$/);
      assert.ok(ops.includes('linear') && ops.includes('tanh') && ms > 0);
      assert.deepEqual([flops, bytes], [2 * 40 * 96 * 96, 4 * (2 * 40 * 96 + 96 * 96)]);
    }
    const [first, second] = report.launches;
    assert.deepEqual([first.startMs, second.startMs], [0, first.ms]);
    assert.ok(report.kernelMs <= report.wallMs);

    const [kernel] = report.kernels;
    assert.equal(kernel.gflopPerSecond, (kernel.launches * first.flops) / kernel.ms / 1e6);
    assert.match(inspect(report), /^kernel +launches +ms +share +GFLOP\/s +GB\/s +ops\nkernel\d+ .*% .*linear.*tanh/);
  });

  it('takes eager and async code, and leaves out what others run meanwhile', async () => {
    const [x, table] = [ones([8]), ones([1000, 16])];
    const other = setInterval(() => x.sin(), 0);
    const report = await profile(async () => {
      x.exp();
      await new Promise((done) => setTimeout(done, 5));
      table.indexSelect(0, x.to('int32'));
    }).finally(() => clearInterval(other));
    assert.deepEqual(
      report.launches.map(({ name, run }) => `${run} ${name}`),
      ['0 exp', '1 cast', '2 gather'],
    );
    // Only the rows that are read, with the indices and the result.
    assert.equal(report.launches[2].bytes, 4 * (2 * 8 * 16 + 8));
  });

  it('follows a call into its batch, and leaves out the batches of others', async () => {
    const x = ones([1, 8]);
    const serve = batched(async (rows: Tensor) => {
      await new Promise((done) => setTimeout(done, 2));
      return rows.size(1) === 8 ? rows.exp() : rows.sin();
    });
    const others = ones([1, 4]);
    const other = setInterval(() => void serve(others), 1);
    const report = await profile(serve, x).finally(() => clearInterval(other));
    assert.deepEqual(
      report.launches.map(({ name }) => name),
      ['exp'],
    );
  });

  it('sees the kernels of an embedder and of a generator', async () => {
    const [embedder, generator] = [await loadEmbedder(tinyBert), await loadGenerator(fixturePath('tiny-gpt2'))];
    for (const call of [() => embedder.embed(['a cat']), () => generator.generate('a cat', { maxTokens: 2 })]) {
      const { launches } = await profile(call as () => unknown);
      assert.ok(launches.some(({ name }) => /attention/i.test(name)));
    }
  });

  it('saves a Chrome trace, with the launches inside their runs', async () => {
    const path = join(scratchFolder(), 'trace.json');
    await (await profile((x: Tensor) => x.neg().exp(), ones([1 << 20]))).save(path);
    const { traceEvents } = JSON.parse(readFileSync(path, 'utf8'));
    assert.deepEqual(
      traceEvents.map(({ name, ph }: Record<string, string>) => `${ph} ${name}`),
      ['X run 0', 'X neg', 'X run 1', 'X exp'],
    );
    const [run, neg, , exp] = traceEvents;
    assert.deepEqual([neg.ts, neg.dur, neg.args.bytes], [run.ts, run.dur, 8 << 20]);
    assert.ok(exp.ts >= neg.ts + neg.dur);
  });

  it('reports no kernels where none ran, and passes errors on', async () => {
    assert.deepEqual((await profile(() => 1)).kernels, []);
    await assert.rejects(profile(1 as never), /expected a function, not 1/);
    await assert.rejects(
      profile(() => ones([2]).add(ones([3]))),
      /cannot broadcast/,
    );
    const zero = full([2], 0, { dtype: 'int32' });
    await assert.rejects(
      profile(() => zero.remainder(zero)),
      /division by zero/,
    );
  });
});
