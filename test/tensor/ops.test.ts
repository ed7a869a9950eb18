import assert from 'node:assert/strict';
import { compile } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { getKnown } from '../../lib/support/collections.js';
import * as exported from '../../lib/tensor/index.js';
import { disagreements } from './op-agreement.js';
import { groups, inputsOf, load, run } from './op-fixture.js';
import type { Case } from './op-fixture.js';

const casesPerGraph = 100;

const shapedByData = new Set(['nonzero', 'maskedSelect', 'oneHot']);

/** Every case costs the C++ compiler a kernel. TRACEFUSE_TEST_ALL_OPS=1 compiles them all, which takes two minutes. */
function casesToCompile(cases: readonly Case[]): Case[] {
  const sound = cases.filter(({ results }) => results !== undefined);
  if (process.env.TRACEFUSE_TEST_ALL_OPS) return sound;
  // Each op's first, and then a step that is prime, so that it does not keep to one dtype or form.
  return sound.filter(({ op }, at) => at % 7 === 0 || sound.findIndex((other) => other.op === op) === at);
}

/** Runs the cases as one graph. Their operands are its arguments, so that nothing is folded ahead of the run. */
function compiledDisagreements(cases: readonly Case[]): string[] {
  const positions = [...new Set(cases.flatMap(inputsOf))];
  const runAll = (inputs: Tensor[]): Tensor[][] => {
    const byPosition = new Map(positions.map((position, at) => [position, inputs[at]]));
    return cases.map((call) => run(call, (position) => getKnown(byPosition, position)));
  };
  const compiled = compile(runAll, { background: false, fullgraph: !cases.some(({ op }) => shapedByData.has(op)) });
  const results = compiled(positions.map(load));
  const found = cases.flatMap((call, at) => disagreements(call, () => results[at]));
  const { compiledRuns, eagerRuns, graphBreaks } = compiled.stats();
  assert.deepEqual({ compiledRuns, eagerRuns }, { compiledRuns: graphBreaks + 1, eagerRuns: 0 });
  return found;
}

describe('eager ops agree with PyTorch', () => {
  for (const [group, cases] of Object.entries(groups)) {
    it(group, () => {
      const found = cases.flatMap((call) => disagreements(call, () => run(call)));
      assert.deepEqual(found, []);
    });
  }

  it('has a case for every exported op', () => {
    const covered = new Set(Object.values(groups).flatMap((cases) => cases.map(({ op }) => op)));
    const uncovered = Object.keys(exported)
      .filter((name) => !covered.has(name))
      .sort();
    assert.deepEqual(uncovered, ['Generator', 'Tensor', 'manualSeed', 'multinomial', 'rand', 'randn', 'tensor']);
  });
});

describe('compiled ops agree with PyTorch', () => {
  for (const [group, cases] of Object.entries(groups)) {
    const chosen = casesToCompile(cases);
    for (let first = 0; first < chosen.length; first += casesPerGraph) {
      const batch = chosen.slice(first, first + casesPerGraph);
      it(`${group}, ${first + 1} to ${first + batch.length}`, () => assert.deepEqual(compiledDisagreements(batch), []));
    }
  }
});
