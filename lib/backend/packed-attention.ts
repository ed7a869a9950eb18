import { product, times } from '../ir/size.js';
import { packedAttention } from '../ops/packed-attention.js';
import type { PrebuiltOp } from './prebuilt-op.js';

/** The lengths are data, so the cost of a run is estimated as if each sequence had this many tokens. */
const typicalLength = 64;

export const packedAttentionOp: PrebuiltOp = {
  op: packedAttention,
  plan(planner, { inputs, shape }, output) {
    const operands = [...inputs.map((input) => planner.placeOf(input)), output];
    const work = times(product(shape), typicalLength / 2);
    planner.add({ kernel: 'packedAttention', operands, sizes: [], scalars: [], work });
  },
};
