// Rows past 256 vectors are summed in halves, and rows of 65,536 or more are shared between threads.
import assert from 'node:assert/strict';
import { arange, full, ones, tensor } from '../../../lib/index.js';
import type { Tensor } from '../../../lib/index.js';
import { assertClose, columnMajor, noise } from '../numbers.js';

const lengths = [257, 1025, 4097, 65_535, 65_536, 70_001];

function rowsOf(matrix: Tensor): Float64Array[] {
  return matrix.unbind(0).map((row) => row.dataSync('float64'));
}

function total(values: Float64Array): number {
  return values.reduce((sum, value) => sum + value, 0);
}

function lessMean(row: Float64Array): Float64Array {
  const mean = total(row) / row.length;
  return row.map((value) => value - mean);
}

function overRootMeanSquare(row: Float64Array): Float64Array {
  const scale = (total(row.map((value) => value * value)) / row.length + 1e-5) ** -0.5;
  return row.map((value) => value * scale);
}

function joined(rows: Float64Array[]): number[] {
  return rows.flatMap((row) => [...row]);
}

describe('long reductions', () => {
  it('sum along rows and along columns', () => {
    for (const length of lengths) {
      const matrix = noise([3, length], length).add(1);
      const expected = rowsOf(matrix).map(total);
      assertClose(matrix.sum(1), expected, length * 5e-7, `rows of ${length}`);
      assertClose(columnMajor(matrix).transpose(0, 1).sum(0), expected, length * 5e-7, `columns of ${length}`);
      assertClose(matrix.to('float64').sum(1), expected, length * 1e-15, `float64 rows of ${length}`);
    }
  });

  it('count every element once', () => {
    for (const length of [...lengths, 1_000_003])
      assert.equal(arange(length).sum().item(), (length * (length - 1)) / 2);
  });

  it('find an extreme or a NaN wherever it is', () => {
    for (const length of lengths) {
      for (const at of [0, length >> 1, length - 1]) {
        const rowWith = (value: number): Tensor => tensor(new Float32Array(length).fill(2).with(at, value));
        assert.deepEqual([rowWith(3).amax().item(), rowWith(3).argmax().item()], [3, at]);
        assert.deepEqual([rowWith(1).amin().item(), rowWith(1).argmin().item()], [1, at]);
        assert.deepEqual([rowWith(NaN).amax().item(), rowWith(NaN).argmin().item()], [NaN, at]);
        assert.deepEqual([rowWith(0).all().item(), rowWith(6).div(2).prod().item()], [0, 3]);
      }
    }
  });

  it('keep the variance of values with a large mean', () => {
    const matrix = noise([2, 70_001], 1).add(1000);
    const expected = rowsOf(matrix).map((row) => total(lessMean(row).map((value) => value * value)) / 70_000);
    assertClose(matrix.var(1), expected, 1e-6);
  });

  // A running float32 sum stops at 2^24 ones, and is 9% off for the tenths.
  it('stay accurate over 20 million elements', () => {
    assert.equal(ones([20_000_000]).sum().item(), 20_000_000);
    const tenths = full([20_000_000], 0.1);
    const exact = Math.fround(0.1) * 20_000_000;
    assertClose(tenths.sum(), [exact], exact * 5e-6);
    assertClose(tenths.reshape([-1, 2]).sum(0), [exact / 2, exact / 2], exact * 2.5e-6);
  });
});

describe('norms of long rows', () => {
  // One row is split between the threads, and several are shared out whole.
  const shapes = [...lengths.map((length) => [1, length]), [7, 65_537]];

  it('softmax and logSoftmax', () => {
    for (const [rows, length] of shapes) {
      const input = noise([rows, length], length).mul(3);
      const logs = rowsOf(input).map((row) => {
        const logOfTotal = Math.log(total(row.map(Math.exp)));
        return row.map((value) => value - logOfTotal);
      });
      assertClose(input.softmax(1), joined(logs).map(Math.exp), 6e-6 / length, `softmax of ${length}`);
      assertClose(input.logSoftmax(1), joined(logs), 3e-6, `logSoftmax of ${length}`);
    }
  });

  it('layerNorm and rmsNorm', () => {
    for (const [rows, length] of shapes) {
      const [input, weight, bias] = [noise([rows, length], 1).add(2), noise([length], 2), noise([length], 3)];
      const [factors, offsets] = [weight.dataSync('float64'), bias.dataSync('float64')];
      const weighted = (row: Float64Array): Float64Array => overRootMeanSquare(row).map((x, at) => x * factors[at]);
      const shifted = rowsOf(input).map((row) => weighted(lessMean(row)).map((x, at) => x + offsets[at]));
      assertClose(input.layerNorm(length, { weight, bias }), joined(shifted), 2e-6, `layerNorm of ${length}`);
      const scaled = joined(rowsOf(input).map(weighted));
      assertClose(input.rmsNorm(length, { weight, eps: 1e-5 }), scaled, 1e-6, `rmsNorm of ${length}`);
    }
  });
});
