import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import type { CompileStats } from '../../lib/index.js';
import { native } from '../../lib/runtime/addon.js';
import { buildLibrary } from '../../lib/runtime/compiler-process.js';
import { runSync } from '../../lib/runtime/io-task.js';
import { findCompiler } from '../../lib/runtime/toolchain.js';
import { inChild, resultOfChild, scratchFolder, script } from '../support/child.js';

const compiler = () => findCompiler().join(' ');

/** Misbehaves on its first runs. `$out` is the library's path, and the file `runs` counts. */
const flaky = (times: number, misbehave: string) =>
  script(`for out; do :; done; here=$(dirname "$0"); echo >> "$here/runs"
    if [ $(wc -l < "$here/runs") -le ${times} ]; then ${misbehave}; fi
    exec ${compiler()} "$@"`);

const runsOf = (path: string) => readFileSync(join(dirname(path), 'runs')).length;

const compileOne = (options: string, then = '') => `
  const f = tf.compile((x) => x.neg(), ${options});
  f(tf.ones([2]));
  await f.ready(); ${then}
  console.log(JSON.stringify({ values: f(tf.ones([2])).toArray(), ...f.stats() }));`;

async function run(CXX: string, program = compileOne('{}'), env?: NodeJS.ProcessEnv) {
  const TRACEFUSE_CACHE = scratchFolder();
  const result = await resultOfChild<CompileStats & { values: number[] }>(program, { CXX, TRACEFUSE_CACHE, ...env });
  assert.deepEqual(result.values, [-1, -1]);
  return { ...result, cached: readdirSync(TRACEFUSE_CACHE).filter((name) => !name.startsWith('program-')).length };
}

describe('a compile that fails by chance', () => {
  for (const [what, misbehave, options] of [
    ['is killed', 'kill -9 $$', '{}'],
    ['finds the disk full', 'echo "k.cc:1:1: fatal error: No space left on device"; exit 1', '{ background: false }'],
    ['leaves a part of a library', 'head -c 999 /bin/sh > "$out"; exit 0', '{}'],
  ]) {
    it(`is tried again at once if the compiler ${what}`, async () => {
      const { compiles, cached, warnings } = await run(flaky(1, misbehave), compileOne(options));
      assert.deepEqual([compiles, cached, warnings], [1, 1, []]);
    });
  }

  // Runs the timers of the later tries after a few milliseconds.
  const hurry = `
    const { setTimeout: original } = globalThis;
    globalThis.setTimeout = (act, ms, ...rest) => original(act, rest.length === 0 && ms >= 10_000 ? 1 : ms, ...rest);`;
  const settle = 'for (let i = 0; i < 8; i++) await new Promise((done) => setTimeout(done, 5)), await f.ready();';

  it('is tried again later if it keeps failing', async () => {
    const { compiles, compiledRuns, warnings } = await run(flaky(3, 'kill -9 $$'), hurry + compileOne('{}', settle));
    assert.deepEqual([compiles, compiledRuns, warnings.length], [1, 1, 1]);
    assert.match(warnings[0], /status 137.*will be tried again/);
  });

  it('is given up after five time limits, each twice as long', async () => {
    const { compiles, warnings } = await run(script('sleep 600'), hurry + compileOne('{}', settle), {
      TRACEFUSE_COMPILE_TIMEOUT: '0.02',
    });
    const limits = warnings.flatMap((warning) => /was stopped after (\S+)/.exec(warning)?.[1] ?? []);
    assert.deepEqual([compiles, limits], [0, ['0.02', '0.04', '0.08', '0.16', '0.32']]);
  });

  it('is not one whose source the compiler rejects', async () => {
    const rejecting = flaky(9, 'echo "k.cc:1:1: error: planted"; exit 1');
    assert.deepEqual([(await run(rejecting, hurry + compileOne('{}', settle))).compiles, runsOf(rejecting)], [0, 1]);
  });
});

describe('a compiler that hangs', () => {
  const hanging = (rest: string) => script(`sleep 600 & echo $$ $! > "$0.new"; mv "$0.new" "$0.ids"; ${rest}`);

  /** Where nothing reaps orphans, they stay as zombies. */
  function isRunning(id: string) {
    try {
      return !/\) Z /.test(readFileSync(`/proc/${id}/stat`, 'utf8'));
    } catch {
      return false;
    }
  }

  async function assertEnds(path: string) {
    const ids = readFileSync(`${path}.ids`, 'utf8').trim().split(' ');
    for (let round = 0; round < 500 && ids.some(isRunning); round++) await setTimeout(20);
    assert.deepEqual(ids.filter(isRunning), []);
  }

  before(function () {
    if (!existsSync('/proc/self')) this.skip();
  });

  for (const options of ['{}', '{ background: false }']) {
    it(`is reported, and then stopped, under ${options}`, async () => {
      const silent = script('exec sleep 600 >&- 2>&-');
      const { warnings } = await run(silent, compileOne(options), { TRACEFUSE_COMPILE_TIMEOUT: '0.2' });
      assert.match(warnings[0], /has been compiling for 0.05 s, and will be stopped after 0.2 s/);
      assert.match(warnings[1], /was stopped after 0.2 s \(TRACEFUSE_COMPILE_TIMEOUT\)/);
    });
  }

  for (const signal of ['SIGKILL', 'SIGTERM']) {
    it(`ends with its children when Node gets ${signal}`, async () => {
      const CXX = hanging('wait');
      const { status } = await inChild(
        `tf.compile((x) => x.neg())(tf.ones([2]));
        const { existsSync } = await import('node:fs');
        setInterval(() => existsSync(process.env.CXX + '.ids') && process.kill(process.pid, '${signal}'), 20);`,
        { CXX, TRACEFUSE_CACHE: scratchFolder() },
      );
      assert.equal(status, signal);
      await assertEnds(CXX);
    });
  }

  it('is not one that has finished and left a child with its output open', async () => {
    const CXX = hanging(`exec ${compiler()} "$@"`);
    assert.equal((await run(CXX)).compiles, 1);
    await assertEnds(CXX);
  });
});

describe('a library that is not whole', () => {
  it('is refused wherever it is cut, or turns into zeros', function () {
    if (process.platform !== 'linux') this.skip();
    const source = 'extern "C" __attribute__((visibility("default"))) void kernel() {}';
    const library = runSync(buildLibrary(findCompiler(), source, scratchFolder(), 600_000));
    const load = (bytes: Uint8Array) => native().engine.loadKernels('cut', bytes, ['kernel']);
    for (let length = 0; length < library.length - 64; length += 61) {
      assert.throws(() => load(library.subarray(0, length)), /cut short or damaged/);
      assert.throws(() => load(Uint8Array.from(library).fill(0, length)), /cut short or damaged/);
    }
    assert.ok(load(library) > 0);
  });
});
