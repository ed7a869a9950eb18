import assert from 'node:assert/strict';
import { cpu } from '../../lib/backend/cpu.js';
import { fallbackCounts } from '../../lib/capture/fallbacks.js';
import type { Executable } from '../../lib/execute/executable.js';
import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { withoutCompiler } from '../fuzz/without-compiler.js';
import { assertClose, compileNow, random, warningsOf } from '../support/compare.js';

const { tensor } = tf;

describe('the backend option', () => {
  it("runs whole graphs on the prebuilt kernels as 'eager', which is no fallback", async () => {
    const f = tf.compile((x: Tensor) => x.add(1).sum(), { backend: 'eager', fullgraph: true, recompileLimit: 1 });
    const before = fallbackCounts();
    const warnings = await warningsOf(() => [1, 2, 3].forEach((n) => assert.equal(f(tf.ones([n])).item(), 2 * n)));
    assert.deepEqual([warnings, f.stats().compiles, f.stats().eagerRuns, fallbackCounts()], [[], 0, 3, before]);
  });

  it("uses a function's own results", () => {
    const texts: string[] = [];
    const backend: tf.CustomBackend = (graph) => (texts.push(String(graph)), ([x]) => [x.mul(100)]);
    const f = tf.compile((x: Tensor) => x.neg(), { backend });
    assert.deepEqual([f(tensor([1])).item(), f(tensor([2])).item(), f.stats().compiledRuns], [100, 200, 2]);
    assert.deepEqual(texts, ['%0: float32[1] = input()\n%1: float32[1] = neg(%0)\nreturn %1']);
  });

  it('passes changing sizes and scalars among the inputs, so that a run can be repeated later', () => {
    const fn = (x: Tensor, by: number) => x.slice(0, by).reshape([-1]).mul(by);
    const runs: (() => Tensor[])[] = [];
    const backend: tf.CustomBackend = (graph) => (inputs) => runs[runs.push(() => graph.run(inputs)) - 1]();
    const f = tf.compile(fn, { backend, fullgraph: true });
    const calls = [1, 2, 3, 2].map((by, at): [Tensor, number] => [random(2, 5 + 2 * at).transpose(0, 1), by]);
    for (const args of calls) assertClose(f(...args), fn(...args), 0);
    calls.forEach((args, at) => assertClose(runs[at]()[0], fn(...args), 0));
    assert.equal(f.stats().compiles, 2);
  });

  it('gives a graph that refuses inputs which do not fit', () => {
    const graphs: tf.BackendGraph[] = [];
    const backend: tf.CustomBackend = (graph) => (graphs.push(graph), (inputs) => graph.run(inputs));
    tf.compile((x: Tensor) => x.neg(), { backend })(tf.ones([2]));
    const [graph] = graphs;
    assert.throws(() => graph.run([]), /expected an array of 1 inputs, not one of 0/);
    assert.throws(() => graph.run([tf.ones([3])]), /size 0 of argument x .* is 2, but it is 3/);
    assert.throws(() => graph.run([tf.ones([2], { dtype: 'int32' })]), /input 0 is int32\[2\], not float32\[2\]/);
  });

  const faults: [RegExp, () => unknown][] = [
    [/\(calling the backend\): no such target/, () => assert.fail('no such target')],
    [/\(calling the backend\): expected it to return a function, not 7/, () => 7],
    [/\(running the backend\): device lost/, () => () => assert.fail('device lost')],
    [/expected an array of 1 outputs, not an object/, () => () => tf.ones([1])],
    [/expected an array of 1 outputs, not one of 2/, () => (inputs: Tensor[]) => [...inputs, ...inputs]],
    [/output 0 is 3, not a tensor/, () => () => [3]],
    [/output 0 is float32\[2\], not float32\[1\]/, () => () => [tf.ones([2])]],
    [/output 0 is float64\[1\], not float32\[1\]/, () => () => [tf.ones([1], { dtype: 'float64' })]],
    [/after dispose/, () => (inputs: Tensor[]) => (inputs[0].dispose(), inputs)],
  ];
  for (const [cause, backend] of faults) {
    it(`warns once and falls back, or throws under fullgraph: ${cause.source.replaceAll('\\', '')}`, async () => {
      const [f, strict] = [false, true].map((fullgraph) =>
        tf.compile((x: Tensor) => x.mul(3), { backend: backend as never, fullgraph }),
      );
      const [x, before] = [tensor([2]), fallbackCounts().failed];
      const warnings = await warningsOf(() => {
        for (let call = 0; call < 3; call++) assert.equal(f(x).item(), 6);
        assert.throws(() => strict(x), cause);
      });
      assert.deepEqual([warnings.length, f.stats().eagerRuns, fallbackCounts().failed - before], [1, 3, 3]);
      assert.match(warnings[0], cause);
    });
  }

  it('is checked', () =>
    assert.throws(() => tf.compile(() => 0, { backend: 'cuda' as never }), /backend must be .* not "cuda"/));
});

