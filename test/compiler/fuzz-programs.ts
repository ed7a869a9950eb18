import assert from 'node:assert/strict';
import fc from 'fast-check';
import type { Device, Tensor } from '../../lib/index.js';
import { assertAllClose, compileNow } from '../support/compare.js';
import { patterned, programArbitrary, runProgram } from './programs.js';
import type { Instruction } from './programs.js';

const size = fc.constantFrom(1, 2, 3, 4, 6, 8, 16, 17, 32, 48);
const shapes = fc.array(fc.tuple(fc.constantFrom(1, 2, 3, 4), size, size), { minLength: 4, maxLength: 4 });

/** Several programs share a graph, which spreads the C++ compiler's start-up and lets their kernels fuse. */
const programs = fc.array(programArbitrary, { minLength: 1, maxLength: 4 });

function runAll(all: Instruction[][], escaped: Tensor[], inputs: Tensor[]) {
  const results = all.map((program) => runProgram(program, inputs));
  escaped.push(...results.flatMap(({ tensors }) => tensors.slice(0, 1)));
  return { last: results.flatMap(({ tensors }) => tensors.slice(-1)), errors: results.flatMap(({ errors }) => errors) };
}

/** Compiled for the device, against eager on the CPU. FUZZ_RUNS and FUZZ_SEED make a longer or another run. */
export function fuzzPrograms(device: Device, runs: number) {
  const property = fc.property(programs, shapes, fc.constantFrom(undefined, true), (all, calls, dynamic) => {
    const f = compileNow(runAll, { fullgraph: true, dynamic });
    calls.forEach(([a, b, c], call) => {
      const inputsOn = (on: Device) => [
        patterned([c], call, on),
        patterned([c, b], call + 1, on).transpose(0, 1),
        patterned([a, b, c], call + 2, on),
      ];
      const [escapedEager, escapedCompiled]: Tensor[][] = [[], []];
      const [eager, compiled] = [runAll(all, escapedEager, inputsOn('cpu')), f(all, escapedCompiled, inputsOn(device))];
      assert.deepEqual(compiled.errors, eager.errors);
      assertAllClose(compiled.last, eager.last, 2e-4);
      if (call === calls.length - 1) assertAllClose(escapedCompiled, escapedEager, 2e-4);
    });
    assert.equal(f.stats().eagerRuns, 0);
  });
  const [numRuns, seed] = [Number(process.env.FUZZ_RUNS ?? runs), Number(process.env.FUZZ_SEED ?? 1)];
  fc.assert(property, { numRuns, seed, endOnFailure: process.env.FUZZ_SHRINK === undefined });
}
