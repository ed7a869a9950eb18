// The primitives that are neither views, pointwise nor products. But for `random`, a compiled program generates them.
import { permuteLayout } from '../../ir/layout.js';
import type { NodeOf } from '../../ir/node.js';
import { cat, gather, iota, random, reductions } from '../../ir/primitives.js';
import type { ReductionName } from '../../ir/primitives.js';
import { product, times } from '../../ir/size.js';
import { domainOf, sectionsOf } from '../../loops/domain.js';
import { partsOf, placeIn } from '../../program/place.js';
import type { Place } from '../../program/place.js';
import { copyLaunch } from '../../program/program.js';
import { always, cpuRule } from './planner.js';
import type { CpuPlanner, CpuRule } from './planner.js';

const eager = { whenEager: always };

/** The kernel reduces the middle of three dimensions, so the others gather on either side of the last reduced one. */
function planReduce(planner: CpuPlanner, node: NodeOf<'reduce'>, output: Place): void {
  const input = planner.placeOf(node.inputs[0]);
  const ordered = placeIn(input.allocation, permuteLayout(input, sectionsOf(node).flat()));
  const { outer, reduced, inner } = domainOf(node);
  const sections = planner.dense(ordered, [outer, reduced, inner]);
  planner.launch(node.op.name as ReductionName, { input: sections, output }, product(sections.shape));
}

function planCat(planner: CpuPlanner, node: NodeOf<'cat'>, output: Place): void {
  partsOf(node, output).forEach((part, at) => planner.add(copyLaunch(planner.placeOf(node.inputs[at]), part)));
}

export const primitiveRules: readonly CpuRule[] = [
  cpuRule(
    iota,
    (planner, { sizes, shape }, output) => planner.launch('iota', { output, first: sizes[1] }, product(shape)),
    eager,
  ),
  cpuRule(random, (planner, { inputs: [key], attrs, shape }, output) => {
    planner.launch('random', { key: planner.placeOf(key), output, normal: attrs.normal }, times(product(shape), 32));
  }),
  ...Object.values(reductions).map((op) => cpuRule(op, planReduce, eager)),
  cpuRule(cat, planCat, eager),
  cpuRule(
    gather,
    (planner, { inputs, attrs: { dim, origin }, shape }, output) => {
      const [source, indices] = inputs.map((input) => planner.placeOf(input));
      planner.launch('gather', { source, indices, output, dim, origin }, product(shape));
    },
    eager,
  ),
];
