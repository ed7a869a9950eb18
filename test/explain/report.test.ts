import assert from 'node:assert/strict';
import { cpu } from '../../lib/backend/cpu.js';
import { avgPool2d, compile, explain, maxPool2d, ones } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { random, warningsOf } from '../support/compare.js';
import { transformer, withBreak } from './models.js';

describe('explain', () => {
  it("names each kernel's ops as the user knows them, and not by their definitions", async () => {
    const [x, weight] = [ones([8, 64]), ones([64, 64])];
    const opsOf = async (fn: (input: Tensor) => Tensor) =>
      (await explain(fn, x)).graphs[0].kernels.map(({ ops }) => ops.join(' '));
    assert.deepEqual(await opsOf((y) => y.linear(weight).gelu().softmax(-1)), ['linear gelu', 'softmax']);
    assert.deepEqual(await opsOf((y) => y.relu().relu().silu()), ['relu relu silu']);
    assert.deepEqual(await opsOf((y) => y.mul(y.square().mean(-1, { keepdim: true }).add(1e-6).rsqrt())), ['rmsNorm']);
  });

  it('names an op that is recorded as another', async () => {
    const report = await explain(
      (x: Tensor) => [
        x.gt(0),
        x.ge(1),
        x.tril(),
        x.triu(),
        x.clamp({ min: 0, max: 6 }),
        maxPool2d(x, 2),
        avgPool2d(x, 2),
      ],
      ones([1, 2, 4, 4]),
    );
    const names = ['gt', 'ge', 'tril', 'triu', 'clamp', 'maxPool2d', 'avgPool2d'];
    const [{ ops, kernels }] = report.graphs;
    assert.deepEqual(ops, names);
    assert.deepEqual(new Set(kernels.flatMap((kernel) => kernel.ops)), new Set(names));
    assert.match(report.toHtml(), />gt 0</);
  });

  it('gives each graph and break as data', async () => {
    const { graphs, breaks, fallbacks } = await explain(withBreak, ones([4, 8]), ones([8]));
    assert.deepEqual(
      graphs.map(({ ops, kernels }) => [ops, kernels.length]),
      [
        [['add', 'tanh', 'sum'], 1],
        [['mul', 'exp'], 1],
      ],
    );
    assert.ok(graphs[0].source.includes(graphs[0].kernels[0].name));
    assert.ok(graphs[1].guards.some((guard) => /models\.ts:\d+.* 0\.5/.test(guard)));
    assert.match(breaks[0].file, /models\.ts$/);
    assert.deepEqual([breaks.length, fallbacks], [1, []]);
  });

  it('gives the ops, kernels, guards and breaks as text', async () => {
    const text = String(await explain(withBreak, ones([4, 8]), ones([8])));
    assert.match(text, /^2 graphs, 1 break\n\ngraph 0: 3 ops in 1 kernel, under 3 guards\n {2}ops: add, tanh, sum\n/);
    assert.match(text, /kernel0: .*: mul, exp\n/);
    assert.match(text, /models\.ts:\d+: .*mul is 0\.5/);
    assert.match(text, /graph break at .*models\.ts:\d+: .* To avoid it, use where\(\)/);
  });

  it('says once what repeats', async () => {
    const deep = String(await explain(transformer(12), random(2, 8, 32)));
    assert.match(deep, /ops: linear ×60,/);
    assert.match(deep, /rewrites: .*decompose \d+/);
    assert.ok(deep.split('\n').length < 30, deep);

    const loop = await explain((x: Tensor) => [1, 2, 3].map(() => x.sum().item()), ones([2]));
    assert.equal(loop.breaks.length, 3);
    assert.deepEqual(String(loop).match(/graph break|\(3 times\)/g), ['graph break', '(3 times)']);
  });

  it('takes a compiled function with its own options, and leaves it alone', async () => {
    const f = compile(withBreak, { dynamic: true, fullgraph: true, backend: 'eager' });
    const before = f.stats();
    const { graphs, breaks } = await explain(f, ones([4, 8]), ones([8]));
    assert.deepEqual([graphs.length, breaks.length], [2, 1]);
    assert.ok(graphs[0].guards.every((guard) => !guard.endsWith(' is 4')));
    assert.deepEqual(f.stats(), before);
  });

  it('reports a graph that cannot be compiled, with no warning', async () => {
    const real = Object.getOwnPropertyDescriptors(cpu);
    cpu.lower = () => assert.fail('a planted <fault>');
    try {
      const warnings = await warningsOf(async () => {
        const report = await explain((x: Tensor) => x.exp().neg(), ones([2]));
        assert.deepEqual(report.graphs, [{ ops: ['exp', 'neg'], kernels: [], guards: [], passes: {}, source: '' }]);
        assert.equal(report.fallbacks.length, 1);
        assert.match(String(report), /2 ops, not compiled[^]*fallback .*report\.test\.ts:\d+.*a planted <fault>/);
        assert.match(report.toHtml(), /a planted &#60;fault&#62;[^]*As traced/);
      });
      assert.deepEqual(warnings, []);
    } finally {
      Object.defineProperties(cpu, real);
    }
  });

  it("passes on the function's own error, and refuses what is no function", async () => {
    const error = new Error('mine');
    await assert.rejects(
      explain(() => assert.fail(error)),
      (thrown) => thrown === error,
    );
    await assert.rejects(explain(3 as never), { name: 'TypeError', message: 'explain: expected a function, not 3' });
  });

  it('has a page for a call with no ops', async () => {
    const report = await explain(() => 1);
    assert.equal(String(report), '0 graphs, 0 breaks');
    assert.match(report.toHtml(), /no tensor op/);
  });
});
