import assert from 'node:assert/strict';
import { chmodSync, cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { CompileStats } from '../../lib/index.js';
import { native } from '../../lib/runtime/addon.js';
import { inChild, packageUrl, resultOfChild, scratchFolder, script } from '../support/child.js';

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

const oneMore = `
  const f = tf.compile((x) => x.abs(), { background: false });
  f(tf.ones([2]));
  console.log(JSON.stringify(f.stats()));`;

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

describe('what an unfinished compile leaves', () => {
  const started = `tf.compile((x) => x.abs())(tf.ones([2]));`;
  const untilCompilerRuns = `
    const { readdirSync } = await import('node:fs');
    const runs = () => readdirSync(process.env.TRACEFUSE_CACHE, { recursive: true }).some((path) => path.endsWith('running'));
    while (!runs()) await new Promise((resolve) => setTimeout(resolve, 5));`;
  const slowCompiler = () => script('touch "$TMPDIR/running"; while [ -d "$TMPDIR" ]; do sleep 0.1; done');

  it('goes at the next compile once its process is killed, while that of others stays for an hour', async () => {
    const env = { TRACEFUSE_CACHE: scratchFolder() };
    await inChild(`${started} ${untilCompilerRuns} process.kill(process.pid, 'SIGKILL');`, {
      ...env,
      CXX: slowCompiler(),
    });
    const [killed] = readdirSync(env.TRACEFUSE_CACHE);
    const running = killed.replace(/-\d+(-\w+\.tmp)$/, `-${process.pid}$1`);
    const [recent, old] = ['a', 'b'].map((end) => `build.tracefuse-00000000-1-00000000000${end}.tmp`);
    for (const name of [running, recent, old]) mkdirSync(join(env.TRACEFUSE_CACHE, name));
    utimesSync(join(env.TRACEFUSE_CACHE, old), 0, 0);
    await run(env);
    const left = readdirSync(env.TRACEFUSE_CACHE).filter((name) => name.endsWith('.tmp'));
    assert.deepEqual(left.sort(), [recent, running].sort());
  });

  it('goes at the next compile once its worker is terminated', async function () {
    if (!existsSync('/proc/thread-self')) this.skip();
    const env = { TRACEFUSE_CACHE: scratchFolder(), CXX: slowCompiler() };
    const inWorker = `import(${JSON.stringify(packageUrl)}).then((tf) => { ${started} });`;
    const { status, stderr } = await inChild(
      `const { Worker } = await import('node:worker_threads');
      const worker = new Worker(${JSON.stringify(inWorker)}, { eval: true });
      ${untilCompilerRuns}
      await worker.terminate();
      process.env.CXX = ${JSON.stringify(script('echo error; exit 1'))};
      ${started}`,
      env,
    );
    assert.deepEqual([status, readdirSync(env.TRACEFUSE_CACHE)], [0, []], stderr);
  });
});

describe('a cache from another instruction set', () => {
  // Epilogues on whole and ragged blocks, joined projections, 16-bit and float64 weights, and a reduction.
  const model = `
    const values = (shape, dtype) => tf.arange(shape.reduce((a, b) => a * b)).reshape(shape).float().sin().to(dtype ?? 'float32');
    const [query, key, ragged] = [values([112, 40]), values([64, 40]), values([53, 40], 'bfloat16')];
    const [wide, bias, x] = [values([40, 29], 'float64'), values([112]), values([21, 40])];
    const fn = (x) => [
      tf.linear(x, query, bias).tanh().reshape([21, 7, 16]).transpose(0, 1).neg(),
      tf.linear(x, key).relu().softmax(-1),
      tf.linear(x, ragged).sigmoid(),
      x.to('float64').matmul(wide).mul(3),
    ];
    const f = tf.compile(fn, { background: false });
    const [actual, expected] = [f(x), fn(x)];
    const error = Math.max(...actual.map((t, at) => t.sub(expected[at]).abs().amax([]).item()));
    console.log(JSON.stringify({ error, ...f.stats() }));`;
  const caches = new Map<string, string>();
  let sets: readonly string[];

  async function runModel(filledOn: string, runsOn: string, CXX?: string) {
    const env = { TRACEFUSE_CACHE: caches.get(filledOn), TRACEFUSE_ISA: runsOn, ...(CXX && { CXX }) };
    const { error, cacheHits, eagerRuns, warnings } = await resultOfChild<CompileStats & { error: number }>(model, env);
    assert.ok(error < 1e-4, `off by ${error}`);
    return { cacheHits, eagerRuns, warnings: warnings.length };
  }

  before(async function () {
    sets = native().addon.instructionSets;
    if (sets.length < 2) this.skip();
    for (const set of sets) caches.set(set, scratchFolder());
    await Promise.all(sets.map((set) => runModel(set, set)));
  });

  it('serves a process with no compiler if it is lower, and never if it is higher', async () => {
    for (const [at, higher] of sets.entries()) {
      for (const lower of sets.slice(at + 1)) {
        assert.deepEqual(await runModel(lower, higher, '/nonexistent'), { cacheHits: 1, eagerRuns: 0, warnings: 0 });
        assert.deepEqual(await runModel(higher, lower, '/nonexistent'), { cacheHits: 0, eagerRuns: 1, warnings: 1 });
      }
    }
  });

  it('serves when the compiler fails, and gains the better kernels when it works', async () => {
    const [best, lower] = sets;
    assert.deepEqual(await runModel(lower, best, 'false'), { cacheHits: 1, eagerRuns: 0, warnings: 0 });
    assert.deepEqual(await runModel(lower, best), { cacheHits: 0, eagerRuns: 0, warnings: 0 });
    const held = readdirSync(caches.get(lower) ?? '').map((name) => name.split('-')[0]);
    assert.deepEqual(held.sort(), [best, lower, 'program'].sort());
  });
});

describe('the kernel cache', () => {
  const env = { TRACEFUSE_CACHE: '' };
  const files = () => readdirSync(env.TRACEFUSE_CACHE).map((name) => join(env.TRACEFUSE_CACHE, name));

  before(async () => {
    env.TRACEFUSE_CACHE = join(scratchFolder(), 'new');
    for (const { eagerRuns } of await Promise.all([run(env), run(env), run(env)])) assert.equal(eagerRuns, 0);
  });

  it('is private, and holds a library and a program for each graph after processes have raced to fill it', () => {
    assert.deepEqual([statSync(env.TRACEFUSE_CACHE).mode & 0o777, files().length], [0o700, 4]);
  });

  it('serves the very first call of a process that has no compiler', async () => {
    const { cacheHits, eagerRuns, warnings } = await run({ ...env, CXX: '/nonexistent' }, '{}');
    assert.deepEqual([cacheHits, eagerRuns, warnings], [1, 0, []]);
  });

  function agedCopy() {
    const copy = join(scratchFolder(), 'copy');
    cpSync(env.TRACEFUSE_CACHE, copy, { recursive: true });
    for (const name of readdirSync(copy)) utimesSync(join(copy, name), 0, 0);
    return copy;
  }

  it('is never written to when it is read-only, and warns only of what it lacks', async () => {
    const shipped = agedCopy();
    const changeTimes = () => ['.', ...readdirSync(shipped)].map((name) => statSync(join(shipped, name)).ctimeMs);
    chmodSync(shipped, 0o555);
    try {
      const before = changeTimes();
      const { cacheHits, warnings } = await run({ TRACEFUSE_CACHE: shipped });
      assert.deepEqual([cacheHits, warnings], [1, []]);
      const other = await resultOfChild<CompileStats>(oneMore, { TRACEFUSE_CACHE: shipped });
      assert.equal(other.compiledRuns, 1);
      assert.match(other.warnings.join(), /is read-only, and lacks kernels/);
      assert.deepEqual(changeTimes(), before);
    } finally {
      chmodSync(shipped, 0o700);
    }
  });

  it('evicts what was used longest ago to stay within its limit, and no file of anybody else', async () => {
    const folder = agedCopy();
    const used = readdirSync(folder);
    const [older, newer] = ['0', '1'].map((digit) => `avx2-${digit.repeat(40)}.so`);
    for (const [at, name] of ['notes.so', newer, older].entries()) {
      writeFileSync(join(folder, name), Buffer.alloc(20e6));
      utimesSync(join(folder, name), 1000 - at, 1000 - at);
    }
    await run({ TRACEFUSE_CACHE: folder });
    await resultOfChild(oneMore, { TRACEFUSE_CACHE: folder, TRACEFUSE_CACHE_SIZE: '30 MB' });
    const left = readdirSync(folder);
    rmSync(folder, { recursive: true });
    assert.equal(left.length, 8);
    for (const name of [...used, newer, 'notes.so']) assert.ok(left.includes(name), name);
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

  it('can be cut short under a process that has loaded from it', async () => {
    const { values } = await resultOfChild<{ values: number[] }>(
      `const fs = await import('node:fs'), folder = process.env.TRACEFUSE_CACHE;
      const f = tf.compile((x) => x.mul(x).sum(1), { background: false }), x = tf.tensor([[1, 2], [3, 4]]);
      f(x).dataSync();
      for (const name of fs.readdirSync(folder)) fs.truncateSync(folder + '/' + name);
      console.log(JSON.stringify({ values: f(x).toArray() }));`,
      { TRACEFUSE_CACHE: agedCopy() },
    );
    assert.deepEqual(values, [5, 25]);
  });

  it('loads nothing from a folder that everyone can write to, and still compiles', async () => {
    chmodSync(env.TRACEFUSE_CACHE, 0o777);
    const { cacheHits, eagerRuns, warnings } = await run(env);
    assert.deepEqual([cacheHits, eagerRuns, warnings.length], [0, 0, 1]);
    assert.match(warnings[0], /every user can write/);
  });
});
