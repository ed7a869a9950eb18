import assert from 'node:assert/strict';
import { enums } from '../../lib/program/abi.js';
import type { Choice } from '../../lib/program/abi.js';
import type { Engine } from '../../lib/runtime/addon.js';
import { windowBuffer } from '../../lib/runtime/plan.js';
import { dtypes } from '../../lib/support/dtype.js';
import type { DType } from '../../lib/support/dtype.js';
import { faultOf, newEngine } from './engine.js';

type Words = number[];

const operand = (buffer: number, dtype: DType, shape: number[], strides: number[], offset = 0): Words => [
  buffer,
  offset,
  dtypes.indexOf(dtype),
  shape.length,
  ...shape,
  ...strides,
];

const launch = (kernel: number, operands: Words[], sizes: number[]): Words => [
  kernel,
  operands.length,
  sizes.length,
  0,
  ...operands.flat(),
  ...sizes,
];

const step = (name: Choice<'Control'>, operands: Words[] = [], sizes: number[] = []) =>
  launch(~enums.Control.indexOf(name), operands, sizes);

describe('the control steps of a plan', () => {
  let engine: Engine;
  before(() => (engine = newEngine()));

  // Buffer 0 has six int64 elements, and buffer 1 a false and a true.
  const flag = (value: boolean) => operand(1, 'bool', [], [], Number(value));
  const [rows, row] = [operand(0, 'int64', [3, 2], [2, 1]), operand(windowBuffer(0), 'int64', [2], [1])];
  const count = (output: Words, first: number) => launch(engine.kernelNames.indexOf('iota'), [output], [first]);
  const [otherwise, endBranch, loop, repeat] = (['otherwise', 'endBranch', 'loop', 'repeat'] as const).map((name) =>
    step(name),
  );
  const [branch, scan, window] = [step('branch', [flag(true)]), step('scan', [], [3, 0]), step('window', [rows, row])];

  function run(steps: Words[]) {
    const result = new BigInt64Array(6);
    assert.equal(faultOf(engine, [0, ...steps.flat()], [new Uint8Array(result.buffer), Uint8Array.of(0, 1)]), 'none');
    return Array.from(result, Number);
  }

  const wellFormed = () => [branch, scan, window, count(row, 5), repeat, otherwise, endBranch];

  it('steer its launches', () => {
    assert.deepEqual(run(wellFormed()), [5, 6, 5, 6, 5, 6]);
    assert.deepEqual(run(wellFormed().with(0, step('branch', [flag(false)]))), [0, 0, 0, 0, 0, 0]);
  });

  it('are refused unless they nest', () => {
    const exit = step('exitUnless', [flag(false)]);
    for (const steps of [
      [repeat],
      [otherwise],
      [exit],
      [branch, endBranch],
      [loop, repeat],
      [loop, exit, exit, repeat],
    ])
      assert.throws(() => run(steps), /out of order/);
    assert.throws(() => run([branch, scan, otherwise, repeat, endBranch]), /out of order/);
    for (const steps of [[branch], [branch, otherwise], [loop, exit], [scan]])
      assert.throws(() => run(steps), /no end/);
  });

  it('are refused with wrong arguments', () => {
    for (const wrong of [step('branch'), step('loop', [flag(true)]), step('scan', [], [3]), step('repeat', [], [1])])
      assert.throws(() => run([wrong]), /wrong arguments/);
    for (const wrong of [operand(1, 'uint8', [], []), operand(1, 'bool', [0], [1])])
      assert.throws(() => run([step('branch', [wrong]), otherwise, endBranch]), /not one bool/);
    assert.throws(() => run([step('branch', [operand(1, 'bool', [], [], 2)])]), /past its buffer/);
    assert.throws(() => run([step('scan', [], [-1, 0]), repeat]), /out of range/);
    assert.throws(() => run([step('scan', [], [1, 2]), repeat]), /out of range/);
  });

  it('keep every round of a window inside its buffer', () => {
    const refusals: [Words[], RegExp][] = [
      [[window], /in no scan/],
      [[scan, branch, window], /in no scan/],
      [[step('scan', [], [4, 0]), window], /does not fit its scan/],
      [[scan, step('window', [operand(0, 'int64', [3, 2], [1, 0]), row])], /does not fit its scan/],
      [[scan, step('window', [operand(0, 'int64', [3, 2], [3, 1]), row])], /past its buffer/],
      [[scan, window, count(operand(windowBuffer(0), 'int64', [3], [1]), 0)], /past its buffer/],
      [[scan, window, count(operand(windowBuffer(0), 'int32', [2], [1]), 0)], /another dtype/],
      [[scan, count(row, 0), window], /out of range/],
      [[scan, window, repeat, count(row, 0)], /window of another scan/],
    ];
    for (const [steps, problem] of refusals) assert.throws(() => run(steps), problem);
  });

  it('are refused or stay in bounds, whichever word is damaged', () => {
    const table = [0, ...wellFormed().flat()];
    for (const at of table.keys()) {
      for (const word of [NaN, 0.5, -9, -8, -7, -3, -2, -1, 0, 1, 2, 3, 7, 2 ** 53]) {
        const whole = new Uint8Array(112);
        try {
          faultOf(engine, table.with(at, word), [whole.subarray(32, 80), Uint8Array.of(0, 1)]);
        } catch (error) {
          assert.match(String(error), /malformed plan/);
        }
        assert.ok([...whole.subarray(0, 32), ...whole.subarray(80)].every((byte) => byte === 0));
      }
    }
  });
});
