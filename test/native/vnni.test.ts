// The other tests take this path only on a CPU that has it.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { native } from '../../lib/runtime/addon.js';
import { scratchFolder } from '../io/scratch.js';

const { kernelFlags, isaFlags } = JSON.parse(readFileSync('native/build.json', 'utf8')) as {
  kernelFlags: string[];
  isaFlags: Record<string, string[]>;
};

describe('the integer matmul for AVX-VNNI', () => {
  it('is exact, with its one instruction emulated where the CPU lacks it', function () {
    if (process.platform !== 'linux' || !native().addon.instructionSets.includes('avx2')) return this.skip();
    const program = join(scratchFolder(), 'vnni');
    const env = { ...process.env, LD_PRELOAD: '' };
    execFileSync('g++', [...kernelFlags, ...isaFlags.avx2, 'test/native/vnni.cc', '-o', program], { env });
    assert.equal(execFileSync(program, { env, encoding: 'utf8' }), 'exact\n'.repeat(7));
  });
});
