import { sliceLayout } from '../ir/layout.js';
import { sliceScatter } from '../ops/update.js';
import { placeIn } from '../program/place.js';
import { copyLaunch } from '../program/program.js';
import type { Planner } from './planner.js';
import type { KernelRule } from './target.js';

/** For every target. in-place.ts drops the first copy wherever it can. */
export const updateRule: KernelRule<Planner, { dim: number }> = {
  op: sliceScatter,
  takesEmpty: true,
  plan(planner, { inputs: [input, source], attrs, sizes }, output) {
    const slice = placeIn(output.allocation, sliceLayout(output, attrs.dim, sizes));
    planner.add(copyLaunch(planner.placeOf(input), output));
    planner.add({ ...copyLaunch(planner.placeOf(source), slice), updates: true });
  },
};
