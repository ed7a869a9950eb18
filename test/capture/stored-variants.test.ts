import assert from 'node:assert/strict';
import { readdirSync, rmSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { cpu } from '../../lib/backend/cpu.js';
import { compile, ones, tensor } from '../../lib/index.js';
import type { CompileOptions, Tensor } from '../../lib/index.js';
import { scratchFolder } from '../support/child.js';
import { assertClose, compileNow, random, warningsOf } from '../support/compare.js';

const weight = random(16, 16);
const layer = (x: Tensor) => x.matmul(weight.mul(2)).tanh().sum(1);

describe('the cache by graph', () => {
  const [environment, real] = [{ ...process.env }, Object.getOwnPropertyDescriptors(cpu)];
  let [folder, lowered] = ['', 0];

  beforeEach(() => {
    folder = process.env.TRACEFUSE_CACHE = scratchFolder();
    const lower = cpu.lower.bind(cpu);
    cpu.lower = (...args) => (lowered++, lower(...args));
  });
  afterEach(() => {
    for (const name of ['CXX', 'TRACEFUSE_SKIP_PASSES']) delete process.env[name];
    Object.assign(process.env, environment);
    Object.defineProperties(cpu, real);
  });

  /** As a new process would: a new function, which knows nothing but the cache. */
  function serve(fn: (x: Tensor) => Tensor, rows: number[], options?: CompileOptions) {
    lowered = 0;
    const f = compileNow(fn, options);
    for (const x of rows.map((count) => random(count, 16))) assertClose(f(x), fn(x));
    return { lowered, eagerRuns: f.stats().eagerRuns };
  }

  it('lets the first call of a large graph run on its kernels, with no lowering', async () => {
    const deep = (x: Tensor) => Array.from({ length: 20 }).reduce<Tensor>((y) => y.matmul(weight).tanh(), x.div(4));
    const first = compile(deep);
    first(ones([2, 16]));
    await first.ready();
    lowered = 0;
    const second = compile(deep);
    assertClose(second(ones([2, 16])), first(ones([2, 16])), 0);
    assert.deepEqual([lowered, second.stats().eagerRuns], [0, 0]);
  });

  for (const dynamic of [true, undefined]) {
    it(`serves any order of sizes that the warm-up's variants serve, with dynamic: ${dynamic}`, () => {
      serve(layer, [4, 8], { dynamic });
      for (const rows of [[1], [9, 1, 4], [4, 1, 8]])
        assert.deepEqual(serve(layer, rows, { dynamic }), { lowered: 0, eagerRuns: 0 });
    });
  }

  it('lowers again where a stored guard, a fixed number or an attribute differs', () => {
    serve(layer, [4, 8]);
    assert.equal(serve(layer, [0]).lowered, 1);
    const scaled = (by: number) => (x: Tensor) => x.mul(by).reciprocal().sign();
    assert.deepEqual(
      [0, -0, NaN, Infinity, -0, NaN].map((by) => {
        lowered = 0;
        assert.deepEqual(compileNow(scaled(by))(tensor([1])).toArray(), scaled(by)(tensor([1])).toArray());
        return lowered;
      }),
      [1, 1, 1, 1, 0, 0],
    );
    assert.deepEqual(
      [0, 1, 0].map((dim) => serve((x) => x.amax(dim), [16]).lowered),
      [1, 1, 0],
    );
  });

  it('keeps apart what other passes have made', () => {
    serve(layer, [4]);
    process.env.TRACEFUSE_SKIP_PASSES = 'split-prepare';
    assert.equal(serve(layer, [4]).lowered, 1);
  });

  it('takes a variant whose weight has symbolic sizes, and so is not packed, only with no compiler', async () => {
    let held = weight;
    const project = (x: Tensor) => x.matmul(held).relu();
    const f = compileNow(project);
    for (held of [random(16, 32), random(16, 48)]) f(random(4, 16));
    held = random(16, 64);
    process.env.CXX = '/nonexistent';
    const warnings = await warningsOf(() => assert.deepEqual(serve(project, [4]), { lowered: 0, eagerRuns: 0 }));
    assert.deepEqual(warnings, []);
    delete process.env.CXX;
    assert.equal(serve(project, [4]).lowered, 1);
  });

  it('replaces a damaged program, and needs none to find its kernels', () => {
    serve(layer, [5]);
    const [program] = readdirSync(folder).filter((name) => name.startsWith('program'));
    for (const damage of [(path: string) => truncateSync(path, 100), rmSync]) {
      damage(join(folder, program));
      assert.deepEqual([serve(layer, [5]).lowered, serve(layer, [5]).lowered], [1, 0]);
    }
  });
});
