import type { NodeWith, Op } from '../ir/node.js';
import type { Place } from '../loops/place.js';
import type { EagerPlanner } from './eager-planner.js';

/** An op that runs on prebuilt kernels in eager and compiled plans alike, so its sizes may be symbolic. */
export interface PrebuiltOp<Attrs = unknown> {
  readonly op: Op<Attrs>;
  /** Adds the launches that fill `output`, which is contiguous and not empty. An operand may be empty. */
  plan(planner: EagerPlanner, node: NodeWith<Attrs>, output: Place): void;
}
