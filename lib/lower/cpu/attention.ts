import { product, times } from '../../ir/size.js';
import { tiledAttention, tiledBiasedAttention } from '../../ops/attention.js';
import type { AttentionAttrs } from '../../ops/attention.js';
import { packedAttention } from '../../ops/packed-attention.js';
import { attentionLaunch, attentionPlace } from '../attention.js';
import { cpuRule } from './planner.js';
import type { CpuRule } from './planner.js';

/** The lengths are data, so the cost of a run is estimated as if each sequence had this many tokens. */
const typicalLength = 64;

export const attentionRules: readonly CpuRule[] = [
  ...[tiledAttention, tiledBiasedAttention].map((op) =>
    cpuRule<AttentionAttrs>(
      op,
      (planner, node, output) => planner.add(attentionLaunch(node, (input) => planner.placeOf(input), output)),
      {
        place: attentionPlace,
      },
    ),
  ),
  cpuRule(packedAttention, (planner, { inputs, shape }, output) => {
    const operands = [...inputs.map((input) => planner.placeOf(input)), output];
    const work = times(product(shape), typicalLength / 2);
    planner.add({ kernel: 'packedAttention', operands, sizes: [], scalars: [], work });
  }),
];
