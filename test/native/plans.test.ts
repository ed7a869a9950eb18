import assert from 'node:assert/strict';
import { enums } from '../../lib/program/abi.js';
import type { Engine } from '../../lib/runtime/addon.js';
import { arenaBuffer } from '../../lib/runtime/plan.js';
import { faultOf, newEngine } from './engine.js';

describe('plan tables', () => {
  let engine: Engine;
  before(() => (engine = newEngine()));

  interface Words {
    arenaBytes: number;
    kernel: number;
    operands: number;
    sizes: number;
    scalars: number;
    buffer: number;
    offset: number;
    dtype: number;
    rank: number;
    length: number;
    stride: number;
    first: number;
  }

  /** Counts from 5 into two int64 elements, unless it is changed. */
  function counting(changes: Partial<Words> = {}): number[] {
    const launch = { arenaBytes: 0, kernel: engine.kernelNames.indexOf('iota'), operands: 1, sizes: 1, scalars: 0 };
    return Object.values({
      ...launch,
      buffer: 0,
      offset: 0,
      dtype: 4,
      rank: 1,
      length: 2,
      stride: 1,
      first: 5,
      ...changes,
    });
  }

  function assertMalformed(table: number[], problem: RegExp, buffer = new Uint8Array(16)): void {
    assert.throws(() => faultOf(engine, table, [buffer]), problem, `[${table.join()}]`);
    assert.ok(buffer.every((byte) => byte === 0));
  }

  it('run, on the spot or queued', () => {
    for (const small of [true, false]) {
      const result = new BigInt64Array(2);
      assert.equal(faultOf(engine, counting(), [new Uint8Array(result.buffer)], small), 'none');
      assert.deepEqual(result, BigInt64Array.of(5n, 6n));
    }
  });

  it('are refused when cut short, before any launch runs', () => {
    assertMalformed([], /ends early/);
    for (let end = 2; end < counting().length; end++)
      assertMalformed([...counting(), ...counting().slice(1, end)], /ends early/);
  });

  it('are refused with a word that is no integer', () => {
    for (const word of [NaN, Infinity, -Infinity, 0.5, 2 ** 63, -(2 ** 63)]) {
      for (const at of counting().keys()) assertMalformed(counting().with(at, word), /out of range/);
    }
  });

  it('are refused with a number that names nothing', () => {
    for (const changes of [
      { arenaBytes: -1 },
      { kernel: -1 - enums.Control.length },
      { kernel: engine.kernelNames.length },
      { operands: -1 },
      { sizes: 2 ** 31 },
      { buffer: 1 },
      { buffer: -2 },
      { offset: -8 },
      { dtype: 9 },
      { rank: 33 },
      { length: -1 },
      { stride: -1 },
    ]) {
      assertMalformed(counting(changes), /out of range/);
    }
  });

  it('are refused with an operand that is not inside its buffer', () => {
    for (const changes of [
      { length: 3 },
      { stride: 2 },
      { offset: 8 },
      { offset: 2 ** 53 },
      { length: 2 ** 53 },
      { buffer: arenaBuffer, arenaBytes: 15 },
    ]) {
      assertMalformed(counting(changes), /past its buffer/);
    }
    assertMalformed(counting({ length: 2 ** 32 + 1, stride: 2 ** 32 }), /too large/);
  });

  it('are refused with an operand that is not aligned', () => {
    assertMalformed(counting({ offset: 4, length: 1 }), /not aligned/);
    assertMalformed(counting(), /not aligned/, new Uint8Array(17).subarray(1));
  });

  it('report an arena that no machine has room for, and carry on', () => {
    assert.equal(faultOf(engine, counting({ arenaBytes: 2 ** 53 }), [new Uint8Array(16)]), 'outOfMemory');
    assert.equal(faultOf(engine, counting({ arenaBytes: 16, buffer: arenaBuffer }), []), 'none');
  });

  it('stop at the first launch that reports a fault', () => {
    const buffer = new Uint8Array(16);
    assert.equal(faultOf(engine, [...counting({ dtype: 0 }), ...counting().slice(1)], [buffer]), 'badLaunch');
    assert.deepEqual(buffer, new Uint8Array(16));
  });
});
