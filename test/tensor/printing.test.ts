import assert from 'node:assert/strict';
import { inspect } from 'node:util';
import { arange, ones, tensor, zeros } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';

function assertPrints(printed: Tensor, ...lines: string[]): void {
  assert.equal(inspect(printed), lines.join('\n'));
  assert.equal(String(printed), lines.join('\n'));
}

describe('printing tensors', () => {
  it('picks one notation for all the floats', () => {
    assertPrints(tensor(1.5), 'tensor(1.5000)');
    assertPrints(tensor([1, -20, 0]), 'tensor([  1., -20.,   0.])');
    assertPrints(tensor([0.5, -0, 12.34567]), 'tensor([ 0.5000, -0.0000, 12.3457])');
    assertPrints(tensor([1e-5, 1e12]), 'tensor([1.0000e-05, 1.0000e+12])');
    assertPrints(tensor([NaN, Infinity, -Infinity, 1]), 'tensor([ nan,  inf, -inf,   1.])');
  });

  it('names a dtype that the values do not imply', () => {
    assertPrints(tensor([true, false]), 'tensor([ true, false])');
    assertPrints(tensor([2n ** 63n - 1n]), 'tensor([9223372036854775807])');
    assertPrints(tensor([-1, 10], { dtype: 'int8' }), 'tensor([-1, 10], dtype=int8)');
    assertPrints(tensor(0.1, { dtype: 'bfloat16' }), 'tensor(0.1001, dtype=bfloat16)');
    assertPrints(zeros([2, 0], { dtype: 'int32' }), 'tensor([], shape=[2, 0], dtype=int32)');
  });

  it('lays out matrices, and wraps long rows', () => {
    assertPrints(
      arange(8).reshape([2, 2, 2]).transpose(1, 2),
      'tensor([[[0, 2],',
      '         [1, 3]],',
      '',
      '        [[4, 6],',
      '         [5, 7]]])',
    );
    assertPrints(
      arange(20),
      'tensor([ 0,  1,  2,  3,  4,  5,  6,  7,  8,  9, 10, 11, 12, 13, 14, 15, 16, 17,',
      '        18, 19])',
    );
  });

  it('shows only the edges of a large tensor', () => {
    assertPrints(
      arange(1400).reshape([7, 200]),
      'tensor([[   0,    1,    2, ...,  197,  198,  199],',
      '        [ 200,  201,  202, ...,  397,  398,  399],',
      '        [ 400,  401,  402, ...,  597,  598,  599],',
      '        ...,',
      '        [ 800,  801,  802, ...,  997,  998,  999],',
      '        [1000, 1001, 1002, ..., 1197, 1198, 1199],',
      '        [1200, 1201, 1202, ..., 1397, 1398, 1399]])',
    );
    assertPrints(ones([1]).expand([2 ** 40]), 'tensor([1., 1., 1., ..., 1., 1., 1.])');
  });

  it('prints a disposed tensor', () => {
    const disposed = ones([2]);
    disposed.dispose();
    assertPrints(disposed, 'tensor(<disposed>, float32[2])');
  });
});
