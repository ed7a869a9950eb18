import assert from 'node:assert/strict';
import { arange, matmul, ones, tensor } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { range } from '../../lib/support/collections.js';

/** Too much work to be done on the spot. Every element is 512. */
function pendingProduct(): Tensor {
  return matmul(ones([256, 512]), ones([512, 256]));
}

describe('reading tensors', () => {
  it('gives each dtype its typed array', async () => {
    for (const [dtype, expected] of [
      ['float32', Float32Array.of(0, 1)],
      ['float64', Float64Array.of(0, 1)],
      ['float16', Float32Array.of(0, 1)],
      ['bfloat16', Float32Array.of(0, 1)],
      ['int64', BigInt64Array.of(0n, 1n)],
      ['int32', Int32Array.of(0, 1)],
      ['int8', Int8Array.of(0, 1)],
      ['uint8', Uint8Array.of(0, 1)],
      ['bool', Uint8Array.of(0, 1)],
    ] as const) {
      const made = tensor([0, 1], { dtype });
      assert.deepEqual([made.dataSync(), await made.data(), made.toArray()], [expected, expected, [0, 1]]);
      assert.deepEqual([tensor([0, 1]).dataSync(dtype), await tensor([0, 1]).data(dtype)], [expected, expected]);
    }
  });

  it("hands out arrays that are the caller's own", async () => {
    for (const length of [3, 10_000]) {
      const made = ones([length]);
      for (const data of [made.dataSync('float32'), await made.data('float32')]) {
        assert.equal(data.buffer.byteLength, 4 * length);
        data.fill(9);
      }
      assert.equal(made.sum().item(), length);
    }
  });

  it('reads views in their own order', () => {
    const matrix = arange(6).reshape([2, 3]);
    assert.deepEqual(matrix.transpose(0, 1).dataSync('int32'), Int32Array.of(0, 3, 1, 4, 2, 5));
    assert.deepEqual(matrix.select(0, 1).toArray(), [3, 4, 5]);
    assert.deepEqual(matrix.slice(1, 3).toArray(), [[], []]);
    assert.equal(matrix.slice(0, 1).slice(1, 2).item(), 5);
  });

  it('gives an int64 as a number only when that is exact', () => {
    assert.equal(tensor(2n ** 60n).item(), 2 ** 60);
    for (const value of [2n ** 53n + 1n, 2n ** 63n - 1n]) {
      assert.throws(() => tensor(value).item(), { name: 'RangeError', message: new RegExp(`${value}`) });
      assert.throws(() => tensor([value]).toArray(), RangeError);
    }
  });

  it('refuses to act as a number', () => {
    const one = tensor(1) as unknown as number;
    for (const use of [() => one > 0, () => +one, () => one + 1]) {
      assert.throws(use, { name: 'TypeError', message: /item\(\)/ });
    }
  });

  it('turns into JSON as its values', () => {
    assert.equal(JSON.stringify({ ids: arange(2).unsqueeze(0) }), '{"ids":[[0,1]]}');
  });
});

describe('pending results', () => {
  it('can be used and read before they are computed', async () => {
    const result = pendingProduct().add(1).mean();
    assert.deepEqual(result.shape, []);
    assert.deepEqual(await result.data(), Float32Array.of(513));
  });

  it('can be awaited in any order, and more than once', async () => {
    const results = range(8).map((offset) => pendingProduct().add(offset).amax());
    const order = [7, 0, 3, 3, 1, 7, 5];
    const values = await Promise.all(order.map(async (at) => (await results[at].data('float32'))[0] - 512));
    assert.deepEqual(values, order);
  });

  it('reach a waiting promise when a blocking read gets there first', async () => {
    const result = pendingProduct().amax();
    const waiting = result.data();
    assert.equal(result.item(), 512);
    assert.deepEqual(await waiting, Float32Array.of(512));
  });

  it('stay right in a loop that outruns the queue', () => {
    let total = pendingProduct().amax();
    for (let step = 0; step < 10_000; step++) total = total.add(1);
    assert.equal(total.item(), 10_512);
  });
});

describe('dispose', () => {
  it('makes later use an error that says so, and may be repeated', async () => {
    const disposed = ones([2, 3]);
    disposed.dispose();
    disposed[Symbol.dispose]();
    const error = { name: 'TypeError', message: /float32\[2, 3\].*dispose/ };
    assert.throws(() => disposed.toArray(), error);
    assert.throws(() => ones([3]).add(disposed), error);
    await assert.rejects(disposed.data(), error);
    assert.deepEqual(disposed.shape, [2, 3]);
  });

  it('spares views and results of the tensor', () => {
    const source = arange(4);
    const derived = [source.reshape([4]), source.slice(0), source.floor(), source.squeeze(), source.add(0)];
    source.dispose();
    for (const each of derived) assert.deepEqual(each.toArray(), [0, 1, 2, 3]);
  });

  it('spares the source of a result that needed no work', () => {
    const source = ones([2]);
    for (const same of [source.to('float32'), source.to('cpu'), source.float(), source.reshape([2]), source.pow(1)]) {
      same.dispose();
    }
    assert.deepEqual(source.toArray(), [1, 1]);
  });

  it('is safe while a run or a read still needs the tensor', async () => {
    const input = pendingProduct();
    const result = input.amin();
    const reading = result.data();
    input.dispose();
    result.dispose();
    assert.deepEqual(await reading, Float32Array.of(512));
  });
});

describe('questions about a tensor', () => {
  it('have plain answers', () => {
    const x = tensor([[1, NaN, 3]]);
    assert.deepEqual([x.ndim, x.numel(), x.sum().numel(), x.sum().ndim], [2, 3, 1, 0]);
    const equalNan = { equalNan: true };
    assert.deepEqual(
      [x.allclose(x), x.allclose(x.add(1e-6), equalNan), x.allclose(x.add(1e-3), equalNan)],
      [false, true, false],
    );
  });
});
