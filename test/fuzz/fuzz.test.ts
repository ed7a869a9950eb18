import assert from 'node:assert/strict';
import { takeoverRule } from '../../lib/backend/takeover.js';
import { Guards } from '../../lib/capture/guards.js';
import { Assumptions } from '../../lib/ir/symbols.js';
import { fuzz } from './fuzzer.js';

async function failureWith<T extends object>(target: T, name: keyof T, faulty: T[keyof T]) {
  const sound = target[name];
  target[name] = faulty;
  try {
    return (await fuzz({ count: 300, seed: 1, kernels: false, shrinks: 20 })).failure ?? 'nothing was found';
  } finally {
    target[name] = sound;
  }
}

describe('the fuzzer of whole programs', () => {
  for (const [count, kernels] of [
    [100, false],
    [3, true],
  ] as const) {
    it(`finds no difference from eager in ${count} programs${kernels ? ' on generated kernels' : ''}`, async () => {
      const { totals, failure } = await fuzz({ count, seed: 1, kernels, shrinks: 0 });
      assert.equal(failure, undefined);
      assert.ok(totals.programs === count && (totals.compiledRuns ?? 0) >= count);
    });
  }

  it('finds a guard that takes -0 for 0', async () => {
    const pass = Object.getOwnPropertyDescriptor(Guards.prototype, 'pass')?.value as Guards['pass'];
    function lenient(this: Guards, numbers: readonly number[]) {
      return (
        [0, -0].some((zero) =>
          pass.call(
            this,
            numbers.map((value) => (value === 0 ? zero : value)),
          ),
        ) || pass.call(this, numbers)
      );
    }
    assert.match(await failureWith(Guards.prototype, 'pass', lenient), /scalar -0.*Infinity/s);
  });

  it('finds that a size is assumed to be positive with no guard', async () =>
    assert.match(await failureWith(Assumptions.prototype, 'assumePositive', () => {}), /call\(sizes .*Error/s));

  it('finds an update in place of a buffer that another input shares', async () =>
    assert.match(await failureWith(takeoverRule, 'isShared', () => false), /update\(.*element \d+ of .* is .*, not/s));
});
