import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { native, packageRoot } from '../../lib/runtime/addon.js';
import type { Engine } from '../../lib/runtime/addon.js';
import { faultOf, newEngine } from './engine.js';

const neverRight = [undefined, null, {}, Symbol('wrong'), 1n, new ArrayBuffer(8), new Float32Array(2), [null]];
const notCounts = [...neverRight, -1, 0.5, NaN, Infinity, 2 ** 64, '1', true];
const notFlags = [...neverRight, 0, 'true'];
const notTexts = [...neverRight, 1, 'a\0b'];
const notTextLists = [...neverRight, 'text', [1], ['a\0b']];

/** Tries each wrong value in its position, with right ones in the others. */
function assertRefuses(call: (...args: never[]) => unknown, right: unknown[], wrong: unknown[][]): void {
  wrong.forEach((values, position) => {
    for (const value of values) {
      assert.throws(() => call(...(right.with(position, value) as never[])), { name: 'TypeError', message: /must be/ });
    }
  });
}

describe('the addon, called with wrong arguments', () => {
  let engine: Engine;
  before(() => (engine = newEngine()));
  afterEach(() => assert.equal(faultOf(engine, [0], []), 'none'));

  it('makes no engine', () => {
    const { addon, instructionSet } = native();
    const construct = (...args: never[]): unknown => Reflect.construct(addon.Engine, args);
    const wrong = [[...notTexts, 'mmx', ''], [...notCounts, 0, 1025], neverRight];
    assertRefuses(construct, [instructionSet, 1, () => {}], wrong);
    assert.throws(() => Reflect.apply(addon.Engine, undefined, [instructionSet, 1, () => {}]), TypeError);
  });

  it('prepares only a Uint8Array', () => {
    const { addon } = native();
    assertRefuses(addon.prepareBuffer.bind(addon), [undefined], [neverRight]);
    for (const length of [0, 1, 3 << 20]) assert.ok(addon.prepareBuffer(new Uint8Array(length)) < 64);
  });

  it('queues nothing', () => {
    const before = engine.poll();
    const notBufferLists = [...neverRight, new Uint8Array(8), [new Float32Array(2)], [new ArrayBuffer(8)]];
    const wrong = [[...neverRight, [0]], notBufferLists, notFlags];
    assertRefuses(engine.submit.bind(engine), [Float64Array.of(0), [], true], wrong);
    engine.wait(Number.MAX_SAFE_INTEGER);
    assert.equal(engine.poll(), before);
  });

  it('keeps no plan, and queues none that was not kept', () => {
    const wrong = [[...notCounts, 16], neverRight, neverRight, neverRight];
    assertRefuses(engine.keepPlan.bind(engine), [0, Float64Array.of(0), [], []], wrong);
    assertRefuses(engine.submitKept.bind(engine), [0, [], true], [[...notCounts, 0, 16]]);
  });

  it('waits for nothing', () => {
    assertRefuses(engine.wait.bind(engine), [0], [notCounts]);
    assertRefuses(engine.abort.bind(engine), [0, 0], [notCounts, notCounts]);
    assertRefuses(engine.notifyAt.bind(engine), [0], [notCounts]);
    assertRefuses(engine.keepAlive.bind(engine), [false], [notFlags]);
  });

  it('starts no process, and has no result of one', () => {
    const command = [process.execPath, '--version'];
    assertRefuses(engine.startProcess.bind(engine), [command, []], [[...notTextLists, []], notTextLists]);
    assertRefuses(engine.processResult.bind(engine), [1, 0], [[...notCounts, 1]]);
    assertRefuses(engine.stopProcess.bind(engine), [1], [notCounts]);
  });

  it('loads no kernels', () => {
    assertRefuses(
      engine.loadKernels.bind(engine),
      ['key', new Uint8Array(8), []],
      [notTexts, neverRight, notTextLists],
    );
    for (const library of [new Uint8Array(0), readFileSync(join(packageRoot, 'package.json'))]) {
      assert.throws(() => engine.loadKernels('key', library, ['kernel']), /cannot load generated kernels/);
    }
  });

  it('runs no method on something that is no engine', () => {
    for (const receiver of [undefined, {}, Object.create(engine) as unknown]) {
      assert.throws(() => engine.poll.call(receiver), TypeError);
    }
  });
});
