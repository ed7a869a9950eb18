// Finds candidates by the Hamming distance of the vectors' signs, and ranks those by their cosines.
import { arange, einsum, nn, zeros } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';

function signBits(vectors: Tensor) {
  const bits = vectors.gt(0).to('int32').unflatten(-1, [-1, 32]);
  return bits
    .bitwiseLeftShift(arange(32, { dtype: 'int32' }))
    .sum(-1)
    .to('int32');
}

export class Search extends nn.Module {
  readonly vectors = zeros([60, 64], { dtype: 'float16' });

  forward(queries: Tensor) {
    const distances = signBits(queries).unsqueeze(1).bitwiseXor(signBits(this.vectors)).popcount().sum(-1);
    const candidates = distances.topk(12, { largest: false }).indices;
    const { values, indices } = einsum('qd,qcd->qc', [
      queries.normalize(),
      this.vectors.index([candidates]).float(),
    ]).topk(4);
    return [values, candidates.gather(1, indices)];
  }
}
