// A layer of six gated experts, of which each token takes two. It also counts each expert's tokens.
import { nn, zeros } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';

export class Experts extends nn.Module {
  readonly norm = new nn.RMSNorm(8, { eps: 1e-6 });
  readonly router = new nn.Linear(8, 6, { bias: false });
  readonly up = zeros([6, 24, 8]);
  readonly down = zeros([6, 8, 12]);

  forward(x: Tensor) {
    const normed = this.norm.forward(x);
    const { values, indices } = this.router.forward(normed).topk(2);
    const [gate, up] = normed.unsqueeze(1).groupedLinear(this.up, indices).chunk(2, -1);
    const outputs = gate.silu().mul(up).groupedLinear(this.down, indices);
    const load = zeros([6], { dtype: 'int64' }).indexPut([indices], 1, { accumulate: true });
    return [x.add(outputs.mul(values.softmax(-1).unsqueeze(-1)).sum(1)), load];
  }
}
