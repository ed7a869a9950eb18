import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { symbolsTooNew } from '../../scripts/symbol-versions.mjs';

describe('the addon that npm pack ships', () => {
  it('needs no newer glibc or libstdc++ than Node 20 does', function () {
    const addon = fileURLToPath(new URL('../../build/Release/tracefuse.node', import.meta.url));
    const { error, status, stdout } = spawnSync('objdump', ['-T', addon], { encoding: 'utf8' });
    if (process.platform !== 'linux' || error !== undefined) this.skip();
    assert.equal(status, 0);
    if (!stdout.includes('GLIBC_')) this.skip();
    assert.deepEqual(symbolsTooNew('(GLIBCXX_3.4.30) wait\n(GLIBC_2.3) old'), ['wait@GLIBCXX_3.4.30']);
    assert.deepEqual(symbolsTooNew(stdout), [], 'pin older versions of these in native/release');
  });
});
