import assert from 'node:assert/strict';
import { arange, embedding, linear, matmul, ones, tensor } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';

const divisionByZero = {
  name: 'RangeError',
  message: /^integer division by zero: 1 \/ 0, at .*data-errors.test.ts:\d+$/,
};

function quotientWithZero(length: number): { dividend: Tensor; divisor: Tensor; quotient: Tensor } {
  const [dividend, divisor] = [ones([length], { dtype: 'int64' }), arange(length)];
  return { dividend, divisor, quotient: dividend.div(divisor, { roundingMode: 'floor' }) };
}

describe('errors in the data', () => {
  // The short one runs on the spot, and the long one is queued.
  for (const length of [3, 100_000]) {
    it(`throw on every read of a result of ${length} elements`, async () => {
      const { quotient } = quotientWithZero(length);
      await assert.rejects(quotient.data(), divisionByZero);
      assert.throws(() => quotient.dataSync(), divisionByZero);
      assert.throws(() => quotient.toString(), divisionByZero);
      await assert.rejects(quotient.data('float32'), divisionByZero);
    });

    it(`reach whatever is computed from a result of ${length} elements`, () => {
      const { quotient } = quotientWithZero(length);
      const derive = (): Tensor[] => [
        quotient.slice(0, 1),
        quotient.float().exp().sum().add(1),
        embedding(quotient, ones([2, 1])),
      ];
      for (const early of derive()) assert.throws(() => early.dataSync(), divisionByZero);
      for (const late of derive()) assert.throws(() => late.dataSync(), divisionByZero);
    });

    it(`spare the inputs and later work, with ${length} elements`, () => {
      const { dividend, divisor, quotient } = quotientWithZero(length);
      const later = dividend.sum();
      assert.throws(() => quotient.dataSync(), divisionByZero);
      assert.deepEqual([later.item(), divisor.amax().item()], [length, length - 1]);
    });
  }

  it('survive packing and unpacking a weight', () => {
    const weight = quotientWithZero(40_000).quotient.float().reshape([200, 200]);
    for (let use = 0; use < 3; use++) assert.throws(() => linear(ones([200]), weight).dataSync(), divisionByZero);
    assert.throws(() => weight.dataSync(), divisionByZero);
  });

  it('throw at the op for an index on the host, in any layout', () => {
    for (const dtype of ['int64', 'int32'] as const) {
      const ids = tensor([0, 1, 9, 2, -1, 0], { dtype, shape: [2, 3] });
      const table = ones([3, 2]);
      for (const [index, bad] of [
        [ids, 9],
        [ids.transpose(0, 1), -1],
        [ids.select(1, 2), 9],
        [ids.slice(0, 1).expand([4, 3]), -1],
      ] as const) {
        const message = `embedding: index ${bad} is out of range for a dimension of size 3`;
        assert.throws(() => embedding(index, table), { name: 'RangeError', message });
      }
      assert.equal(embedding(ids.select(1, 0), table).sum().item(), 4);
    }
  });

  it('throw for a computed index, at the latest when the result is read', () => {
    const computed = (): Tensor =>
      matmul(ones([256, 512]), ones([512, 256]))
        .amax()
        .to('int64')
        .unsqueeze(0);
    const table = ones([3, 2]);
    for (const [op, select] of [
      ['embedding', () => embedding(computed(), table)],
      ['indexSelect', () => table.indexSelect(0, computed())],
      ['gather', () => table.gather(0, computed().unsqueeze(0))],
    ] as const) {
      const message = new RegExp(`^${op}: index 512 is out of range for a dimension of size 3`);
      assert.throws(() => select().sum().item(), { name: 'RangeError', message });
    }
    assert.equal(table.sum().item(), 6);
  });

  it('do not include the lowest integer over -1, which wraps', () => {
    for (const lowest of [BigInt64Array.of(-(2n ** 63n)), Int32Array.of(-(2 ** 31))]) {
      for (const roundingMode of ['floor', 'trunc'] as const) {
        assert.deepEqual(tensor(lowest).div(-1, { roundingMode }).dataSync(), lowest);
      }
    }
  });

  it('do not include a float that no integer holds', () => {
    const floats = tensor([NaN, Infinity, -1e30]);
    assert.deepEqual(floats.to('int32').dataSync(), new Int32Array(3).fill(-(2 ** 31)));
    assert.deepEqual(floats.to('int64').dataSync(), new BigInt64Array(3).fill(-(2n ** 63n)));
    assert.deepEqual(floats.to('uint8').dataSync(), new Uint8Array(3));
  });
});
