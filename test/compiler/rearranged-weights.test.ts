import { einsum } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { agreesWithEager, random } from '../support/compare.js';

describe('a weight that a product needs in another order', () => {
  const weight = random(4, 6, 5);

  it('is rearranged once, on either side', () => {
    agreesWithEager((x) => einsum('teh,edh->td', [x, weight]), [[3, 4, 5]], { kernels: 1 });
    agreesWithEager((x) => weight.permute([1, 0, 2]).flatten(1).matmul(x), [[20, 3]], { kernels: 1 });
  });

  it('may be computed, repeated or sliced', () => {
    const repeated = (x: Tensor) => x.linear(weight.exp().unsqueeze(1).expand([4, 2, 6, 5]).flatten(0, 2).slice(0, 3));
    agreesWithEager(repeated, [[3, 5]], { kernels: 1 });
    agreesWithEager((x) => einsum('etd,dhe->eth', [x, weight]), [[5, 3, 4]], { kernels: 1 });
  });

  it('is rearranged on every call if it is an argument', () =>
    agreesWithEager((x, w) => einsum('teh,edh->td', [x, w]), [[3, 4, 5], weight], { kernels: 2 }));
});
