import type { Graph } from '../ir/graph.js';
import type { Node } from '../ir/node.js';
import { verify } from '../ir/verify.js';
import { decomposer } from './decompose.js';
import { joinProjections } from './join-projections.js';
import { rule, runPasses } from './pass.js';
import type { PassCounts } from './pass.js';
import { splitPrepare } from './prepare.js';
import type { Split } from './prepare.js';
import { mergeViews, removeEmpty, shareCommon } from './simplify.js';
import { spatialPassesAfterDecomposing, spatialPassesBeforeDecomposing } from './spatial.js';

/** From a traced graph to one of primitives and of the composites that `hasKernel` accepts. */
export function optimise(traced: Graph, hasKernel: (node: Node) => boolean): Split & { counts: PassCounts } {
  const decompose = rule('decompose', decomposer(hasKernel));
  const passes = [
    shareCommon,
    ...spatialPassesBeforeDecomposing,
    joinProjections,
    decompose,
    removeEmpty,
    mergeViews,
    ...spatialPassesAfterDecomposing,
    shareCommon,
  ];

  const counts: PassCounts = {};
  const split = splitPrepare(runPasses(traced, passes, counts));
  verify(split.main, traced);
  return { ...split, counts: { ...counts, 'split-prepare': split.preparations.length } };
}
