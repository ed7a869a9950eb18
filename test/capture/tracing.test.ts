import assert from 'node:assert/strict';
import { findTensors } from '../../lib/capture/find-tensors.js';
import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { withoutCompiler } from '../fuzz/without-compiler.js';
import { assertClose, compileNow, warningsOf } from '../support/compare.js';

const { tensor } = tf;

describe('a compiled function', () => {
  it('really runs on every call, with its own this, closures and side effects', () => {
    let gain = 2;
    const counter = {
      calls: 0,
      scale: compileNow(function (this: { calls: number }, x: Tensor) {
        return { scaled: x.mul(gain), call: ++this.calls };
      }),
    };
    const results = [2, 5, 7].map((value) => {
      gain = value;
      const { scaled, call } = counter.scale(tensor([1, 2]));
      return [call, scaled.toArray()];
    });
    assert.deepEqual(results, [
      [1, [2, 4]],
      [2, [5, 10]],
      [3, [7, 14]],
    ]);
    assert.deepEqual(
      { ...counter.scale.stats(), cacheHits: 0 },
      { calls: 3, graphBreaks: 0, compiles: 2, cacheHits: 0, compiledRuns: 3, eagerRuns: 0, kernelLaunches: 3 },
    );
  });

  it('throws shape errors at the op, where the function can catch them', () => {
    const f = compileNow((a: Tensor, b: Tensor) => {
      try {
        return a.add(b);
      } catch (error) {
        assert.match(String(error), /RangeError: add: cannot broadcast \[2\] with \[3\]/);
        return a.neg();
      }
    });
    assert.deepEqual(f(tensor([1, 2]), tensor([1, 2, 3])).toArray(), [-1, -2]);
  });

  it('passes an exception on, and leaves the tensors made before it usable', () => {
    const problem = new Error('stop');
    let kept = tensor(0);
    const f = compileNow((x: Tensor) => {
      kept = x.add(1).mul(2);
      throw problem;
    });
    assert.throws(
      () => f(tensor([3])),
      (error) => error === problem,
    );
    assert.deepEqual(kept.toArray(), [8]);
    assert.deepEqual(tensor([1]).neg().toArray(), [-1]);
  });

  it('runs no getter and no Proxy trap of its arguments or results', () => {
    const touched: PropertyKey[] = [];
    const spy = new Proxy([], new Proxy({}, { get: (_, trap) => void touched.push(trap) }));
    const cyclic: Record<string, unknown> = {
      get lazy() {
        return touched.push('getter');
      },
      spy,
    };
    cyclic.self = [cyclic];
    const result = compileNow((x: Tensor, other: unknown) => [x.neg(), other] as const)(tensor([1]), cyclic);
    assert.deepEqual([touched, result[0].toArray()], [[], [-1]]);
  });

  it('searches a large argument that has no tensors only once, and finds those beside it', () => {
    const x = tensor([1]);
    const records: object[] = Array.from({ length: 40_000 }, (_, id) => ({ id }));
    assert.equal(findTensors([{ records, x }])[0], x);
    records[0] = x;
    assert.equal(findTensors([records]).length, 0);
    assert.equal(findTensors([Array.from({ length: 2000 }, () => x)]).length, 2000);
  });

  it('works on tensors that are frozen, however deeply', () => {
    const freeze = <T>(value: T) => {
      if (typeof value === 'object' && value !== null) Object.values(Object.freeze(value)).forEach(freeze);
      return value;
    };
    const { weight } = freeze({ weight: tensor([1, 2]) });
    const f = tf.compile((x: Tensor) => freeze({ sum: freeze(x.neg()).add(weight) }), { backend: 'eager' });
    const { sum } = f(freeze(tensor([5, 5])));
    assert.deepEqual(sum.toArray(), [-4, -3]);
    sum.dispose();
    assert.throws(() => sum.neg(), /after dispose/);
  });

  it("has its function's properties, as its type says", () => {
    const counted = Object.assign((): number => ++counted.count, { count: 0 });
    const inner = tf.compile(counted);
    const outer = tf.compile(inner);
    outer.count = 5;
    assert.deepEqual([outer(), inner(), outer.count, tf.disable(counted).count], [6, 7, 7, 7]);
    assert.deepEqual([inner.stats().calls, outer.stats().calls], [2, 1]);
  });

  it("is not stopped by the program's own way of printing stacks", () => {
    const printer: unknown = Reflect.get(Error, 'prepareStackTrace');
    Error.prepareStackTrace = (_, frames) => frames[1].getFileName();
    try {
      assert.equal(
        tf
          .compile((x: Tensor) => x.neg(), { backend: 'eager' })(tensor(1))
          .item(),
        -1,
      );
    } finally {
      Reflect.set(Error, 'prepareStackTrace', printer);
    }
  });

  it('joins the graph of a compiled function that calls it', () => {
    const inner = compileNow((x: Tensor) => x.mul(2));
    const outer = compileNow((x: Tensor) => inner(inner(x).add(1)));
    assert.deepEqual(outer(tensor([1, 2])).toArray(), [6, 10]);
    assert.deepEqual([outer.stats().kernelLaunches, inner.stats().compiles], [1, 0]);
  });

  it('cuts a very long trace into graphs that repeat', () => {
    const f = compileNow((x: Tensor) => Array.from({ length: 13_000 }).reduce<Tensor>((sum) => sum.add(1), x));
    assert.equal(f(tensor([0])).item(), 13_000);
    assert.deepEqual([f.stats().compiledRuns, f.stats().compiles, f.stats().graphBreaks], [4, 2, 0]);
  });

  it('draws what eager draws, and afresh on every call', () => {
    const draw = () => tf.rand([40]).add(tf.randn([40]));
    const f = compileNow(draw);
    tf.manualSeed(3);
    const expected = [draw(), draw()];
    tf.manualSeed(3);
    for (const values of expected) assertClose(f(), values, 0);
    assert.equal(f.stats().compiles, 1);
  });

  it('reports an error in the data when a result is read, and recovers', async () => {
    const table = tensor([10, 20, 30]);
    const f = compileNow((index: Tensor) => table.indexSelect(0, index.add(1)));
    const faulty = f(tensor([0n, 2n]));
    await assert.rejects(faulty.sum().data(), { name: 'RangeError', message: /indexSelect: index 3 is out of range/ });
    assert.deepEqual(f(tensor([0n, 1n])).toArray(), [20, 30]);
  });

  it('refuses a tensor that was disposed during the call, as eager does', () => {
    const f = compileNow((x: Tensor) => {
      const doubled = x.mul(2);
      const result = doubled.add(1);
      doubled.dispose();
      assert.throws(() => doubled.neg(), /after dispose/);
      x.dispose();
      assert.throws(() => x.neg(), /after dispose/);
      return result;
    });
    assert.deepEqual(f(tensor([1])).toArray(), [3]);
  });

  it('refuses bad options, and what is no function', () => {
    assert.throws(() => tf.compile(3 as never), /compile: expected a function, not 3/);
    assert.throws(() => tf.compile(new tf.nn.Linear(1, 1) as never), /For a module, pass/);
    assert.throws(() => tf.compile(() => 0, { fullGraph: true } as never), /no option "fullGraph"/);
    assert.throws(() => tf.compile(() => 0, { recompileLimit: 0 }), RangeError);
  });
});

