import { product, times } from '../../ir/size.js';
import { tiledAttention, tiledBiasedAttention } from '../../ops/attention.js';
import type { AttentionAttrs } from '../../ops/attention.js';
import { packedAttention } from '../../ops/packed-attention.js';
import { attentionArguments, attentionEffort, attentionPlace } from '../attention.js';
import { cpuRule } from './planner.js';
import type { CpuRule } from './planner.js';

/** The lengths are data, so the cost of a run is estimated as if each sequence had this many tokens. */
const typicalLength = 64;

export const attentionRules: readonly CpuRule[] = [
  ...[tiledAttention, tiledBiasedAttention].map((op) =>
    cpuRule<AttentionAttrs>(
      op,
      (planner, node, output) => {
        const args = attentionArguments(node, (input) => planner.placeOf(input), output);
        const { work, multiplyAdds } = attentionEffort(node);
        planner.launch('attention', args, work, multiplyAdds);
      },
      { place: attentionPlace },
    ),
  ),
  cpuRule(packedAttention, (planner, { inputs, shape }, output) => {
    const [query, key, value, ends] = inputs.map((input) => planner.placeOf(input));
    const work = times(product(shape), typicalLength / 2);
    planner.launch('packedAttention', { query, key, value, ends, output }, work);
  }),
];
