import type { Tensor } from '../../../lib/index.js';
import { assertClose, compileNow, random } from '../../support/compare.js';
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

  it('takes more matrices than one of its grids does', () => {
    agrees((left, right) => left.matmul(right), [33_000, 2, 2], [33_000, 2, 2]);
  });
});

describeOnStandIns('a cuBLASLt with no kernel for a bias or a batch', () => {
  before(() => void (process.env.STANDIN_PLAIN_MATMUL = '1'));
  after(() => delete process.env.STANDIN_PLAIN_MATMUL);

  it('gives the same results', () => {
    agrees((x, w, bias) => x.linear(w, bias), [11, 17], [19, 17], [19]);
    agrees((left, right) => left.matmul(right), [3, 11, 17], [3, 17, 13]);
  });
});
