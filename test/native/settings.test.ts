import assert from 'node:assert/strict';
import { cpuQuota, instructionSet, threadCount } from '../../lib/runtime/settings.js';

/** The files are named from the cgroup root. */
function quotaOf(membership: string | undefined, files: Record<string, string>): number {
  return cpuQuota((path) => (path === '/proc/self/cgroup' ? membership : files[path.replace('/sys/fs/cgroup/', '')]));
}

function withVariable<T>(name: string, value: string, read: () => T): T {
  const previous = process.env[name];
  process.env[name] = value;
  try {
    return read();
  } finally {
    if (previous === undefined) delete process.env[name];
    else process.env[name] = previous;
  }
}

describe('cpuQuota', () => {
  it('is unlimited with no cgroups, or no limit', () => {
    assert.equal(quotaOf(undefined, {}), Infinity);
    assert.equal(quotaOf('0::/\n', { 'cpu.max': 'max 100000\n' }), Infinity);
    assert.equal(
      quotaOf('2:cpu:/\n', { 'cpu/cpu.cfs_quota_us': '-1\n', 'cpu/cpu.cfs_period_us': '100000\n' }),
      Infinity,
    );
  });

  it('reads cgroup v2', () => {
    assert.equal(quotaOf('0::/\n', { 'cpu.max': '150000 100000\n' }), 1.5);
  });

  it('reads cgroup v1, from the cpu controller only', () => {
    const files = {
      'cpu/job/cpu.cfs_quota_us': '50000\n',
      'cpu/job/cpu.cfs_period_us': '100000\n',
      'cpu/other/cpu.cfs_quota_us': '1000\n',
      'cpu/other/cpu.cfs_period_us': '100000\n',
    };
    assert.equal(quotaOf('5:cpuset:/other\n4:cpu,cpuacct:/job\n1:name=systemd:/other\n0::/\n', files), 0.5);
  });

  it('takes the tightest limit among the ancestors', () => {
    const files = { 'a/b/c/cpu.max': 'max 100000\n', 'a/b/cpu.max': '800000 100000\n', 'a/cpu.max': '150000 50000\n' };
    assert.equal(quotaOf('0::/a/b/c\n', files), 3);
  });

  it("finds a container's limit, where only the topmost folder exists", () => {
    assert.equal(quotaOf('0::/pods/pod1:container\n', { 'cpu.max': '200000 100000\n' }), 2);
  });

  it('ignores what it cannot make sense of', () => {
    for (const contents of ['', 'junk', '100000', '100000 0', '0 100000']) {
      assert.equal(quotaOf('junk\n0::relative\n0::/../..\n0::/\n', { 'cpu.max': contents }), Infinity);
    }
  });
});

describe('the environment', () => {
  it('sets the thread count', () => {
    assert.equal(withVariable('TRACEFUSE_THREADS', ' 3 ', threadCount), 3);
    assert.ok(withVariable('TRACEFUSE_THREADS', '', threadCount) >= 1);
    for (const wrong of ['0', '-1', '1.5', 'many', '1025']) {
      const error = { name: 'RangeError', message: new RegExp(`TRACEFUSE_THREADS.*"${wrong}"`) };
      assert.throws(() => withVariable('TRACEFUSE_THREADS', wrong, threadCount), error);
    }
  });

  it('sets the instruction set, among those of the CPU', () => {
    const chosenFor = (value: string): string =>
      withVariable('TRACEFUSE_ISA', value, () => instructionSet(['avx2', 'baseline']));
    assert.deepEqual([chosenFor(''), chosenFor('Baseline')], ['avx2', 'baseline']);
    assert.throws(() => chosenFor('avx512'), { name: 'RangeError', message: /"avx512".*avx2, baseline/ });
  });
});
