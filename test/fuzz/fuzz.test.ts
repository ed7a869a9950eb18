import assert from 'node:assert/strict';
import { Guards } from '../../lib/capture/guards.js';
import { RecordingCall } from '../../lib/capture/pure/recording-call.js';
import { takeoverRule } from '../../lib/execute/takeover.js';
import { Assumptions } from '../../lib/ir/symbols.js';
import { fuzz } from './fuzzer.js';
import type { ModeName } from './modes.js';

async function failureWith<T extends object>(target: T, name: keyof T, faulty: T[keyof T], mode: ModeName = 'traced') {
  const sound = target[name];
  target[name] = faulty;
  try {
    return (
      (await fuzz({ count: 300, seed: 1, kernels: false, shrinks: mode === 'pure' ? 0 : 20, mode })).failure ??
      'nothing was found'
    );
  } finally {
    target[name] = sound;
  }
}

describe('the fuzzer of whole programs', () => {
  for (const [mode, count, kernels] of [
    ['traced', 100, false],
    ['traced', 3, true],
    ['pure', 30, false],
    ['pure', 1, true],
  ] as const) {
    it(`finds no difference from eager in ${count} ${mode} programs${kernels ? ' on generated kernels' : ''}`, async () => {
      const { totals, failure } = await fuzz({ count, seed: 1, kernels, shrinks: 0, mode });
      assert.equal(failure, undefined);
      assert.ok(totals.programs === count && (totals.compiledRuns ?? 0) >= count);
      assert.equal((totals.replays ?? 0) >= count, mode === 'pure');
    });
  }

  for (const [count, kernels] of [
    [40, false],
    [2, true],
  ] as const) {
    it(`finds no difference from eager in ${count} exported programs${kernels ? ' on their own kernels' : ''}`, async () => {
      const { totals, failure } = await fuzz({ count, seed: 1, kernels, shrinks: 0, mode: 'exported' });
      assert.equal(failure, undefined);
      assert.ok((totals.symbolicExports ?? 0) >= count / 2, JSON.stringify(totals));
    });
  }

  it('finds a guard that ignores scalars', async () => {
    const pass = Object.getOwnPropertyDescriptor(Guards.prototype, 'pass')?.value as Guards['pass'];
    function lenient(this: Guards, numbers: readonly number[]) {
      const seen = [...numbers];
      this['fixed'].forEach((slot, at) => {
        if (this['slots'][slot].kind === 'scalar') seen[slot] = this['values'][at];
      });
      return pass.call(this, seen);
    }
    assert.match(await failureWith(Guards.prototype, 'pass', lenient), /call\(sizes .*Error/s);
  });

  for (const test of ['zero', 'positive']) {
    it(`finds that a size was assumed to be ${test} without a guard`, async () => {
      const sound = Object.getOwnPropertyDescriptor(Assumptions.prototype, 'guards') as PropertyDescriptor;
      function get(this: Assumptions) {
        return [...this['recorded'].values()].filter((guard) => guard.test !== test);
      }
      Object.defineProperty(Assumptions.prototype, 'guards', { get });
      try {
        const { failure } = await fuzz({ count: 100, seed: 1, kernels: false, shrinks: 0, mode: 'traced' });
        assert.match(failure ?? 'nothing was found', /call\(sizes .*Error/s);
      } finally {
        Object.defineProperty(Assumptions.prototype, 'guards', sound);
      }
    });
  }

  it('finds a pure call that replays a read', async () =>
    assert.match(
      await failureWith(RecordingCall.prototype, 'forbidReplay', () => {}, 'pure'),
      /^pure: .*call\(sizes .*Error/s,
    ));

  it('finds an update in place of a buffer that another input shares', async () =>
    assert.match(await failureWith(takeoverRule, 'isShared', () => false), /update\(.*element \d+ of .* is .*, not/s));
});
