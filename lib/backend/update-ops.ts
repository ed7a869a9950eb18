import { sliceLayout } from '../ir/layout.js';
import { placeIn } from '../loops/place.js';
import { sliceScatter } from '../ops/update.js';
import type { PrebuiltOp } from './prebuilt-op.js';

const planSliceScatter: PrebuiltOp<{ dim: number }> = {
  op: sliceScatter,
  plan(planner, { inputs: [input, source], attrs, sizes }, output) {
    planner.launch('cast', [planner.placeOf(input)], output);
    planner.launch(
      'cast',
      [planner.placeOf(source)],
      placeIn(output.allocation, sliceLayout(output, attrs.dim, sizes)),
    );
  },
};

export const updateOps: readonly PrebuiltOp[] = [planSliceScatter];
