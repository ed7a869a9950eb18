// A layer of graph attention: each node takes a softmax over the edges that end at it.
import { full, nn, zeros, zerosLike } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';

export class GraphNetwork extends nn.Module {
  readonly project = new nn.Linear(5, 8);
  readonly attend = new nn.Linear(8, 2, { bias: false });
  readonly norm = new nn.LayerNorm(8);

  forward(x: Tensor, edges: Tensor) {
    const [sources, targets] = edges.unbind(0);
    const hidden = this.project.forward(x);
    const ends = this.attend.forward(hidden);
    const logits = ends
      .index([sources, 0])
      .add(ends.index([targets, 1]))
      .leakyRelu({ negativeSlope: 0.2 });
    const largest = full([x.size(0)], -Infinity).scatterReduce(0, targets, logits, 'amax');
    const weights = logits.sub(largest.index([targets])).exp();
    const shares = weights.div(
      zeros([x.size(0)])
        .indexAdd(0, targets, weights)
        .index([targets]),
    );
    const gathered = zerosLike(hidden).indexAdd(0, targets, hidden.index([sources]).mul(shares.unsqueeze(1)));
    return [this.norm.forward(hidden.add(gathered.elu()))];
  }
}
