import assert from 'node:assert/strict';
import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { buildableInstructionSets, usableInstructionSets } from '../../lib/runtime/toolchain.js';
import { resultOfChild, scratchFolder } from '../support/child.js';
import { assertClose, random, warningsOf } from '../support/compare.js';
import { exported, partOf, readParts, withoutCompiler, writeParts } from './support.js';

const weight = random(24, 16);
const fn = (x: Tensor, y: Tensor) => x.add(y).linear(weight).gelu().slice(0, 0, undefined, 2).softmax(-1);
const examples = [4, 8].map((rows): [Tensor, Tensor] => [random(rows, 16), random(rows, 16)]);
const rowCounts = [1, 2, 4, 9, 300];
const inputOf = (rows: number) =>
  tf
    .arange(rows * 16)
    .reshape([16, rows])
    .sin()
    .transpose(0, 1);

/** In a process that has neither the function nor a compiler nor a cache. The arguments are strided, and one tensor. */
async function runElsewhere(path: string, trustKernels: boolean, env: NodeJS.ProcessEnv = {}) {
  const { results, stats, warnings } = await resultOfChild<{ results: number[][][]; stats: tf.CompileStats }>(
    `const f = await tf.loadCompiled(${JSON.stringify(path)}, { trustKernels: ${trustKernels} });
    const results = ${JSON.stringify(rowCounts)}.map((rows) => {
      const x = tf.arange(rows * 16).reshape([16, rows]).sin().transpose(0, 1);
      return f(x, x).toArray();
    });
    console.log(JSON.stringify({ results, stats: f.stats() }));`,
    { CXX: 'no-such-compiler', TRACEFUSE_CACHE: scratchFolder(), ...env },
  );
  rowCounts.forEach((rows, at) => assertClose(tf.tensor(results[at]), fn(inputOf(rows), inputOf(rows))));
  return { runs: [stats.compiledRuns, stats.eagerRuns], warnings: warnings.join('\n') };
}

describe("an exported file's kernels", () => {
  const [compiled, eager] = [
    [rowCounts.length, 0],
    [0, rowCounts.length],
  ];
  let path: string;
  before(async () => (path = await exported(fn, examples, {})));

  it('serve every size with no compiler, from the first call', async () => {
    assert.deepEqual(await runElsewhere(path, true), { runs: compiled, warnings: '' });
  });

  it('are built for instruction sets that this CPU may lack', () => {
    const sets = [...readParts(path).keys()].flatMap((name) => /^kernels\/(\w+)-/.exec(name)?.[1] ?? []);
    const usual = buildableInstructionSets().filter((set) => set !== 'baseline' || usableInstructionSets()[0] === set);
    assert.deepEqual([...new Set(sets)], usual);
  });

  it('of a lower instruction set serve a higher one, but not the reverse', async function () {
    assert.deepEqual(await runElsewhere(await exported(fn, examples, { targets: ['baseline'] }), true), {
      runs: compiled,
      warnings: '',
    });
    if (usableInstructionSets()[0] === 'baseline') this.skip();
    const { runs, warnings } = await runElsewhere(path, true, { TRACEFUSE_ISA: 'baseline' });
    assert.deepEqual(runs, eager);
    assert.match(warnings, /its kernels cannot be used \(it has none for baseline/);
  });

  it('and its programs are not looked at without trustKernels', async () => {
    const parts = readParts(path);
    for (const name of parts.keys()) if (/^kernels|^programs/.test(name)) parts.set(name, partOf('not even JSON'));
    for (const file of [path, writeParts(parts)]) {
      const { runs, warnings } = await runElsewhere(file, false);
      assert.deepEqual(runs, eager);
      assert.match(warnings, /^[^\n]*no C\+\+ compiler[^\n]*$/);
    }
  });

  it('are dropped by another release, which keeps the graph', async () => {
    const parts = readParts(path);
    parts.set('programs.json', partOf(JSON.stringify({ build: 'another', variants: 'of another form' })));
    const { runs, warnings } = await runElsewhere(writeParts(parts), true);
    assert.deepEqual(runs, eager);
    assert.match(warnings, /those of another release/);
  });

  it('can be done without: the graph is then compiled here, once for all sizes', async () => {
    const f = await tf.loadCompiled(await exported(fn, examples));
    await f.ready();
    for (const x of [9, 2, 300].map(inputOf)) assertClose(f(x, x), fn(x, x));
    assert.deepEqual([f.stats().compiles, f.stats().compiledRuns, f.stats().eagerRuns], [1, 3, 0]);
  });

  it('are left out, with a warning, where there is no compiler and none were asked for', async () => {
    const other = (x: Tensor) => x.cos().mul(1.25);
    await withoutCompiler(async () => {
      await assert.rejects(exported(other, [[random(3)]], { targets: ['baseline'] }), /no C\+\+ compiler/);
      let file = '';
      const warnings = await warningsOf(async () => (file = await exported(other, [[random(3)]], {})));
      assert.match(warnings.join(), /but no kernels/);
      assert.deepEqual([...readParts(file).keys()], ['tracefuse.json']);
    });
  });
});
