import assert from 'node:assert/strict';
import { compile, ones, zeros } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { native } from '../../lib/runtime/addon.js';
import { PlanWriter, prebuiltKernel } from '../../lib/runtime/plan.js';
import { newEngine } from '../native/engine.js';
import { assertClose, random } from '../support/compare.js';

describe('a pure call with many weights', () => {
  const weights = Array.from({ length: 40 }, () => random(128, 128).mul(0.1));
  const table = random(128, 128);
  const model = (x: Tensor, gain: number) =>
    weights.reduce(
      (hidden, weight) => hidden.linear(weight).tanh().add(x),
      x.mul(table.slice(0, 0, 1).mul(x).mul(gain)),
    );
  const f = compile(model, { pure: true, background: false, dynamic: true });

  /** Whether the addon ran a plan that it had kept. */
  function assertAgrees(rows: number, gain = 2, rounds = 7): boolean {
    const { engine } = native();
    const submitKept = engine.submitKept.bind(engine);
    let wasKept = false;
    const value: typeof submitKept = (...args) => ((wasKept = true), submitKept(...args));
    Object.defineProperty(engine, 'submitKept', { configurable: true, value });
    try {
      for (let round = 0; round < rounds; round++) {
        const x = random(rows + 3, 128).narrow(0, round % 3, rows);
        assertClose(f(x, gain), model(x, gain), 1e-3);
      }
    } finally {
      Reflect.deleteProperty(engine, 'submitKept');
    }
    return wasKept;
  }

  it('runs a kept plan on new arguments, with more sizes and scalars than the addon has slots', () => {
    for (let rows = 2; rows < 20; rows++) assert.ok(assertAgrees(rows));
    for (const gain of [3, 4, 3, 2]) assert.ok(assertAgrees(2, gain));
  });

  it("keeps a weight's value when an update takes its buffer over, or a product packs it", () => {
    assert.ok(assertAgrees(2));
    table.sliceScatter(zeros([1, 128]), { end: 1 }).dataSync();
    assert.ok(assertAgrees(2));
    for (let round = 0; round < 3; round++) ones([1, 128]).linear(table).dataSync();
    assert.ok(assertAgrees(2));
  });
});

describe('a kept plan', () => {
  it('is not queued on a buffer that is too short or out of line', () => {
    const engine = newEngine();
    const writer = new PlanWriter(0);
    writer.launch(prebuiltKernel('scalar'), 1, 0, 1);
    writer.operand(0, 4, 0, 'float32', [], []);
    writer.number(7);
    engine.keepPlan(3, writer.finish(), [new Uint8Array(new ArrayBuffer(8))], [0]);
    const memory = new ArrayBuffer(16);
    for (const bytes of [new Uint8Array(memory, 0, 7), new Uint8Array(memory, 1)])
      assert.equal(engine.submitKept(3, [bytes], true), undefined);
    engine.submitKept(3, [new Uint8Array(memory, 8)], true);
    assert.deepEqual([...new Float32Array(memory)], [0, 0, 0, 7]);
  });
});
