import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { resultOfChild, scratchFolder, script } from '../support/child.js';

const checking = () => ({ TRACEFUSE_CHECK: '1', TMPDIR: scratchFolder() });

function reportIn(warnings: string[]) {
  assert.equal(warnings.length, 1, warnings.join('\n'));
  const [path] = /\S+reproduce\.mjs/.exec(warnings[0]) ?? [assert.fail(warnings[0])];
  return { path, source: readFileSync(path, 'utf8'), files: readdirSync(dirname(path)).sort() };
}

const runAgain = (path: string, env: NodeJS.ProcessEnv = {}) =>
  spawnSync(process.execPath, [path], { env: { ...process.env, ...env }, encoding: 'utf8' });

describe('TRACEFUSE_CHECK', () => {
  it('is silent where results agree, with state, random draws and errors in the data', async () => {
    const source = `
      let state = tf.zeros([2000, 8]);
      const f = tf.compile((x, index) => {
        state = state.sliceScatter(x.add(tf.rand([1, 8])), { end: 1 });
        return [state.sum(0).to('float16'), x.indexSelect(1, index.add(1))];
      }, { background: false });
      const results = [0n, 1n, 7n].map((index) => f(tf.ones([1, 8]), tf.tensor([index])));
      let error;
      try { results[2][1].dataSync(); } catch ({ message }) { error = message; }
      console.log(JSON.stringify({ error, runs: f.stats().compiledRuns }));`;
    const env = checking();
    const { error, runs, warnings } = await resultOfChild<{ error: string; runs: number }>(source, env);
    assert.deepEqual([runs, warnings, readdirSync(env.TMPDIR)], [3, [], []]);
    assert.match(error, /index 8 is out of range/);
  });

  it('cuts a wrong graph down to the op, in a script that shows it again and has no private data', async () => {
    const faulty = script(
      `for each; do case $each in *.cc|*.cpp) sed -i s/op::tanh/op::sin/ "$each";; esac; done; exec g++ "$@"`,
    );
    const source = `
      const f = tf.compile((x) => x.mul(3).add(1).tanh().neg().exp(), { background: false });
      for (const _ of [1, 2]) f(tf.arange(32).float());
      console.log('{}');`;
    const broken = { CXX: faulty, TRACEFUSE_CACHE: scratchFolder() };
    const { warnings } = await resultOfChild(source, { ...checking(), ...broken });
    const { path, source: written, files } = reportIn(warnings);
    assert.match(
      warnings[0],
      /does not agree with eager code: \d+ of the 32 elements.*with 1 op\..*no element of your/,
    );
    assert.match(written, /\/\/ %1: float32\[32\] = tanh\(%0\)\n\/\/ return %1/);
    assert.deepEqual(files, ['reproduce.mjs']);
    assert.equal(runAgain(path, broken).status, 1);
    assert.match(runAgain(path).stdout, /results agree/);
  });

  it('writes only the inputs whose elements it takes, for this user alone, and says so', async () => {
    const source = `
      const backend = (graph) => (inputs) => {
        const isWrong = String(graph).includes('add') && inputs.some((input) => input.eq(1234).any().item());
        return graph.run(inputs).map((output) => (isWrong ? output.neg() : output));
      };
      const weight = tf.randn([3, 2]);
      const f = tf.compile((x) => [x.relu().add(weight.exp()).sum(), x.sin()], { backend, dynamic: true });
      f(tf.ones([2, 3]).transpose(0, 1));
      f(tf.full([2, 3], 1234).transpose(0, 1));
      console.log('{}');`;
    const { warnings } = await resultOfChild(source, checking());
    const { path, files } = reportIn(warnings);
    assert.match(warnings[0], /with 1 op\. The difference depends on the data, so input0\.bin beside it/);
    assert.deepEqual(files, ['input0.bin', 'reproduce.mjs']);
    assert.equal(statSync(dirname(path)).mode & 0o077, 0);
    assert.match(runAgain(path).stdout, /results agree/);
  });
});
