import type { Graph } from '../ir/graph.js';
import type { Node } from '../ir/node.js';
import { verifyInSteps } from '../ir/verify.js';
import { warnOnce } from '../support/log.js';
import type { Steps } from '../support/steps.js';
import { batchBags } from './batch/batch-bags.js';
import { batchSiblings } from './batch/batch-siblings.js';
import { joinProjections } from './batch/join-projections.js';
import { isBatchedWhole } from './batch/rules.js';
import { optimiseBodies } from './bodies.js';
import { decomposer } from './decompose.js';
import { dotProducts } from './dot-products.js';
import { groupHeads } from './group-heads.js';
import { narrowRows } from './narrow-rows.js';
import { narrowSums } from './narrow-sums.js';
import { rule, runPasses, runPassInSteps } from './pass.js';
import type { Pass, PassCounts } from './pass.js';
import { splitPrepare } from './prepare.js';
import type { Split } from './prepare.js';
import { recogniseAttention } from './recognise/attention.js';
import { recogniseGelu } from './recognise/gelu.js';
import { recogniseLinear } from './recognise/linear.js';
import { recogniseNorm } from './recognise/norms.js';
import { recogniseSoftmax } from './recognise/softmax.js';
import { mergeViews, removeEmpty, shareCommon } from './simplify.js';
import { sinkIntoCats } from './sink-into-cats.js';
import { spatialPassesAfterDecomposing, spatialPassesBeforeDecomposing } from './spatial.js';
import { cancelCat, cancelSplit, mergeCats } from './split-cat.js';

/** Passes in a list of their own are repeated until they change nothing. */
type Stage = Pass | readonly Pass[];

/** Each round takes one level of nesting, and the bound keeps the time linear in the graph's size. */
const maxRounds = 6;

const prepareName = 'split-prepare';

/** The loops cannot do without these. */
const requiredNames = ['decompose', removeEmpty.name];

function stagesFor(hasKernel: (node: Node) => boolean): Stage[] {
  const decomposeAllBut = (stays: (node: Node) => boolean): Pass => rule('decompose', decomposer(stays));
  const splitCat = [mergeCats, cancelSplit, cancelCat, mergeViews];
  return [
    decomposeAllBut((node) => !node.op.isView),
    mergeViews,
    shareCommon,
    recogniseSoftmax,
    recogniseNorm,
    recogniseGelu,
    recogniseAttention,
    recogniseLinear,
    ...spatialPassesBeforeDecomposing,
    decomposeAllBut((node) => hasKernel(node) || isBatchedWhole(node)),
    ...splitCat,
    groupHeads,
    shareCommon,
    narrowRows,
    [batchBags, batchSiblings, joinProjections, ...splitCat],
    decomposeAllBut(hasKernel),
    removeEmpty,
    dotProducts,
    narrowSums,
    sinkIntoCats,
    mergeViews,
    ...spatialPassesAfterDecomposing,
    shareCommon,
  ];
}

function checkSkipped(skipped: readonly string[], stages: readonly Stage[]): string[] {
  const names = new Set([...stages.flat().map(({ name }) => name), prepareName]);
  for (const name of requiredNames) names.delete(name);
  for (const name of skipped) {
    if (!names.has(name)) warnOnce(`TRACEFUSE_SKIP_PASSES cannot skip "${name}", only ${[...names].join(', ')}`);
  }
  return skipped.filter((name) => names.has(name));
}

function* runStages(
  given: Graph,
  stages: readonly Stage[],
  skipped: readonly string[],
  counts: PassCounts,
): Steps<Graph> {
  // The passes that have found nothing to do in the graph as it is now.
  const idle = new Set<Pass>();
  let graph = given;
  for (const stage of stages) {
    const passes = [stage].flat().filter(({ name }) => !skipped.includes(name));
    for (let rounds = Array.isArray(stage) ? maxRounds : 1; rounds > 0; rounds--) {
      const before = graph;
      for (const pass of passes) {
        if (idle.has(pass)) continue;
        const after = yield* runPassInSteps(graph, pass, counts);
        if (after === graph) idle.add(pass);
        else idle.clear();
        graph = after;
        yield;
      }
      if (graph === before) break;
    }
  }
  return graph;
}

/**
 * From a traced graph to one of primitives and of the composites that `hasKernel` accepts. The passes `ofDevice` come
 * last, but before the work on weights is split off.
 */
export function* optimise(
  traced: Graph,
  hasKernel: (node: Node) => boolean,
  skippedNames: readonly string[] = [],
  ofDevice: readonly Pass[] = [],
): Steps<Split & { counts: PassCounts }> {
  const stages = stagesFor(hasKernel);
  const skipped = checkSkipped(skippedNames, stages);
  const counts: PassCounts = {};
  const prepares = !skipped.includes(prepareName);
  function* runAll(given: Graph): Steps<Graph> {
    const graph = yield* runPasses(yield* runStages(given, stages, skipped, counts), ofDevice, counts);
    return yield* optimiseBodies(graph, runAll, prepares);
  }
  const graph = yield* runAll(traced);
  if (!prepares) return { main: graph, preparations: [], counts };
  const split = yield* splitPrepare(graph);
  yield* verifyInSteps(split.main, traced);
  return { ...split, counts: { ...counts, [prepareName]: split.preparations.length } };
}
