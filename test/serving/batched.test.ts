import assert from 'node:assert/strict';
import { arange, batched, compile, ones, QueueFullError, tensor, zeros } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';

/** `rows` rows of two numbers that count up from `first`. */
const matrix = (rows: number, first = 0) =>
  arange(first, first + 2 * rows)
    .float()
    .reshape([rows, 2]);

/** `fn`, and the rows of each of its runs. */
function counting<Rest extends unknown[], Result>(fn: (x: Tensor, ...rest: Rest) => Result) {
  const runs: number[] = [];
  const counted = (x: Tensor, ...rest: Rest) => {
    runs.push(x.size(0));
    return fn(x, ...rest);
  };
  return [counted, runs] as const;
}

describe('batched', () => {
  it('joins concurrent calls of a compiled function, and gives each what it would get alone', async () => {
    const weight = matrix(3).transpose(0, 1);
    const model = ({ x, bias }: { x: Tensor; bias: Tensor }) => ({
      scores: x.matmul(weight).add(bias.unsqueeze(1)),
      rest: [x.sum(1), undefined],
    });
    const compiled = compile(model, { background: false });
    const serve = batched(compiled);
    const inputs = [1, 3, 0, 2].map((rows, at) => ({ x: matrix(rows, 10 * at), bias: arange(rows).float() }));
    const results = await Promise.all(inputs.map((input) => serve(input)));
    assert.equal(JSON.stringify(results), JSON.stringify(inputs.map(model)));
    assert.deepEqual([compiled.stats().calls, compiled.stats().compiledRuns], [1, 1]);
  });

  it('shares no tensor object between a lone call and the function, as it shares none in a batch', async () => {
    const kept = ones([1]);
    const constant = batched<[Tensor], Tensor>(() => kept);
    (await constant(zeros([1]))).dispose();
    assert.deepEqual((await constant(zeros([1]))).toArray(), [1]);
  });

  it('joins only calls whose other sizes, dtypes and values agree', async () => {
    const [scale, runs] = counting((x, { by }: { by: number | Tensor }) => x.mul(by));
    const serve = batched(scale);
    const shared = tensor(3);
    const calls: [Tensor, number | Tensor][] = [
      [matrix(1), 0],
      [matrix(1), -0],
      [ones([1, 3]), 0],
      [matrix(1).to('float64'), 0],
      [matrix(1), shared],
      [matrix(1), tensor(4)],
      [matrix(2), 0],
      [matrix(3), shared],
    ];
    const results = await Promise.all(calls.map(([x, by]) => serve(x, { by })));
    calls.forEach(([x, by], at) => assert.deepEqual(results[at].dataSync(), x.mul(by).dataSync()));
    assert.deepEqual(runs, [3, 1, 1, 1, 4, 1]);
  });

  it('runs a call of over maxBatch rows in parts, between those of others', async () => {
    const [negate, runs] = counting((x) => x.neg());
    const serve = batched(negate, { maxBatch: 4 });
    const [long, short] = await Promise.all([serve(matrix(10)), serve(matrix(1, 50))]);
    assert.deepEqual([long.toArray(), short.toArray()], [matrix(10).neg().toArray(), [[-50, -51]]]);
    assert.deepEqual(runs, [4, 1, 4, 2]);
  });

  const table = tensor([10, 20, 30]);
  const failures: Record<string, [(ids: Tensor) => Tensor, RegExp]> = {
    'a throw': [(ids) => table.indexSelect(0, tensor(ids.add(1).dataSync())), /index 8 is out of range/],
    'an error in the data': [compile((ids: Tensor) => table.indexSelect(0, ids.add(1))), /index 8 is out of range/],
  };
  for (const [kind, [lookUp, message]] of Object.entries(failures)) {
    it(`fails only the call that causes ${kind}`, async () => {
      const serve = batched(lookUp);
      const calls = [0, 1, 7, -1, 0].map((id) => serve(tensor([id], { dtype: 'int64' })));
      await assert.rejects(calls.splice(2, 1)[0], message);
      assert.equal(JSON.stringify(await Promise.all(calls)), '[[20],[30],[10],[20]]');
    });
  }

  it('gives each call storage of its own', async () => {
    const serve = batched((x: Tensor) => x);
    for (const rows of await Promise.all([serve(matrix(1)), serve(matrix(1))])) {
      assert.equal(rows.materialise('eagerUse').storage.byteLength, 8);
    }
  });

  it('takes the arguments as they were at the call', async () => {
    const serve = batched((x: Tensor, { by }: { by: number }) => x.mul(by));
    const [x, options] = [matrix(1), { by: 2 }];
    const call = serve(x, options);
    x.dispose();
    options.by = 3;
    assert.deepEqual((await call).toArray(), [[0, 2]]);
  });

  it('takes an async function and its `this`, and calls from inside a compiled one', async () => {
    const model = {
      by: 2,
      serve: batched(async function (this: { by: number }, x: Tensor) {
        await x.data();
        return x.mul(this.by);
      }),
    };
    const outer = compile(async (x: Tensor) => (await model.serve(x.add(1))).neg());
    const results = await Promise.all([outer(matrix(1)), model.serve(matrix(1, 5))]);
    assert.equal(JSON.stringify(results), '[[[-2,-4]],[[10,12]]]');
  });

  it('takes { signal } after the arguments, and refuses past maxQueue', async () => {
    const serve = batched((...parts: Tensor[]) => parts[0].add(parts.length), { maxQueue: 2 });
    const [controller, reason] = [new AbortController(), new Error('no longer needed')];
    const [aborted, kept] = [serve(matrix(1), { signal: controller.signal }), serve(matrix(1), { signal: undefined })];
    await assert.rejects(serve(matrix(1)), QueueFullError);
    controller.abort(reason);
    await assert.rejects(aborted, reason);
    assert.deepEqual((await kept).toArray(), [[1, 2]]);
    assert.deepEqual(serve.stats(), { pendingCalls: 0, refusedCalls: 1 });
  });

  it('refuses results that are not rows', async () => {
    await assert.rejects(batched((x: Tensor) => x.sum())(matrix(3)), /a result of \[\] does not have .* 3 rows/);
    await assert.rejects(batched((x: Tensor) => x.sum(0))(matrix(3)), /a result of \[2\] does not have .* 3 rows/);
    await assert.rejects(batched((x: Tensor) => x.toArray())(matrix(3)), /must hold only tensors, not 0/);
    const square = batched((x: Tensor) => zeros([x.size(0), x.size(0)]), { maxBatch: 2 });
    await assert.rejects(square(matrix(3)), /ran in parts, and their results differ/);
  });

  it('refuses bad arguments by name', async () => {
    assert.throws(() => batched(3 as never), /batched: expected a function, not 3/);
    assert.throws(() => batched(() => 0, { maxBatch: 0 }), /maxBatch must be positive, not 0/);
    assert.throws(() => batched(() => 0, { maxQueue: 1.5 }), /maxQueue must be an integer/);
    assert.throws(() => batched(() => 0, { delay: 1 } as never), /has no option "delay"/);
    const serve = batched((...args: unknown[]) => args[0]);
    const cycle: unknown[] = [];
    cycle.push(cycle);
    await assert.rejects(serve(1, tensor(1)), /needs a tensor with a dimension/);
    await assert.rejects(serve(matrix(1), matrix(2)), /\[1, 2\] and \[2, 2\] differ in rows/);
    await assert.rejects(serve(matrix(1), cycle), /nested over 32 deep/);
    await assert.rejects(serve(matrix(1), { signal: 1 }), /signal must be an AbortSignal, not 1/);
    await assert.rejects(serve(zeros([1]).expand([2 ** 30])), /over the limit of 4096 times maxBatch/);
  });
});
