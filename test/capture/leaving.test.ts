import assert from 'node:assert/strict';
import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';

const { tensor } = tf;
const traced = <F extends (...args: never[]) => unknown>(fn: F, options?: tf.CompileOptions) =>
  tf.compile(fn, { backend: 'eager', ...options });
const opsOf = ({ graphs }: tf.Explanation) => graphs.map(({ ops }) => ops);
const isRecorded = (x: Tensor) => x.view === undefined;

describe('graphBreak', () => {
  const fn = (x: Tensor) => {
    const doubled = x.mul(2);
    tf.graphBreak();
    return doubled.add(1);
  };

  it('ends the graph, and does nothing outside a compiled function', async () => {
    const report = await tf.explain(fn, tensor([1]));
    assert.deepEqual(opsOf(report), [['mul'], ['add']]);
    assert.match(String(report), /leaving\.test\.ts:\d+.*graphBreak\(\) was called/s);
    assert.deepEqual([fn(tensor([1])).item(), traced(fn)(tensor([1])).item()], [3, 3]);
  });

  it('throws under fullgraph, whatever the handler makes of it', () => {
    const rethrowing = (x: Tensor) => {
      try {
        return fn(x);
      } catch {
        throw new Error('something else');
      }
    };
    assert.throws(() => traced(rethrowing, { fullgraph: true })(tensor([1])), tf.GraphBreakError);
  });
});

describe('disable', () => {
  it('runs a function eagerly between two graphs, with its this, name and errors', async () => {
    const problem = new Error('negative');
    const scaler = {
      by: 3,
      scale: tf.disable(function scale(this: { by: number }, x: Tensor) {
        if (this.by < 0) throw problem;
        assert.equal(isRecorded(x.neg()), false);
        return x.mul(this.by);
      }),
    };
    const fn = (x: Tensor) => scaler.scale(x.add(1)).neg();
    assert.deepEqual([fn(tensor([1])).item(), traced(fn)(tensor([1])).item(), scaler.scale.name], [-6, -6, 'scale']);
    assert.deepEqual(opsOf(await tf.explain(fn, tensor([1]))), [['add'], ['neg']]);
    assert.throws(() => traced(fn, { fullgraph: true })(tensor([1])), /GraphBreakError.*disable\(\)/);
    scaler.by = -1;
    assert.throws(
      () => traced(fn)(tensor([1])),
      (error) => error === problem,
    );
  });

  it('lasts across await, whether or not the function is async, and tracing then resumes', async () => {
    const seen: boolean[] = [];
    const look = (x: Tensor) => (seen.push(isRecorded(x.neg())), x);
    const withAwait = tf.disable(async (x: Tensor) => look(await Promise.resolve(x)));
    const withThen = tf.disable((x: Tensor) => Promise.resolve(x).then(look));
    await traced(async (x: Tensor) => look(await withThen(await withAwait(look(x)))))(tensor([1]));
    assert.deepEqual(seen, [true, false, false, true]);
  });

  it("covers a generator's body", () => {
    const steps = tf.disable(function* (x: Tensor) {
      yield isRecorded(x.neg());
      yield isRecorded(x.neg());
    });
    assert.deepEqual(traced((x: Tensor) => [...steps(x)])(tensor([1])), [false, false]);
  });

  it('leaves a compiled function inside it to compile on its own', () => {
    const inner = traced((x: Tensor) => x.neg());
    assert.equal(traced(tf.disable(inner))(tensor([1])).item(), -1);
    assert.equal(inner.stats().eagerRuns, 1);
  });

  it('refuses what is no function', () =>
    assert.throws(() => tf.disable(null as never), /expected a function, not null/));
});

