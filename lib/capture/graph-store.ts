// A compiled function's graphs, found by where a trace ends and what is asked of it.
import type { Backend } from '../backend/backend.js';
import { getOrAdd, sameItems } from '../support/collections.js';
import type { Context } from './context.js';
import { maxGraphs } from './fallbacks.js';
import { pathTo, TraceTree } from './trace-tree.js';
import type { Step } from './trace-tree.js';
import { TracedGraph } from './traced-graph.js';

/** The outputs before anything is learned: what is asked for, and what no op consumed. */
export function initialOutputs(steps: readonly Step[], asked: readonly number[]): number[] {
  const consumed = new Set(steps.flatMap((step) => step.operands));
  for (const position of asked) consumed.delete(position);
  return steps.flatMap((step, position) => (step.entry || consumed.has(position) ? [] : [position]));
}

export class GraphStore {
  readonly tree = new TraceTree();
  private readonly byLastStep = new Map<Step, { asked: readonly number[]; graph: TracedGraph }[]>();
  private count = 0;

  constructor(readonly context: Context) {}

  /** `asked` is sorted, and holds only values that an op consumed too. Nothing is found past the limit. */
  find(last: Step, asked: readonly number[], backend: Backend): TracedGraph | undefined {
    for (const known of this.byLastStep.get(last) ?? []) if (sameItems(known.asked, asked)) return known.graph;
    if (!last.kept || this.count >= maxGraphs) return undefined;
    if (++this.count === maxGraphs) this.tree.close();
    const steps = pathTo(last);
    const graph = new TracedGraph(this.context, backend, steps, initialOutputs(steps, asked));
    getOrAdd(this.byLastStep, last, () => []).push({ asked, graph });
    return graph;
  }
}