describe('graph breaks', () => {
  const branch = (x: Tensor) => (x.sum().item() > 0 ? x.mul(2) : x.sub(1));

  it('run the graph so far, and tracing resumes on either branch', () => {
    const f = compileNow(branch);
    assert.deepEqual(
      [1, -1, 3].map((value) => f(tensor([value])).item()),
      [2, -2, 6],
    );
    assert.deepEqual([f.stats().graphBreaks, f.stats().compiles, f.stats().eagerRuns], [3, 3, 0]);
  });

  it('do not happen for a tensor that has its values already', () => {
    const f = compileNow((x: Tensor, factor: Tensor) => x.neg().mul(factor.item()), { fullgraph: true });
    assert.equal(f(tensor([2]), tensor(4)).item(), -8);
  });

  it('throw under fullgraph with the line, even if the function catches', () => {
    const f = compileNow(
      (x: Tensor) => {
        try {
          return branch(x);
        } catch {
          return x;
        }
      },
      { fullgraph: true },
    );
    assert.throws(
      () => f(tensor([1])),
      (error) => error instanceof tf.GraphBreakError && /tracing\.test\.ts:\d+/.test(error.message),
    );
  });

  it('are listed by explain', async () => {
    const report = await tf.explain(branch, tensor([1, 2]));
    assert.deepEqual(
      report.graphs.map(({ ops }) => ops),
      [['sum'], ['mul']],
    );
    assert.match(String(report), /graph break at .*tracing\.test\.ts:\d+: JavaScript read a tensor's value/);
  });

  it('keep interleaved async calls apart', async () => {
    const f = compileNow(async (x: Tensor, turns: number) => {
      const [total] = await x.sum().data('float32');
      for (let turn = 0; turn < turns; turn++) await new Promise(setImmediate);
      return x.div(total);
    });
    const results = await Promise.all([f(tensor([1, 3]), 3), f(tensor([4, 4]), 0)]);
    assert.deepEqual(
      results.map((result) => result.toArray()),
      [
        [0.25, 0.75],
        [0.5, 0.5],
      ],
    );
    assert.deepEqual([f.stats().compiledRuns, f.stats().eagerRuns], [4, 0]);
  });
});

describe('escapes', () => {
  it('are recomputed however late they are read, and compile nothing by themselves', () => {
    const kept: Tensor[] = [];
    const f = compileNow((x: Tensor) => kept[kept.push(x.square()) - 1].sum());
    assert.deepEqual(
      [1, 2, 3].map((value) => f(tensor([value, 2])).item()),
      [5, 8, 13],
    );
    assert.deepEqual(
      kept.map((squares) => squares.toArray()),
      [
        [1, 4],
        [4, 4],
        [9, 4],
      ],
    );
    assert.equal(f.stats().compiles, 1);
  });

  it('become outputs in one replacement, outside the recompile limit', async () => {
    const fields: Tensor[] = [];
    const f = compileNow(
      (x: Tensor) =>
        Array.from({ length: 12 })
          .reduce<Tensor>((h, _, at) => (fields[at] = h.add(1)), x)
          .neg(),
      { recompileLimit: 1 },
    );
    const warnings = await warningsOf(() => {
      for (let call = 0; call < 6; call++) {
        f(tensor([call]));
        assert.equal(
          fields.every((field) => field.view !== undefined),
          call > 0,
        );
        fields.forEach((field, at) => assert.equal(field.item(), call + at + 1));
      }
    });
    assert.deepEqual([warnings, f.stats().compiles, f.stats().eagerRuns], [[], 2, 0]);
  });

  it('leave a variant as general as it was, when a call with sizes of 1 replaces it', () =>
    withoutCompiler(async () => {
      let kept = tensor(0);
      const f = compileNow((x: Tensor) => (kept = x.transpose(0, 1).reshape([-1, 4]).exp()).sum(0), {
        dynamic: true,
        recompileLimit: 1,
        fullgraph: true,
      });
      for (const size of [5, 1, 1, 6]) {
        assertClose(f(tf.zeros([size, size, 4])), tf.full([4], size * size));
        assertClose(kept, tf.ones([size * size, 4]));
      }
      assert.equal(f.stats().compiles, 2);
    }));

  it('that are caches settle after one more compile, though the position comes back to the first', () =>
    withoutCompiler(async () => {
      const caches = [tf.zeros([512, 8]), tf.zeros([512, 8])];
      const step = compileNow((x: Tensor, at: number) =>
        caches.reduce((row, cache, layer) => {
          caches[layer] = cache.sliceScatter(row, { start: at, end: at + 1 });
          return caches[layer].slice(0, 0, at + 1).sum(0, { keepdim: true });
        }, x),
      );
      const buffers = () => caches.map(({ view }) => view?.storage.acquire());
      for (const at of [0, 1]) step(tf.ones([1, 8]), at);
      const settled = buffers();
      for (const at of [2, 0, 1, 2]) {
        assertClose(step(tf.ones([1, 8]), at), tf.full([1, 8], ((at + 1) * (at + 2)) / 2));
        buffers().forEach((buffer, layer) => assert.ok(buffer !== undefined && buffer === settled[layer]));
      }
      assert.equal(step.stats().compiles, 2);
    }));
});
