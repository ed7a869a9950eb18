// Instructions that read and write at indices. All of them are in range, and many count from the end.
import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import type { Choices, Instructions } from './choices.js';

/** They repeat where there are more than the dimension has positions. */
function signedIndices(x: Tensor, dim: number, count: number, seed: number) {
  const size = x.size(dim);
  return tf
    .arange(size === 0 ? 0 : count, { device: x.device })
    .mul(5)
    .add(seed)
    .remainder(Math.max(2 * size, 1))
    .sub(size);
}

/** For each dimension nothing, a vector, a column that broadcasts with the vectors, a single index, or a number. */
function subscript({ x, dim, below }: Choices) {
  const count = 1 + below(4);
  return x.shape.map((size, at) => {
    const form = size === 0 ? 5 : at === dim ? below(2) : below(8);
    if (form === 0) return signedIndices(x, at, count, at).to(count % 2 ? 'int32' : 'int64');
    if (form === 1) return signedIndices(x, at, 2, count).unsqueeze(1);
    if (form === 2) return signedIndices(x, at, 1, count).squeeze(0);
    return form === 3 ? -1 : null;
  });
}

/** Of the shape of `x`, and from its values. */
const positionsIn = (x: Tensor, dim: number) => x.to('int64').remainder(Math.max(x.size(dim), 1));

const small = (x: Tensor) => x.float().clamp({ min: -3, max: 3 });

export const indexing: Instructions = {
  index: ['keeps', (choices) => choices.x.index(subscript(choices))],
  indexByData: [
    'steps',
    ({ x, dim }) =>
      x.index([...x.shape.slice(0, dim).map(() => null), x.flatten().argmax().remainder(x.size(dim)).neg()]),
  ],
  indexPut: [
    'keeps',
    (choices) => {
      const [x, indices] = [choices.x.float(), subscript(choices)];
      const values = choices.below(3) === 0 ? 2 : x.index(indices).neg();
      return x.indexPut(indices, values, { accumulate: choices.below(2) === 0 });
    },
  ],
  maskPut: ['steps', ({ x, below }) => x.indexPut([(x.ndim > 1 && below(2) ? x.select(-1, 0) : x).gt(0)], 1)],
  maskedScatter: ['steps', ({ x, dim }) => x.maskedScatter(x.gt(0), x.flip(dim))],
  indexFill: ['keeps', ({ x, dim, below }) => x.indexFill(dim, signedIndices(x, dim, 2, below(9)), 1)],
  takeAlongDim: ['steps', ({ x, dim }) => x.takeAlongDim(positionsIn(x, dim).neg().slice(0, 0, 1), dim)],
  scatterReduce: [
    'steps',
    ({ x, dim, below }) => {
      const [reduce, includeSelf] = [(['sum', 'amax', 'amin'] as const)[below(3)], below(2) === 0];
      const index = below(2) === 0 ? positionsIn(x, dim) : positionsIn(x, dim).slice(-1, 0, 1).expand(x.shape);
      return small(x).scatterReduce(dim, index, small(x).neg(), reduce, { includeSelf });
    },
  ],
  unfold: ['keeps', ({ x, dim, below }) => x.unfold(dim, Math.min(x.size(dim), 1 + below(3)), 1 + below(3))],
  diagonal: ['keeps', ({ x, below }) => x.diagonal({ offset: below(3) - 1, dim1: -1, dim2: 0 })],
  cummax: ['steps', ({ x, dim }) => x.cummax(dim).indices],
  median: ['steps', ({ x, dim }) => x.median(dim, { keepdim: true }).values],
  searchsorted: ['steps', ({ x, below }) => x.sort().values.searchsorted(x, { right: below(2) === 0 })],
};
