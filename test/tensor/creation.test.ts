import assert from 'node:assert/strict';
import fc from 'fast-check';
import { arange, full, ones, tensor, zeros } from '../../lib/index.js';
import type { DType, TensorSource } from '../../lib/index.js';
import { dtypes } from '../../lib/support/dtype.js';

describe('creating tensors', () => {
  it('takes the shape from the nesting', () => {
    const cases: [TensorSource, number[]][] = [
      [3, []],
      [[], [0]],
      [
        [[], []],
        [2, 0],
      ],
      [
        [[[1, 2, 3]], [[4, 5, 6]]],
        [2, 1, 3],
      ],
      [
        [new Int8Array(3), new Int8Array(3)],
        [2, 3],
      ],
    ];
    for (const [data, shape] of cases) assert.deepEqual(tensor(data).shape, shape);
  });

  it('takes the dtype from the data', () => {
    const cases: [TensorSource, DType][] = [
      [1, 'float32'],
      [[], 'float32'],
      [true, 'bool'],
      [[1n, true], 'int64'],
      [[1n, 0.5, true], 'float32'],
      [new Float32Array(1), 'float32'],
      [new Float64Array(1), 'float64'],
      [new BigInt64Array(1), 'int64'],
      [new Int32Array(0), 'int32'],
      [new Int8Array(1), 'int8'],
      [Buffer.alloc(1), 'uint8'],
      [new Uint8ClampedArray(1), 'uint8'],
      [[new Int32Array(1), new Float64Array(1)], 'float64'],
    ];
    for (const [data, dtype] of cases) assert.equal(tensor(data).dtype, dtype);
  });

  it('widens a typed array that has no dtype, and keeps its values', () => {
    for (const [data, expected] of [
      [Int16Array.of(-32768), Int32Array.of(-32768)],
      [Uint16Array.of(65535), Int32Array.of(65535)],
      [Uint32Array.of(2 ** 32 - 1), BigInt64Array.of(2n ** 32n - 1n)],
      [BigUint64Array.of(2n ** 63n - 1n), BigInt64Array.of(2n ** 63n - 1n)],
    ]) {
      assert.deepEqual(tensor(data).dataSync(), expected);
    }
  });

  it('converts to the dtype that is asked for', () => {
    assert.deepEqual(tensor([1.9, -1.9, true], { dtype: 'int8' }).toArray(), [1, -1, 1]);
    assert.deepEqual(tensor([0, -0, 1e-300, NaN, 2n], { dtype: 'bool' }).toArray(), [0, 0, 1, 1, 1]);
    assert.deepEqual(tensor(Uint8Array.of(0, 7), { dtype: 'bool' }).dataSync(), Uint8Array.of(0, 1));
    assert.deepEqual(tensor([0.1, 1e5], { dtype: 'float16' }).toArray(), [0.0999755859375, Infinity]);
    assert.equal(tensor(0.1, { dtype: 'float64' }).item(), 0.1);
  });

  it('gives flat data a shape', () => {
    assert.deepEqual(tensor(Int32Array.of(1, 2), { shape: [2, 1] }).toArray(), [[1], [2]]);
    assert.deepEqual(tensor([7], { shape: [] }).toArray(), 7);
  });

  it('copies the data and the shape', () => {
    for (const length of [2, 10_000]) {
      const [data, shape] = [new Float32Array(length).fill(1), [length]];
      const made = [tensor(data, { shape }), ones(shape), ones([1]).expand(shape), ones([1, length]).reshape(shape)];
      data.fill(9);
      shape[0] = 5;
      for (const each of made) assert.deepEqual([each.shape, each.sum().item()], [[length], length]);
    }
  });

  it('reads only its own part of a larger or shared buffer', () => {
    const shared = new Int32Array(new SharedArrayBuffer(16));
    shared.set([1, 2, 3, 4]);
    assert.deepEqual(tensor(shared.subarray(1, 3)).toArray(), [2, 3]);
  });

  it('gives back what it was given', () => {
    const arrays = fc.oneof(
      fc.float32Array(),
      fc.float64Array(),
      fc.bigInt64Array(),
      fc.int32Array(),
      fc.int8Array(),
      fc.uint8Array(),
    );
    const roundTrip = fc.property(arrays, (data) => assert.deepEqual([...tensor(data).dataSync()], [...data]));
    fc.assert(roundTrip, { seed: 1, numRuns: 200 });
  });

  it('describes itself', () => {
    for (const dtype of dtypes) {
      const made = zeros([2, 3], { dtype, device: 'cpu' });
      assert.deepEqual([made.dtype, made.device, made.size(0), made.size(-1)], [dtype, 'cpu', 2, 3]);
      assert.ok(Object.isFrozen(made.shape));
    }
  });

  it('fills with a bigint exactly', () => {
    assert.deepEqual(full([1], -(2n ** 63n)).dataSync(), BigInt64Array.of(-(2n ** 63n)));
    assert.deepEqual(full([1], 2n ** 63n - 1n).dataSync(), BigInt64Array.of(2n ** 63n - 1n));
  });

  it('takes the options of arange after any number of bounds', () => {
    const options = { dtype: 'int32' } as const;
    for (const made of [arange(2, options), arange(0, 2, options), arange(0, 2, undefined, options)]) {
      assert.deepEqual(made.dataSync(), Int32Array.of(0, 1));
    }
  });

  it('counts in floats where the bounds are past the safe integers', () => {
    assert.deepEqual(arange(1e20, 3e20, 1e20).dataSync(), Float32Array.of(1e20, 2e20));
  });
});

describe('a large typed array', () => {
  it('is copied before tensor() returns, whether or not the queue is idle', () => {
    const square = ones([600, 600]);
    for (const busy of [false, true]) {
      const source = Int8Array.from({ length: (3 << 20) + 3 }, (_, at) => at % 251).subarray(1);
      const expected = source.slice();
      if (busy) square.matmul(square);
      const copy = tensor(source);
      source.fill(0);
      assert.deepEqual(copy.dataSync(), expected);
    }
  });
});
