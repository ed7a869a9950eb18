import assert from 'node:assert/strict';
import { chmodSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { CompileStats } from '../../lib/index.js';
import { inChild, resultOfChild, scratchFolder } from '../support/child.js';

const program = (options: string) => `
  const f = tf.compile((x) => x.mul(x).sum(1), ${options}), g = tf.compile((x) => x.neg(), ${options});
  const x = tf.tensor([[1, 2], [3, 4]]);
  f(x), g(x);
  await Promise.all([f.ready(), g.ready()]);
  console.log(JSON.stringify({ values: f(x).toArray(), ...f.stats() }));`;

async function run(env: NodeJS.ProcessEnv, options = '{ background: false }') {
  const result = await resultOfChild<CompileStats & { values: number[] }>(program(options), env);
  assert.deepEqual(result.values, [5, 25]);
  return result;
}

function script(text: string) {
  const path = join(scratchFolder(), 'my compiler');
  writeFileSync(path, `#!/bin/sh\n${text}\n`, { mode: 0o755 });
  return path;
}

describe('compiling kernels', () => {
  it('serves on the prebuilt kernels until those from the background are ready', async () => {
    const { eagerRuns, compiledRuns, warnings } = await run({ TRACEFUSE_CACHE: scratchFolder() }, '{}');
    assert.deepEqual([eagerRuns, compiledRuns, warnings], [1, 1, []]);
  });

  for (const options of ['{}', '{ background: false }']) {
    it(`is right with no compiler, and warns once, under ${options}`, async () => {
      const { eagerRuns, warnings } = await run({ TRACEFUSE_CACHE: scratchFolder(), CXX: '', PATH: '' }, options);
      assert.deepEqual([eagerRuns, warnings.length], [2, 1]);
      assert.match(warnings[0], /no C\+\+ compiler.*Install g\+\+/);
    });
  }

  it('tries no other compiler when CXX is set', async () => {
    const { warnings } = await run({ TRACEFUSE_CACHE: scratchFolder(), CXX: '/nonexistent' });
    assert.match(warnings.join(), /CXX is "\/nonexistent"/);
  });

  it("reports a compiler's failure with its words, and leaves no file", async () => {
    const env = { TRACEFUSE_CACHE: scratchFolder(), CXX: script('echo "error: planted" >&2; exit 3') };
    const { eagerRuns, warnings } = await run(env, '{}');
    assert.match(warnings[0], /building kernels.*status 3: error: planted/);
    assert.deepEqual([eagerRuns, readdirSync(env.TRACEFUSE_CACHE)], [2, []]);
    assert.match((await inChild(program('{ fullgraph: true, background: false }'), env)).stderr, /Error: .*planted/);
  });

  it('ends the compiler and leaves no file when the process exits', async () => {
    const env = { TRACEFUSE_CACHE: scratchFolder(), CXX: script('sleep 600') };
    const { status } = await inChild(
      'tf.compile((x) => x.neg())(tf.ones([2])); setTimeout(() => process.exit(0), 100);',
      env,
    );
    assert.deepEqual([status, readdirSync(env.TRACEFUSE_CACHE)], [0, []]);
  });
});

describe('the kernel cache', () => {
  const env = { TRACEFUSE_CACHE: '' };
  const files = () => readdirSync(env.TRACEFUSE_CACHE).map((name) => join(env.TRACEFUSE_CACHE, name));

  before(async () => {
    env.TRACEFUSE_CACHE = join(scratchFolder(), 'new');
    for (const { eagerRuns } of await Promise.all([run(env), run(env), run(env)])) assert.equal(eagerRuns, 0);
  });

  it('is private, and holds one file for each graph after processes have raced to fill it', () => {
    assert.deepEqual([statSync(env.TRACEFUSE_CACHE).mode & 0o777, files().length], [0o700, 2]);
  });

  it('serves the very first call of a process that has no compiler', async () => {
    const { cacheHits, eagerRuns, warnings } = await run({ ...env, CXX: '/nonexistent' }, '{}');
    assert.deepEqual([cacheHits, eagerRuns, warnings], [1, 0, []]);
  });

  it('builds again what is truncated, or under the wrong name', async () => {
    const [first, second] = files();
    const [a, b] = [readFileSync(first), readFileSync(second)];
    for (const damaged of [
      [b, a],
      [a.subarray(0, 999), b.subarray(0, 0)],
    ]) {
      [first, second].forEach((path, at) => writeFileSync(path, damaged[at]));
      const { cacheHits, eagerRuns } = await run(env);
      assert.deepEqual([cacheHits, eagerRuns], [0, 0]);
    }
  });

  it('loads nothing from a folder that everyone can write to, and still compiles', async () => {
    chmodSync(env.TRACEFUSE_CACHE, 0o777);
    const { cacheHits, eagerRuns, warnings } = await run(env);
    assert.deepEqual([cacheHits, eagerRuns, warnings.length], [0, 0, 1]);
    assert.match(warnings[0], /every user can write/);
  });
});
