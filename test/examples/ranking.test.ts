import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { loadSafetensors, saveSafetensors, zeros } from 'tracefuse';
import type { Tensor } from 'tracefuse';
import { Ranker } from '../../examples/ranking/ranker.js';
import { scratchFolder } from '../support/child.js';

const pathOf = (name: string) =>
  fileURLToPath(new URL(`../../examples/ranking/checkpoints/${name}.safetensors`, import.meta.url));

describe('the ranking example', () => {
  let ranker: Ranker;
  let sample: Record<string, Tensor>;

  before(async () => {
    [ranker, sample] = await Promise.all([Ranker.start(pathOf('v1')), loadSafetensors(pathOf('sample'))]);
  });
  beforeEach(() => ranker.reload(pathOf('v1')));

  /** Ranks the first candidates, checks the scores against PyTorch's for the version named, and returns that. */
  async function checkedVersion(count: number) {
    const { version, scores } = await ranker.rank(sample.ids.slice(0, 0, count));
    const expected = sample[version].dataSync('float32');
    assert.equal(scores.length, count);
    scores.forEach((score, at) => assert.ok(Math.abs(score - expected[at]) < 1e-5, `${version}: ${score} at ${at}`));
    return version;
  }

  it("gives PyTorch's scores for any number of candidates, in a few kernels", async () => {
    for (const count of [1, 2, 4, 7, 16, 24]) {
      const before = ranker.stats();
      assert.equal(await checkedVersion(count), 'v1');
      const after = ranker.stats();
      assert.deepEqual([after.compiles, after.compiledRuns], [before.compiles, before.compiledRuns + 1]);
      assert.ok(after.kernelLaunches - before.kernelLaunches <= 8, `${after.kernelLaunches - before.kernelLaunches}`);
    }
  });

  it('reloads under load, with no compile and no mixed answer', async () => {
    assert.ok(sample.v1.sub(sample.v2).abs().amin().item() > 1e-4, 'the checkpoints must differ on every candidate');
    const before = ranker.stats();
    const versions = new Set<string>();
    let serving = true;
    const clients = [1, 5, 24].map(async (count) => {
      for (; serving; await new Promise(setImmediate)) versions.add(await checkedVersion(count));
    });
    const reloads = async () => {
      for (const version of ['v2', 'v1', 'v2', 'v1', 'v2']) {
        await ranker.reload(pathOf(version));
        assert.equal(await checkedVersion(3), version);
      }
    };
    await Promise.all([...clients, reloads().finally(() => (serving = false))]);
    assert.deepEqual([...versions], ['v1', 'v2']);
    assert.deepEqual([ranker.stats().compiles, ranker.stats().eagerRuns], [before.compiles, before.eagerRuns]);
  });

  it('keeps its weights when a checkpoint is cut short or does not fit', async () => {
    const [cut, misfit] = ['cut', 'misfit'].map((name) => join(scratchFolder(), `${name}.safetensors`));
    writeFileSync(cut, readFileSync(pathOf('v2')).subarray(0, -100));
    await saveSafetensors(misfit, { ...(await loadSafetensors(pathOf('v2'))), 'head.bias': zeros([2]) });
    await assert.rejects(ranker.reload(cut), /cut\.safetensors/);
    await assert.rejects(ranker.reload(misfit), /head\.bias/);
    assert.equal(await checkedVersion(24), 'v1');
  });
});