describe('customOp', () => {
  const rowsTimes = tf.customOp({
    name: 'rowsTimes',
    meta: (matrix, factors) => ({ shape: matrix.shape, dtype: factors.dtype }),
    run(matrix: Float32Array, factors: Int32Array) {
      const columns = this.inputs[0].shape[1];
      const result = Int32Array.from(matrix, (value, at) => value * factors[Math.floor(at / columns)]);
      matrix.fill(0);
      return result;
    },
  });
  const factors = tensor([1, 10], { dtype: 'int32' });

  it('works on copies, eagerly and compiled', () => {
    const x = tf.arange(4).float().reshape([2, 2]);
    const fn = (input: Tensor) => rowsTimes(input.transpose(0, 1), factors).add(rowsTimes(input, factors));
    for (const form of [fn, traced(fn)]) assert.deepEqual(form(x).dataSync(), Int32Array.of(0, 3, 30, 60));

    const kept = Float32Array.of(1);
    const result = tf.customOp({ name: 'kept', meta: () => ({ shape: [], dtype: 'float32' }), run: () => kept })();
    kept[0] = 2;
    assert.equal(result.item(), 1);
  });

  it('takes scalars, and gives several results', () => {
    const largest = tf.customOp({
      name: 'largest',
      meta: (x: tf.TensorMeta, count: number) => [
        { shape: [count], dtype: x.dtype },
        { shape: [count], dtype: 'int32' },
      ],
      run(x: Float32Array, count: number, order: string) {
        const sign = order === 'down' ? -1 : 1;
        const positions = Int32Array.from(x.keys())
          .sort((a, b) => sign * (x[a] - x[b]))
          .slice(0, count);
        assert.deepEqual([this.inputs.length, this.outputs[1].shape], [1, [count]]);
        return [Float32Array.from(positions, (at) => x[at]), positions];
      },
    });
    const fn = (x: Tensor, count: number) => largest(x.neg(), count, 'down').map((each) => each.add(1).toArray());
    for (const form of [fn, traced(fn)])
      assert.deepEqual(form(tensor([3, 1, 2]), 2), [
        [0, -1],
        [2, 3],
      ]);

    assert.throws(() => largest(tensor([1]), [1] as never, 'up'), /largest: expected a tensor, a number/);
    const short = tf.customOp({ name: 'short', meta: (x) => [x, x], run: (x) => [x] });
    assert.throws(() => short(tensor([1])), /short: run must return an array of 2 typed arrays.*not one of 1/);
  });

  it('is one break, which names it', async () => {
    const fn = (x: Tensor) => rowsTimes(x.neg(), factors.neg()).abs();
    const report = await tf.explain(fn, tf.ones([2, 2]));
    assert.deepEqual(opsOf(report), [['neg', 'neg'], ['abs']]);
    assert.deepEqual(
      report.breaks.map(({ reason }) => reason),
      ['the custom op rowsTimes runs in JavaScript'],
    );
    assert.throws(
      () => traced(fn, { fullgraph: true })(tf.ones([2, 2])),
      /leaving\.test\.ts:\d+: the custom op rowsTimes/,
    );
  });

  it('checks its output against meta', () => {
    const giving = (meta: unknown, elements: unknown) => () =>
      tf.customOp({ name: 'odd', meta: () => meta as never, run: () => elements as never })();
    const pair = { shape: [2], dtype: 'float32' };
    assert.throws(giving(pair, new Float32Array(3)), /RangeError: odd: run returned 3 elements, but meta gave \[2\]/);
    assert.throws(
      giving(pair, new Int32Array(2)),
      /odd: run must return Float32Array for float32\[2\], not Int32Array/,
    );
    assert.throws(giving(pair, [1, 2]), /not an array/);
    assert.throws(giving(pair, Promise.resolve()), /not an object/);
    assert.throws(giving(undefined, []), /odd: meta must return/);
    assert.throws(giving({ shape: [-1], dtype: 'float32' }, []), /negative size/);
    assert.throws(giving({ shape: [1], dtype: 'float' }, []), /the dtype must be one of/);
  });

  it('refuses a bad definition, and inputs that are no tensors', () => {
    assert.throws(() => tf.customOp({ name: '' } as never), /name must be a string/);
    assert.throws(() => tf.customOp({ name: 'a', meta: () => 0 } as never), /meta and run must be functions/);
    assert.throws(() => rowsTimes(factors, null as never), /rowsTimes: expected a tensor, .* not null/);
  });
});

describe('tracing resumes after a break', () => {
  const totals = ({ graphBreaks, eagerRuns }: tf.CompileStats) => [graphBreaks, eagerRuns];

  it('in a loop, in finally while an error passes, and in a nested compiled function', () => {
    const halve = traced((x: Tensor) => (x.neg().item() < -1 ? x.div(2) : undefined));
    let last = tensor(0);
    const f = traced((x: Tensor) => {
      try {
        for (let next = halve(x); next; next = halve(x)) x = next;
        throw new RangeError('done');
      } finally {
        last = x.mul(x.add(2).item());
      }
    });
    assert.throws(() => f(tensor(8)), /done/);
    assert.deepEqual([last.item(), totals(f.stats()), totals(halve.stats())], [3, [5, 5], [0, 0]]);
  });

  it('in a generator, whose every stretch is a graph', () => {
    const f = traced(function* (x: Tensor): Generator<Tensor, string, number> {
      try {
        for (;;) x = x.mul(yield x.add(x.neg().item()).add(x));
      } catch {
        yield x.neg();
      }
      return 'end';
    });
    const steps = f(tensor(2));
    const values = [steps.next(), steps.next(3), steps.throw(new Error('stop')), steps.next()].map(({ value }) =>
      typeof value === 'string' ? value : value.item(),
    );
    assert.deepEqual([values, f.stats().calls, totals(f.stats())], [[2, 6, -6, 'end'], 1, [2, 5]]);
  });

  it('in an async generator, and not in the loop that consumes it', async () => {
    const f = traced(async function* (x: Tensor) {
      for (let turn = 0; turn < 2; turn++) yield (x = x.add((await x.neg().data('float32'))[0] * -2));
    });
    const seen = [];
    for await (const x of f(tensor(1))) seen.push(x.item(), isRecorded(x.neg()));
    assert.deepEqual(
      [seen, totals(f.stats())],
      [
        [3, false, 9, false],
        [2, 4],
      ],
    );
  });

  it('in a bound async function, and in one that is compiled twice', async () => {
    const fn = async (x: Tensor) => isRecorded((await Promise.resolve(x)).neg());
    assert.deepEqual([await traced(fn.bind(null))(tensor(1)), await traced(traced(fn))(tensor(1))], [true, true]);
  });

  it('but not in the callbacks of a function that returns a promise without being async', async () => {
    let promise: Promise<Tensor> | undefined;
    const fn = (x: Tensor) => {
      const doubled = x.mul(2);
      return (promise = doubled
        .sum()
        .data('float32')
        .then(([total]) => doubled.div(total)));
    };
    const f = traced(fn);
    const result = f(tensor([1, 3]));
    assert.equal(result, promise);
    assert.deepEqual(
      [(await result).toArray(), totals(f.stats())],
      [
        [0.25, 0.75],
        [1, 1],
      ],
    );
    // The promise that is dropped must not be reported as an unhandled rejection.
    assert.throws(() => traced(fn, { fullgraph: true })(tensor([1])), tf.GraphBreakError);
    await new Promise(setImmediate);
  });
});
