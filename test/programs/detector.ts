// Each cell of a grid predicts a box and three classes. The result has up to 8 rows of box, score and class, and their count.
import { arange, cat, meshgrid, nms, nn, silu, stack, where } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';

export class Detector extends nn.Module {
  readonly body = new nn.Sequential(
    new nn.Conv2d(3, 8, 4, { stride: 4 }),
    new nn.GroupNorm(2, 8),
    silu,
    new nn.Conv2d(8, 7, 1),
  );

  forward(image: Tensor) {
    const cells = this.body.forward(image.unsqueeze(0)).squeeze(0);
    const [y, x] = meshgrid([arange(cells.size(1)), arange(cells.size(2))], { indexing: 'ij' });
    const centres = stack([x, y], -1).flatten(0, 1).add(0.5).mul(4);
    const [distances, logits] = cells.flatten(1).transpose(0, 1).split([4, 3], 1);
    const [near, far] = distances.exp().mul(8).chunk(2, 1);
    const boxes = cat([centres.sub(near), centres.add(far)], 1);
    const { values: scores, indices: labels } = logits.sigmoid().max(1, { keepdim: true });

    const kept = nms(boxes.add(labels.mul(1024)), scores.squeeze(1), 0.3, { limit: 8 });
    const rows = cat([boxes, scores, labels.float()], 1).index([kept]);
    const isFound = kept.ge(0).logicalAnd(rows.select(1, 4).gt(0.55));
    return [where(isFound.unsqueeze(1), rows, 0), isFound.sum()];
  }
}
