// Runs a program's calls eagerly and compiled, and compares all that the two let a caller see.
import assert from 'node:assert/strict';
import { fallbackCounts } from '../../lib/capture/fallbacks.js';
import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { formatType } from '../../lib/ir/shape.js';
import { patterned } from '../compiler/programs.js';
import { assertClose, warningsOf } from '../support/compare.js';
import { withSentinels } from '../support/sentinels.js';
import { runBlock, runWithoutPauses } from './interpret.js';
import type { Call, Frame } from './interpret.js';
import type { CallSpec, Program } from './program.js';
import { World } from './world.js';
import type { Observation } from './world.js';

interface Mode {
  /** The function may be skipped, so it returns what it would observe. */
  returnsObservations: boolean;
  compile: typeof tf.compile;
}

type Results = Observation[1][];

type Body = (call: Call, inputs: Tensor[]) => Results | Promise<Results> | Generator<unknown, Results>;

function bodyOf({ statements, form }: Program, world: World, { returnsObservations }: Mode): Body {
  const start = (call: Call, inputs: Tensor[]) => {
    world.runs++;
    const weight = () => world.weight(inputs[0].size(-1), call.weights);
    const observe: Frame['observe'] = (label, value) =>
      returnsObservations ? void frame.results.push(label, value) : world.observe(label, value);
    const frame: Frame = { world, call, registers: [...inputs], results: [], observe, weight };
    return { execution: runBlock(frame, statements), results: () => [frame.registers[0], ...frame.results] };
  };
  if (form === 'sync') {
    return (call, inputs) => {
      const { execution, results } = start(call, inputs);
      runWithoutPauses(execution);
      return results();
    };
  }
  if (form === 'generator') {
    return function* (call, inputs) {
      const { execution, results } = start(call, inputs);
      yield* execution;
      return results();
    };
  }
  return async (call, inputs) => {
    const { execution, results } = start(call, inputs);
    for (const tensor of execution) {
      // How long a read takes must not decide how two calls interleave.
      if (tensor && form === 'async') world.observe('awaited', JSON.stringify([...(await tensor.data('float32'))]));
      else await Promise.resolve();
    }
    return results();
  };
}

export function inputsFor({ sizes: [a, b, other, last] }: CallSpec, seed: number) {
  return [
    patterned([a, b, last], seed),
    patterned([last, other], seed + 1).transpose(0, 1),
    patterned([last], seed + 2),
  ];
}

async function outcomeOf(body: Body, { scalar, position, flag, weights }: CallSpec, inputs: Tensor[], world: World) {
  try {
    const result = await body({ scalar, position, flag, weights }, inputs);
    if (Array.isArray(result)) return result;
    for (;;) {
      const step = result.next();
      if (step.done) return step.value;
      if (step.value instanceof tf.Tensor) world.observe('yielded', step.value);
    }
  } catch (error) {
    return String(error);
  }
}

async function observeCalls(program: Program, world: World, body: Body, settle?: () => Promise<void>) {
  const together = program.form === 'overlapped' ? 2 : 1;
  for (let first = 0; first < program.calls.length; first += together) {
    const calls = program.calls.slice(first, first + together);
    for (const { sizes, weights } of calls) world.weight(sizes[3], weights);
    const outcomes = await Promise.all(
      calls.map((call, at) => outcomeOf(body, call, inputsFor(call, first + at), world)),
    );
    outcomes.forEach((outcome, at) => {
      for (const [position, value] of [outcome].flat().entries()) {
        if (calls[at].readNow && value instanceof tf.Tensor) value.dataSync();
        world.observe(`result ${position} of call ${first + at}`, value);
      }
    });
    if (calls[0].readNow) await settle?.();
  }
  await settle?.();
  world.observeLeftovers();
  return world.observations;
}

/** Most tensors are equal to the bit, which is quick to see. */
export function assertAlike(actual: Tensor, expected: Tensor) {
  const [got, want] = [actual, expected].map((tensor) => Buffer.from(tensor.dataSync().buffer));
  if (formatType(actual) !== formatType(expected) || !got.equals(want)) assertClose(actual, expected, 2e-4);
}

function assertSame(actual: readonly Observation[], expected: readonly Observation[]) {
  expected.forEach(([label, want], at) => {
    const [actualLabel, got] = actual.at(at) ?? ['nothing'];
    try {
      if (got instanceof tf.Tensor && want instanceof tf.Tensor && actualLabel === label) assertAlike(got, want);
      else assert.deepEqual([actualLabel, String(got)], [label, String(want)]);
    } catch (error) {
      throw new Error(`${label}: ${String(error)}`, { cause: error });
    }
  });
  assert.equal(actual.length, expected.length);
}

const backends = {
  native: { background: false },
  background: {},
  custom: { backend: (graph) => (inputs) => graph.run(inputs) },
  eager: { backend: 'eager' },
} satisfies Record<Program['backend'], tf.CompileOptions>;

/** Throws at a difference, or if a compile fails. Returns the compiled function's totals, and how often it was skipped. */
export async function compareWithEager(program: Program, mode: Mode) {
  const [reference, world] = [true, false].map((isReference) => new World(isReference, program.sharedCaches));
  const expected = await observeCalls(program, reference, bodyOf(program, reference, mode));

  const { dynamic, recompileLimit, backend } = program;
  const compiled = mode.compile(bodyOf(program, world, mode), { dynamic, recompileLimit, ...backends[backend] });
  const failures = () => fallbackCounts().failed + fallbackCounts().noCompiler;
  const before = failures();
  let actual: Observation[] = [];
  const warnings = await warningsOf(
    async () => (actual = await withSentinels(() => observeCalls(program, world, compiled, () => compiled.ready()))),
  );
  const complaints = warnings.filter((warning) => !warning.includes('recompileLimit'));
  assert.ok(failures() === before && complaints.length === 0, `a compile failed: ${complaints.join('\n')}`);
  withSentinels(() => assertSame(actual, expected));
  return { ...compiled.stats(), replays: program.calls.length - world.runs };
}
