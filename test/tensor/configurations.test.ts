// The instruction set and the thread count are fixed when the addon loads, so each one needs a process of its own.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { createRequire } from 'node:module';
import { native, packageRoot } from '../../lib/runtime/addon.js';

const mocha = createRequire(import.meta.url).resolve('mocha/bin/mocha.js');
const eagerTests = ['test/tensor/ops.test.ts', 'test/tensor/kernels/*.test.ts', '--grep', '^compiled', '--invert'];

function assertPassesWith(variables: Record<string, string>): void {
  const options = ['--no-config', '--require', 'test/setup.ts', '--timeout', '0', '--reporter', 'dot', '--fail-zero'];
  const { status, stdout, stderr } = spawnSync(
    process.execPath,
    ['--import', 'tsx', mocha, ...options, ...eagerTests],
    {
      cwd: packageRoot,
      env: { ...process.env, ...variables },
      encoding: 'utf8',
    },
  );
  assert.equal(status, 0, stdout + stderr);
}

describe('eager ops and kernels', () => {
  for (const instructionSet of ['avx512', 'avx2', 'neon', 'baseline']) {
    it(`pass on ${instructionSet}`, function () {
      const { addon, instructionSet: current } = native();
      if (!addon.instructionSets.includes(instructionSet)) this.skip();
      // This process runs them on its own instruction set.
      if (instructionSet === current) assert.equal(current, process.env.TRACEFUSE_ISA || addon.instructionSets[0]);
      else assertPassesWith({ TRACEFUSE_ISA: instructionSet });
    });
  }

  for (const threads of ['1', '3']) {
    it(`pass with TRACEFUSE_THREADS=${threads}`, () => assertPassesWith({ TRACEFUSE_THREADS: threads }));
  }
});
