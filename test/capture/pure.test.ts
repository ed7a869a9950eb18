import assert from 'node:assert/strict';
import * as tf from '../../lib/index.js';
import { nn, tensor } from '../../lib/index.js';
import type { CompileOptions, Tensor } from '../../lib/index.js';
import { resultOfChild } from '../support/child.js';
import { assertAllClose, assertClose, random } from '../support/compare.js';

/** Most tests need no C++ compiler: a replay is the same on the prebuilt kernels. */
function counted<Args extends unknown[], Result>(
  fn: (...args: Args) => Result,
  options: CompileOptions = { backend: 'eager' },
) {
  let runs = 0;
  const f = tf.compile((...args: Args) => (runs++, fn(...args)), { pure: true, ...options });
  /** How often the function runs in `work`. */
  const runsIn = (work: () => unknown) => {
    const before = runs;
    work();
    return runs - before;
  };
  const warm = (...args: Args) => [1, 2, 3].map(() => f(...args));
  return { f, runsIn, warm };
}

const ints = (...values: number[]) => tensor(values, { dtype: 'int64' });

describe('a pure call', () => {
  const weight = random(3, 4);
  const layer = (x: Tensor, y: Tensor) => [x.matmul(weight).relu(), y.sub(x)];

  it('runs the function twice, and then only kernels, which it picks up once they are compiled', async () => {
    const { f, runsIn } = counted(layer, {});
    const agrees = (x = random(2, 3), y = random(2, 3)) => assertAllClose(f(x, y), layer(x, y));
    assert.deepEqual(
      [1, 2, 3, 4].map(() => runsIn(agrees)),
      [1, 1, 0, 0],
    );
    await f.ready();
    const before = f.stats();
    assert.equal(
      runsIn(() => [agrees(), agrees(random(4, 3).slice(0, 2))]),
      0,
    );
    const { calls, compiledRuns, eagerRuns } = f.stats();
    assert.deepEqual([calls - before.calls, compiledRuns - before.compiledRuns, eagerRuns], [2, 2, before.eagerRuns]);
  });

  it('runs the function for other sizes, dtypes, layouts and repeats, and inside a compiled function', () => {
    const { f, runsIn, warm } = counted(layer);
    const x = random(2, 3);
    warm(x, random(2, 3));
    const other = [random(5, 3), random(5, 3)] as const;
    assert.deepEqual(
      [1, 2].map(() => runsIn(() => assertAllClose(f(...other), layer(...other)))),
      [1, 0],
    );
    for (const y of [random(3), x.to('float64'), random(3, 2).transpose(0, 1), x])
      assert.equal(
        runsIn(() => assertAllClose(f(x, y), layer(x, y))),
        1,
      );
    const outer = tf.compile((y: Tensor) => f(y, y), { backend: 'eager' });
    assert.equal(
      runsIn(() => [1, 2, 3].map(() => assertAllClose(outer(x), layer(x, x)))),
      3,
    );
  });

  it('tells an argument from the captured tensor that it once was', () => {
    const base = { w: random(3) };
    const { f, runsIn, warm } = counted((given: { w: Tensor }) => given.w.sub(base.w));
    warm(base);
    const w = random(3);
    assert.equal(
      runsIn(() => assertClose(f({ w }), w.sub(base.w))),
      0,
    );
  });

  it('takes and gives trees, and makes each result anew', () => {
    const body = ({ items, by }: { items: Tensor[]; by: { name: string } }) => {
      const sum = items[0].add(items[1]);
      return {
        [by.name]: [sum, { again: sum }],
        first: items[0],
        weight,
        made: tensor([1, 2]),
        size: sum.size(0),
        no: null,
      };
    };
    const { f, runsIn, warm } = counted(body);
    for (const result of warm({ items: [random(2), random(2)], by: { name: 'a' } })) result.made.dispose();
    const given = { items: [random(2), random(2)], by: { name: 'a' } };
    for (const [name, runs] of [
      ['a', 0],
      ['a', 0],
      ['b', 1],
    ] as const) {
      given.by.name = name;
      const check = (result = f(given)) => {
        assert.equal(JSON.stringify(result), JSON.stringify(body(given)));
        const [sum, { again }] = result[name] as [Tensor, { again: Tensor }];
        assert.ok(sum === again && result.first === given.items[0] && result.weight === weight);
        result.made.dispose();
      };
      assert.equal(runsIn(check), runs);
    }
  });

  it('keeps its constants and sees its weights go, when their memory is transferred', () => {
    const captured = tf.ones([1 << 15]).add(1);
    const { f, warm } = counted(() => [tensor(new Float32Array(1 << 15).fill(3)), captured.sum()]);
    for (const [made] of warm()) made.dataSync({ transfer: true });
    assert.deepEqual(
      f().map((result) => result.sum().item()),
      [3 << 15, 2 << 15],
    );
    captured.dataSync({ transfer: true });
    assert.throws(f, /used after dispose/);
  });

  it('keys on every other argument, since JavaScript may compute on it', () => {
    const body = (x: Tensor, n: unknown) =>
      typeof n === 'number' ? tf.div(1, x.mul(n > 2 ? n * n : n)) : x.add(String(n).length);
    const { f, runsIn } = counted(body);
    const values = [1, 2, 3, 0, -0, NaN, '3', 3n, true, null, undefined, [1], [1, 2], { a: 1 }, Math.sin];
    const all = () => values.forEach((n) => assert.deepEqual(f(tf.ones([1]), n).item(), body(tf.ones([1]), n).item()));
    assert.deepEqual(
      [1, 2, 3].map(() => runsIn(all)),
      [values.length, values.length, 0],
    );
  });

  it('sees the named fields of an array, and the hidden ones of an object', () => {
    const input = random(3);
    const { f } = counted((given: { 0: tf.Tensor; scale: number }) => given[0].mul(given.scale));
    const g = counted((given: tf.Tensor) => Object.assign([given.neg()], { name: 'negated' })).f;
    for (const scale of [2, 2, 2, 3]) {
      assertClose(f(Object.assign([input] as [tf.Tensor], { scale })), input.mul(scale));
      assertClose(f(Object.defineProperty({ 0: input, scale }, 'scale', { enumerable: false })), input.mul(scale));
      assert.equal(g(input).name, 'negated');
    }
  });

  it('runs the function for arguments and results that it cannot see into', () => {
    class Box {
      constructor(public x: Tensor) {}
    }
    const [box, scale, cycle] = [new Box(random(2)), Float32Array.of(1), [] as unknown[]];
    cycle.push(cycle);
    const [fromBox, scaled, cyclic, toBox] = [
      counted(({ x }: Box) => x.neg()),
      counted((x: Tensor, by: Float32Array) => x.mul(by[0])),
      counted((x: Tensor, list: unknown[]) => x.mul(-list.length)),
      counted((x: Tensor) => new Box(x.neg())),
    ];
    for (let call = 0; call < 4; call++) {
      [box.x, scale[0]] = [random(2), call];
      const negated = box.x.neg();
      assertAllClose([fromBox.f(box), cyclic.f(box.x, cycle), toBox.f(box.x).x], [negated, negated, negated]);
      assertClose(scaled.f(box.x, scale), box.x.mul(call));
    }
  });

  const dependent: Record<string, (x: Tensor) => Tensor> = {
    'reads an argument': (x) => x.add(x.dataSync('float32')[0]),
    'reads a result': (x) => x.add(x.sum().item()),
    'has a shape that depends on data': (x) => x.nonzero().add(1),
    'has a custom op': tf.customOp<[BigInt64Array]>({ name: 'reversed', meta: (x) => x, run: (x) => x.toReversed() }),
    'calls a disabled function': tf.disable((x: Tensor) => x.add(1)),
  };
  for (const [name, body] of Object.entries(dependent)) {
    it(`runs a function that ${name}`, () => {
      const { f, runsIn, warm } = counted(body);
      warm(ints(1, 2));
      assert.equal(
        runsIn(() => assertClose(f(ints(0, 1)), body(ints(0, 1)))),
        1,
      );
    });
  }

  it('refuses a break under fullgraph, with its line', () => {
    const f = tf.compile((x: Tensor) => x.add(x.sum().item()), { pure: true, fullgraph: true });
    assert.throws(() => f(random(2)), /graph break at .*pure.test.ts:\d+/);
  });

  it('runs async functions and generators', async () => {
    let calls = 0;
    const options = { pure: true, backend: 'eager' } as const;
    const later = tf.compile(async (x: Tensor) => x.add(await Promise.resolve(calls)), options);
    const steps = tf.compile(function* (x: Tensor) {
      yield x.add(calls);
    }, options);
    for (; calls < 4; calls++)
      assert.deepEqual([(await later(ints(0))).item(), [...steps(ints(0))][0].item()], [calls, calls]);
  });

  it('replays a trace that is cut into several graphs', () => {
    const body = (x: Tensor) => {
      const early = x.add(1);
      let y = early;
      for (let step = 0; step < 4200; step++) y = y.add(1);
      return y.add(early);
    };
    const { f, runsIn, warm } = counted(body);
    warm(ints(0));
    assert.equal(
      runsIn(() => assert.equal(f(ints(5)).item(), 4212)),
      0,
    );
  });

  it('draws the numbers that the function would', () => {
    const own = new tf.Generator();
    const body = (x: Tensor, given: tf.Generator) => [
      x.add(tf.randn([4])),
      tf.rand([4], { generator: own }),
      tf.multinomial(x.abs(), 2, { generator: given }),
      tf.rand([4], { generator: new tf.Generator(3) }),
      tf.rand([4]),
    ];
    const { f, runsIn } = counted(body);
    const [x, given] = [random(4), new tf.Generator()];
    const draw = (call: typeof body) => {
      tf.manualSeed(1);
      own.manualSeed(2);
      given.manualSeed(3);
      return JSON.stringify([1, 2, 3, 4, 5].map(() => [call(x, given), tf.rand([1])]));
    };
    assert.equal(
      runsIn(() => assert.equal(draw(f), draw(body))),
      2,
    );
    const unseeded = counted(() => tf.rand([4], { generator: new tf.Generator() }));
    unseeded.warm();
    assert.notDeepEqual(unseeded.f().toArray(), unseeded.f().toArray());
  });

  it('throws at the op for a bad index among the arguments, where the function may catch it', () => {
    const { f, runsIn, warm } = counted((ids: Tensor) => {
      try {
        return tf.embedding(ids, weight).sum();
      } catch {
        return tensor(-1);
      }
    });
    warm(ints(1));
    assert.equal(
      runsIn(() => assertClose(f(ints(2)), weight.select(0, 2).sum())),
      0,
    );
    assert.deepEqual(
      warm(ints(3)).map((result) => result.item()),
      [-1, -1, -1],
    );
    assertClose(f(ints(0)), weight.select(0, 0).sum());
  });

  it('keeps an error in the data to the results that depend on it, and names its line', async () => {
    const { f, runsIn, warm } = counted((ids: Tensor) => [tf.embedding(ids.add(1), weight), ids.neg()]);
    warm(ints(1));
    const [bad, sound] = f(ints(2));
    await assert.rejects(bad.data(), /embedding: index 3 .*, at .*pure.test.ts:\d+$/);
    assert.equal(sound.item(), -2);
    assert.equal(
      runsIn(() => assertClose(f(ints(0))[0], weight.slice(0, 1, 2))),
      0,
    );
  });
});

