// Runs the cases of the op fixtures many to a graph.
import assert from 'node:assert/strict';
import { compile } from '../../lib/index.js';
import type { Device, Tensor } from '../../lib/index.js';
import { getKnown } from '../../lib/support/collections.js';
import { disagreements } from './op-agreement.js';
import { inputsOf, load, run } from './op-fixture.js';
import type { Case } from './op-fixture.js';

export const casesPerGraph = 100;

const shapedByData = new Set(['nms', 'nonzero', 'maskedSelect', 'oneHot', 'unique', 'bincount', 'index', 'indexPut']);

/** Every case costs the C++ compiler a kernel. TRACEFUSE_TEST_ALL_OPS=1 compiles them all, which takes two minutes. */
export function casesToCompile(cases: readonly Case[]): Case[] {
  const sound = cases.filter(({ results }) => results !== undefined);
  if (process.env.TRACEFUSE_TEST_ALL_OPS) return sound;
  // Each op's first, and then a step that is prime, so that it does not keep to one dtype or form.
  return sound.filter(({ op }, at) => at % 7 === 0 || sound.findIndex((other) => other.op === op) === at);
}

/** Runs the cases as one graph. Their operands are its arguments, so that nothing is folded ahead of the run. */
export function compiledDisagreements(cases: readonly Case[], device: Device = 'cpu'): string[] {
  const positions = [...new Set(cases.flatMap(inputsOf))];
  const runAll = (inputs: Tensor[]): Tensor[][] => {
    const byPosition = new Map(positions.map((position, at) => [position, inputs[at]]));
    return cases.map((call) => run(call, (position) => getKnown(byPosition, position)));
  };
  const compiled = compile(runAll, { background: false, fullgraph: !cases.some(({ op }) => shapedByData.has(op)) });
  const results = compiled(positions.map((position) => load(position, device)));
  assert.ok(results.flat().every((result) => result.device.startsWith(device)));
  const found = cases.flatMap((call, at) => disagreements(call, () => results[at]));
  const { compiledRuns, eagerRuns, graphBreaks } = compiled.stats();
  assert.deepEqual({ compiledRuns, eagerRuns }, { compiledRuns: graphBreaks + 1, eagerRuns: 0 });
  return found;
}
