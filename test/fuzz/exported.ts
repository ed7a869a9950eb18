// Runs a program through an exported file, at other sizes than its examples'. The export may be refused, and a call
// may be declined, each in clear words. What comes back must be what eager code gives.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import * as tf from '../../lib/index.js';
import type { InstructionSet, Tensor } from '../../lib/index.js';
import { native } from '../../lib/runtime/addon.js';
import { scratchFolder } from '../io/scratch.js';
import { warningsOf } from '../support/compare.js';
import { assertAlike, inputsFor } from './compare.js';
import { runBlock, runWithoutPauses } from './interpret.js';
import type { Frame } from './interpret.js';
import type { CallSpec, Program } from './program.js';
import { World } from './world.js';

const path = join(scratchFolder(), 'program.tracefuse');

function functionOf({ statements, calls: [call], sharedCaches }: Program) {
  // Its draws are the default generator's.
  const world = Object.assign(new World(false, sharedCaches), { generator: undefined });
  const weight = () => world.weight(call.sizes[3], call.weights);
  return (...inputs: Tensor[]) => {
    const frame: Frame = { world, call, registers: inputs, results: [], observe: () => {}, weight };
    runWithoutPauses(runBlock(frame, statements));
    return [frame.registers[0], ...frame.results] as Tensor[];
  };
}

function outcomeOf(fn: (...inputs: Tensor[]) => Tensor[], inputs: Tensor[]) {
  tf.manualSeed(1);
  try {
    return fn(...inputs);
  } catch (error) {
    return error as Error;
  }
}

/** Throws at a difference. With `kernels`, the file's own must serve every size but 0. */
export async function compareExported(program: Program, kernels: boolean) {
  const fn = functionOf(program);
  const [first] = program.calls;
  const [a, b, other, last] = first.sizes.map((size) => size || 3);
  const argsFor = (rows: number, columns: number) =>
    inputsFor({ ...first, sizes: [rows, columns, other === 1 ? 1 : columns, last] } satisfies CallSpec, rows);
  const targets = kernels ? [native().instructionSet as InstructionSet] : [];
  const totals = { exports: 0, symbolicExports: 0, declinedCalls: 0 };
  if (!Array.isArray(outcomeOf(fn, argsFor(a, b)))) return totals;

  // The fewer sizes are symbolic, the less there is to refuse.
  const steps = [first.position % 4 === 0 ? [2, 3] : first.position % 2 ? [3, 0] : [0, 5], [0, 0]];
  for (const [moreRows, moreColumns] of steps) {
    const examples = [argsFor(a, b), argsFor(a + moreRows, b + moreColumns)];
    if (!Array.isArray(outcomeOf(fn, examples[1]))) continue;
    try {
      await tf.exportCompiled(fn, examples, path, { targets });
    } catch (error) {
      if ((error as Error).name === 'ExportError' && moreRows + moreColumns > 0) continue;
      throw error;
    }
    const f = await tf.loadCompiled<typeof fn>(path, { trustKernels: kernels });
    const warnings = await warningsOf(async () => {
      for (const [rows, columns] of [[1, 1], [70, 19], ...program.calls.map(({ sizes }) => sizes)]) {
        const inputs = argsFor(moreRows > 0 ? rows : a, moreColumns > 0 ? columns : b);
        const { eagerRuns } = f.stats();
        const [actual, expected] = [f, fn].map((each) => outcomeOf(each, inputs));
        await f.ready();
        if (!Array.isArray(actual)) {
          assert.match(String(actual), /^RangeError: .*arguments\[\d\]/, actual.stack);
          totals.declinedCalls += Number(Array.isArray(expected));
          continue;
        }
        if (!Array.isArray(expected))
          assert.fail(`it gave a result at ${rows} by ${columns}, and eager code ${String(expected)}`);
        assert.equal(actual.length, expected.length);
        expected.forEach((tensor, at) => assertAlike(actual[at], tensor));
        if (kernels && columns > 0)
          assert.equal(f.stats().eagerRuns, eagerRuns, `no kernels for ${rows} by ${columns}`);
      }
    });
    assert.deepEqual(warnings, []);
    return { ...totals, ...f.stats(), exports: 1, symbolicExports: Number(moreRows + moreColumns > 0) };
  }
  return totals;
}
