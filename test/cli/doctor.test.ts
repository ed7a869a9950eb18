import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { scratchFolder } from '../io/scratch.js';

const main = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

function tracefuse(args: string[], variables: NodeJS.ProcessEnv = {}) {
  const env = { ...process.env, TRACEFUSE_CACHE: scratchFolder(), ...variables };
  return spawnSync(process.execPath, [main, ...args], { env, encoding: 'utf8' });
}

function cacheOf(...sets: string[]) {
  const folder = scratchFolder();
  sets.forEach((set, at) => writeFileSync(join(folder, `${set}-${String(at).repeat(40)}.so`), Buffer.alloc(1e5)));
  return folder;
}

describe('tracefuse doctor', () => {
  it('passes a machine that can compile, and leaves no file', () => {
    const TRACEFUSE_CACHE = scratchFolder();
    const { status, stdout, stderr } = tracefuse(['doctor'], { TRACEFUSE_CACHE });
    assert.deepEqual([status, stderr, readdirSync(TRACEFUSE_CACHE)], [0, '', []]);
    assert.match(stdout, /Addon[^]+Threads[^]+CPU[^]+ok +Compiler .* built a kernel[^]+Cache[^]+CUDA/);
  });

  it('accepts no compiler only beside a cache for this CPU', () => {
    const withCache = (set: string) => tracefuse(['doctor'], { CXX: '/nonexistent', TRACEFUSE_CACHE: cacheOf(set) });
    const [usable, foreign] = [withCache('baseline'), withCache(process.arch === 'x64' ? 'neon' : 'avx2')];
    assert.deepEqual([usable.status, foreign.status], [0, 1]);
    assert.match(foreign.stdout, /FAIL +Compiler +no C\+\+ compiler.*Install g\+\+/);
  });

  const faults: [NodeJS.ProcessEnv, RegExp][] = [
    [{ CXX: 'false' }, /FAIL +Compiler .*ended with status 1[^]+Set CXX/],
    [{ TRACEFUSE_ADDON: 'absent.node' }, /FAIL +Addon .*cannot load .* correct or unset[^]+ok +Cache/],
    [{ TRACEFUSE_THREADS: 'many' }, /FAIL +Threads +TRACEFUSE_THREADS must be/],
    [{ TRACEFUSE_ISA: 'mmx' }, /FAIL +CPU +TRACEFUSE_ISA is "mmx"/],
    [{ TRACEFUSE_CACHE_SIZE: 'big', CXX: 'false' }, /FAIL +Cache +TRACEFUSE_CACHE_SIZE must be a size/],
  ];
  for (const [variables, finding] of faults) {
    it(`names the fault under ${Object.keys(variables)[0]}, and makes its other checks`, () => {
      const { status, stdout } = tracefuse(['doctor'], variables);
      assert.equal(status, 1);
      assert.match(stdout, finding);
      assert.match(stdout, /CUDA/);
    });
  }

  it('names an addon of another version', () => {
    const TRACEFUSE_ADDON = join(scratchFolder(), 'addon.cjs');
    writeFileSync(TRACEFUSE_ADDON, "exports.version = '0.0.1';");
    assert.match(tracefuse(['doctor'], { TRACEFUSE_ADDON }).stdout, /FAIL +Addon .*the addon .* is version 0\.0\.1/);
  });
});

describe('tracefuse cache', () => {
  it('shows what it holds for each instruction set, and its limit', () => {
    const variables = { TRACEFUSE_CACHE: cacheOf('avx2', 'neon', 'avx2'), TRACEFUSE_CACHE_SIZE: '1.5GiB' };
    const { stdout } = tracefuse(['cache'], variables);
    assert.match(stdout, /3 graphs, 0.3 MB of at most 1610.6 MB\navx2 +2 graphs, 0.2 MB\nneon +1 graph, 0.1 MB\n$/);
  });

  it('clears its own files and no others', () => {
    const TRACEFUSE_CACHE = cacheOf('avx2', 'neon');
    writeFileSync(join(TRACEFUSE_CACHE, 'mine.so'), '');
    mkdirSync(join(TRACEFUSE_CACHE, 'build.tmp'));
    assert.match(tracefuse(['cache', 'clear'], { TRACEFUSE_CACHE }).stdout, /Removed 2 graphs/);
    assert.deepEqual(readdirSync(TRACEFUSE_CACHE), ['build.tmp', 'mine.so']);
  });

  it('takes a missing folder for an empty one, and refuses another action', () => {
    assert.equal(tracefuse(['cache', 'clear'], { TRACEFUSE_CACHE: join(scratchFolder(), 'absent') }).status, 0);
    assert.equal(tracefuse(['cache', 'purge']).status, 2);
  });
});
