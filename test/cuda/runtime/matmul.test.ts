import assert from 'node:assert/strict';
import type { Tensor } from '../../../lib/index.js';
import { assertClose, compileNow, random } from '../../support/compare.js';
import { agreesAtAllSizes, planOf } from '../agreement.js';
import { describeOnStandIns } from '../support.js';

const device = 'cuda';

function agrees(fn: (...inputs: Tensor[]) => Tensor, ...shapes: number[][]) {
  const inputs = shapes.map((shape) => random(...shape));
  const moved = inputs.map((input) => input.to(device));
  for (const run of [fn, compileNow(fn, { fullgraph: true })]) assertClose(run(...moved), fn(...inputs));
}

describe('cuBLASLt', () => {
  it('takes operands and a bias at any address', () => {
    agrees((x, w, bias) => x.slice(1, 1, 9).linear(w.slice(0, 1), bias.slice(0, 1)), [4, 12], [9, 8], [9]);
  });

  it('is asked for no bias with a weight of one row or column', async () => {
    const linear = (x: Tensor, w: Tensor, bias: Tensor) => x.linear(w, bias);
    const shapes = (inputs: number, outputs: number) => [[5, inputs], [outputs, inputs], [outputs]];
    agrees(linear, ...shapes(7, 1));
    agrees(linear, ...shapes(1, 3));
    assert.deepEqual((await planOf(linear, shapes(1, 3))).names, ['cublasLt', 'kernel0']);
    agreesAtAllSizes(linear, [shapes(7, 3), shapes(7, 1), shapes(1, 3)]);
  });

  it('takes more matrices than one of its grids does', () => {
    agrees((left, right) => left.matmul(right), [33_000, 2, 2], [33_000, 2, 2]);
  });
});

describeOnStandIns('a cuBLASLt with no kernel for a bias or a batch', () => {
  after(() => delete process.env.STANDIN_PLAIN_MATMUL);

  for (const [at, way] of ['unsupported', 'invalid', 'late'].entries()) {
    it(`gives the same results, if it declines as "${way}"`, () => {
      process.env.STANDIN_PLAIN_MATMUL = way;
      // Its answer for a shape is remembered.
      const rows = 11 + at;
      agrees((x, w, bias) => x.linear(w, bias), [rows, 17], [19, 17], [19]);
      agrees((left, right) => left.matmul(right), [3, rows, 17], [3, 17, 13]);
    });
  }
});