describe('a pure function with state', () => {
  const one = () => tf.ones([1]);
  const fiveCalls = (f: () => Tensor) => [1, 2, 3, 4, 5].map(() => f().item());

  it('is run if it replaces a variable, whether or not it returns it', () => {
    let [total, calls, count] = [tf.zeros([1]), tf.zeros([1]), 0];
    let lazy: Tensor | undefined;
    const bodies = [
      (x: Tensor) => (total = total.add(x)),
      (x: Tensor) => ((calls = calls.add(1)), calls.mul(x)),
      (x: Tensor) => (lazy = lazy?.add(x) ?? x.mul(1)),
      (x: Tensor) => x.mul(++count),
    ];
    for (const { f } of bodies.map((body) => counted(body)))
      assert.deepEqual(
        fiveCalls(() => f(one())),
        [1, 2, 3, 4, 5],
      );
    const { f } = counted((x: Tensor) => x.mul(tensor([++count])));
    assert.deepEqual(
      fiveCalls(() => f(one())),
      [6, 7, 8, 9, 10],
    );
  });

  it('sees what its calls with other arguments have replaced', () => {
    let state = tf.zeros([1]);
    const { f, warm } = counted((x: Tensor, keeps: boolean) => {
      const next = state.add(x);
      if (keeps) state = next;
      return next;
    });
    for (let round = 1; round < 4; round++) {
      assert.deepEqual(
        warm(one(), false).map((result) => result.item()),
        [round, round, round],
      );
      f(one(), true);
    }
  });

  it('is run if it changes its arguments', () => {
    const { f } = counted((state: { total: Tensor; kept: Tensor; seen: number[] }, x: Tensor) => {
      state.seen.push(0);
      return (state.total = state.total.add(x));
    });
    const state = { total: tf.zeros([1]), kept: random(1), seen: [] };
    const { kept } = state;
    assert.deepEqual(
      fiveCalls(() => ((state.seen.length = 0), f(state, one()))),
      [1, 2, 3, 4, 5],
    );
    assert.deepEqual([state.total.item(), state.kept === kept, state.seen], [5, true, [0]]);
  });

  it('is run if it uses a KVCache', () => {
    const cache = new nn.KVCache({ layers: 1, heads: 1, features: 1 });
    const add = (x: Tensor, to: nn.KVCache) => to.update(0, x, x)[0].sum();
    const [passing, capturing, reading] = [
      counted(add),
      counted((x: Tensor) => add(x, cache)),
      counted(() => tensor(cache.length)),
    ];
    const x = tf.ones([1, 1, 1, 1]);
    reading.warm();
    assert.deepEqual(
      fiveCalls(() => passing.f(x, cache)),
      [1, 2, 3, 4, 5],
    );
    assert.deepEqual(
      fiveCalls(() => capturing.f(x)),
      [6, 7, 8, 9, 10],
    );
    assert.equal(reading.f().item(), 10);
  });

  it('is run once a tensor is seen to escape, and refuses one that may be stale', () => {
    let last = one();
    const body = (x: Tensor) => ((last = x.mul(2)), x.neg());
    const watched = counted(body);
    for (let call = 0; call < 5; call++)
      assert.deepEqual([watched.f(tensor(call + 1)).item(), last.item()], [-call - 1, 2 * call + 2]);
    const { f, warm } = counted(body);
    warm(tensor(1));
    assert.throws(() => last.item(), /has left the pure function at .*pure.test.ts:\d+ other than in its result/);
    f(tensor(4));
    assert.equal(last.item(), 8);
  });
});

