// Ranks items by 12 ragged features and a few dense ones, with DLRM's products of all pairs of features.
import { cat, nn, ones, relu, stack } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';

export class Ranker extends nn.Module {
  readonly bags = new nn.ModuleList(
    Array.from({ length: 12 }, (_, at) => new nn.EmbeddingBag(10 + at, 8, { mode: at % 3 === 0 ? 'mean' : 'sum' })),
  );
  readonly bottom = new nn.Sequential(new nn.Linear(5, 8), relu);
  readonly top = new nn.Sequential(
    new nn.Linear(8 + 78, 16),
    new nn.BatchNorm1d(16),
    new nn.PReLU(),
    new nn.Linear(16, 1),
  );
  readonly #pairs = ones([13, 13]).tril(-1).nonzero().unbind(1);

  /** `ragged` has each feature's ids, and then its offsets. */
  forward(dense: Tensor, ...ragged: Tensor[]) {
    const first = this.bottom.forward(dense);
    const pooled = [...this.bags].map((bag, at) => bag.forward(ragged[2 * at], ragged[2 * at + 1]));
    const features = stack([first, ...pooled], 1);
    const products = features.matmul(features.transpose(1, 2)).index([null, ...this.#pairs]);
    const scores = this.top
      .forward(cat([first, products], 1))
      .squeeze(1)
      .sigmoid();
    return [scores, scores.argsort({ descending: true })];
  }
}