describe('a failure while kernels are started', () => {
  const load = cpu.load.bind(cpu);
  afterEach(() => (cpu.load = load));

  /** A compiled function whose first run throws this. */
  function failingOnce(error: Error) {
    const errors = [error];
    const run: Executable['run'] = (inputs) => {
      for (const next of errors.splice(0)) throw next;
      return { outputs: [...inputs], launches: 0 };
    };
    cpu.load = (program) => ({ ...load(program), loadCached: () => ({ fromCache: false, run }) });
    return compileNow((x: Tensor) => x.abs());
  }

  it('gives one warning, and the fallback from then on', async () => {
    const f = failingOnce(new TypeError('the plan is broken'));
    const warnings = await warningsOf(() => [-1, -2].forEach((value) => assert.equal(f(tensor(value)).item(), -value)));
    assert.equal(warnings.length, 1);
    assert.match(warnings[0], /backends\.test\.ts:\d+ \(starting its kernels\): the plan is broken/);
  });

  it('reaches the caller unchanged if memory ran out, and the kernels stay', async () => {
    let exhausted: Error;
    try {
      assert.fail(`${new ArrayBuffer(2 ** 52).byteLength} bytes were allocated`);
    } catch (error) {
      exhausted = error as Error;
    }
    const f = failingOnce(exhausted);
    const warnings = await warningsOf(() =>
      assert.throws(
        () => f(tensor(1)),
        (error) => error === exhausted,
      ),
    );
    assert.deepEqual([warnings, f(tensor(1)).item(), f.stats().compiledRuns], [[], 1, 1]);
  });
});

describe('a large graph in the background', () => {
  const chain = (x: Tensor, y: Tensor) => Array.from({ length: 40 }).reduce<Tensor>((sum) => sum.add(y), x);
  const check = (f: typeof chain, m: number, n: number) =>
    assertClose(f(tf.ones([m]), tf.ones([n])), tf.full([Math.max(m, n)], 41));

  it('is not worked on by its first call, and ready() covers every call that waited', () =>
    withoutCompiler(async () => {
      const f = tf.compile(chain, { dynamic: true });
      const before = fallbackCounts().compiling;
      check(f, 3, 3);
      assert.deepEqual([f.stats().compiles, fallbackCounts().compiling - before], [0, 1]);
      // These fail a guard that is not known yet.
      check(f, 4, 4);
      check(f, 4, 1);
      await f.ready();
      const { eagerRuns } = f.stats();
      check(f, 5, 5);
      check(f, 6, 1);
      assert.deepEqual([f.stats().compiles, f.stats().eagerRuns], [2, eagerRuns]);
    }));

  it('reaches cached kernels in a loop that never lets the event loop turn', () =>
    withoutCompiler(async () => {
      const f = tf.compile(chain);
      for (let call = 0; call < 2000 && f.stats().compiledRuns === 0; call++) check(f, 2, 2);
      assert.equal(f.stats().compiledRuns, 1);
      await f.ready();
    }));

  it('differs from a small one, which uses cached kernels at once', () =>
    withoutCompiler(async () => {
      const f = tf.compile((x: Tensor) => x.neg());
      assert.deepEqual([f(tensor(1)).item(), f.stats().compiledRuns], [-1, 1]);
      await f.ready();
    }));
});