describe('a pure function of a module', () => {
  class Scaled extends nn.Module {
    scale = random(2);
    linear = new nn.Linear(3, 2, { bias: false });

    forward(x: Tensor) {
      return this.linear.forward(x.to(this.scale.dtype)).mul(this.scale);
    }
  }
  const x = random(2, 3);

  it('sees new weights, and is warm again after two calls', () => {
    const module = new Scaled();
    const { f, runsIn, warm } = counted((input: Tensor) => module.forward(input));
    const changes = [
      () => module.loadStateDict({ scale: random(2) }, { strict: false }),
      () => (module.linear.weight = random(2, 3)),
      () => (module.linear.bias = random(2)),
      () => module.to('float64'),
    ];
    warm(x);
    for (const change of changes) {
      change();
      assert.deepEqual(
        [1, 2, 3].map(() => runsIn(() => assertClose(f(x), module.forward(x)))),
        [1, 1, 0],
      );
    }
    module.scale.dispose();
    assert.throws(() => f(x), /used after dispose/);
  });

  it('sees any field of a module that is an argument, or `this`', () => {
    const [a, b] = [new Scaled(), new Scaled()];
    const { f, runsIn } = counted((module: Scaled) => module.forward(x));
    const method = tf.compile(
      Object.getOwnPropertyDescriptor(Scaled.prototype, 'forward')?.value as Scaled['forward'],
      { pure: true, backend: 'eager' },
    );
    const agree = () =>
      [a, b].forEach((module) =>
        assertAllClose([f(module), method.call(module, x)], [module.forward(x), module.forward(x)]),
      );
    assert.deepEqual(
      [1, 2, 3].map(() => runsIn(agree)),
      [2, 2, 0],
    );
    [a.scale, b.linear] = [random(2), a.linear];
    agree();
  });

  it('sees a setting change in a module that is an argument, or in `this`', () => {
    class Tuned extends tf.nn.Module {
      scale = 2;
      shift: tf.Tensor | null = null;
      steps = [random(3)];
      options = { power: NaN };

      forward(input: tf.Tensor): tf.Tensor {
        const scaled = this.steps.reduce((sum, step) => sum.add(step), input).mul(this.scale);
        return scaled.add(this.shift ?? 0).pow(this.options.power || 1);
      }
    }
    const module = new Tuned();
    const { f, runsIn } = counted((given: Tuned) => given.forward(x));
    const method = tf.compile(Object.getOwnPropertyDescriptor(Tuned.prototype, 'forward')?.value as Tuned['forward'], {
      pure: true,
      backend: 'eager',
    });
    const plain = {};
    const changes = [
      () => {},
      () => (module.scale = 3),
      () => (module.shift = random(3)),
      () => (module.steps[0] = random(3)),
      () => module.steps.push(random(3)),
      () => (module.options.power = 2),
    ];
    for (const change of changes) {
      change();
      Object.assign(plain, module);
      const agree = () => {
        for (const result of [f(module), method.call(plain, x)]) assertClose(result, module.forward(x));
      };
      assert.deepEqual(
        [1, 2, 3].map(() => runsIn(agree)),
        [1, 1, 0],
      );
    }
  });

  it('replays an arrow function that is kept beside a counter', () => {
    let runs = 0;
    class Service {
      requests = 0;
      weight = random(3);
      f = tf.compile((input: tf.Tensor) => (runs++, input.mul(this.weight)), { pure: true, backend: 'eager' });
    }
    const service = new Service();
    for (; service.requests < 5; service.requests++) service.f(x);
    assert.equal(runs, 2);
  });

  it('holds no weight that was dropped, and no more for ever new arguments', async () => {
    const { held, grown } = await resultOfChild<{ held: boolean[]; grown: number }>(
      `const options = { pure: true, backend: 'eager' }, x = tf.ones([1, 3]);
      const collect = async () => { await new Promise(setImmediate); gc(); return process.memoryUsage().heapUsed >> 20; };
      const [reloaded, disposed] = [new tf.nn.Linear(3, 2), new tf.nn.Linear(3, 2)];
      const held = [];
      const isHeld = async (warm, drop) => {
        const storage = (() => new WeakRef([warm(), warm(), warm()][2].weight.view.storage))();
        drop();
        await collect();
        held.push(storage.deref() !== undefined);
      };
      const f = tf.compile((at) => [reloaded, disposed][at].forward(x), options), g = tf.compile((module) => module.forward(x), options);
      await isHeld(() => (f(0), reloaded), () => reloaded.loadStateDict(new tf.nn.Linear(3, 2).stateDict()));
      await isHeld(() => (f(1), disposed), () => disposed.weight.dispose());
      let passed = new tf.nn.Linear(3, 2);
      await isHeld(() => (g(passed), passed), () => (passed = undefined));

      const h = tf.compile((text) => x.add(text.length), options);
      const before = await collect();
      for (let call = 0; call < 4000; call++) h(Buffer.alloc(20000, call + ' ').toString());
      console.log(JSON.stringify({ held, grown: (await collect()) - before, calls: [f, g, h].length }));`,
      { NODE_OPTIONS: '--expose-gc' },
    );
    assert.deepEqual(held, [false, false, false]);
    assert.ok(grown < 30, `it grew by ${grown} MB, where all keys would be 80`);
  });
});
