// Lloyd's algorithm, from the first four points and until the centres stay where they are.
import { nn, tensor, where, whileLoop, zeros, zerosLike } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';

const clusters = 4;

export class KMeans extends nn.Module {
  forward(points: Tensor) {
    const nearest = (centres: Tensor) => points.cdist(centres).argmin(1);
    const [rounds, , found] = whileLoop(
      (round, moved) => moved.gt(1e-4).logicalAnd(round.lt(50)),
      (round, _, centres) => {
        const labels = nearest(centres);
        const counts = zeros([clusters, 1]).indexPut([labels], 1, { accumulate: true });
        const means = where(counts.gt(0), zerosLike(centres).indexAdd(0, labels, points).div(counts), centres);
        return [round.add(1), means.sub(centres).abs().amax(), means];
      },
      [tensor(0n), tensor(1), points.slice(0, 0, clusters)],
    );
    return [found, nearest(found), rounds];
  }
}
