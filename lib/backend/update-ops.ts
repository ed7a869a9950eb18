import { sliceLayout } from '../ir/layout.js';
import { placeIn } from '../loops/place.js';
import { sliceScatter } from '../ops/update.js';
import type { PrebuiltOp } from './prebuilt-op.js';
import { copyLaunch } from './program.js';

/** in-place.ts drops the first copy wherever it can. */
const planSliceScatter: PrebuiltOp<{ dim: number }> = {
  op: sliceScatter,
  plan(planner, { inputs: [input, source], attrs, sizes }, output) {
    const slice = placeIn(output.allocation, sliceLayout(output, attrs.dim, sizes));
    planner.add(copyLaunch(planner.placeOf(input), output));
    planner.add({ ...copyLaunch(planner.placeOf(source), slice), updates: true });
  },
};

export const updateOps: readonly PrebuiltOp[] = [planSliceScatter];
