// Builds the graph that one variant compiles: some of the trace's numbers as constants, the rest as symbols.
import * as build from '../ir/build.js';
import { makeGraph } from '../ir/graph.js';
import type { Graph } from '../ir/graph.js';
import type { Node } from '../ir/node.js';
import { assumeEqual, Assumptions, assumeLess } from '../ir/symbols.js';
import { range } from '../support/collections.js';
import type { Steps } from '../support/steps.js';
import { firstSlots, replayOp } from './replay.js';
import type { Substitution } from './replay.js';
import type { Step } from './trace-tree.js';

/** A number that is `speculative` has not been seen to change, but may. */
export type Dynamism = 'fixed' | 'speculative' | 'changing';

export interface Specialisation {
  readonly steps: readonly Step[];
  readonly numbers: readonly number[];
  readonly dynamism: readonly Dynamism[];
  readonly outputs: readonly number[];
  /** The positions of captured tensors that turned out to be no weights. */
  readonly unstable: ReadonlySet<number>;
  /** A symbolic size may be 0. Otherwise an empty tensor gets a variant of its own, and no launch has to ask. */
  readonly admitsEmpty: boolean;
}

type Visitor = (node: Node) => void;

function* replay({ steps, unstable }: Specialisation, substitution: Substitution, visit: Visitor): Steps<Node[]> {
  const slots = firstSlots(steps);
  const nodes: Node[] = [];
  for (const [position, step] of steps.entries()) {
    yield;
    const { entry } = step;
    if (entry === undefined) {
      nodes.push(replayOp(step, slots[position], nodes, substitution));
    } else {
      const sizes = range(step.sizeCount, slots[position]).map((slot) => substitution.size(slot));
      const strides = entry.strided ? sizes.slice(entry.rank) : undefined;
      const constant = entry.captured && !unstable.has(position);
      nodes.push(build.input({ dtype: entry.dtype, shape: sizes.slice(0, entry.rank), strides, constant }));
    }
    visit(nodes[position]);
  }
  return nodes;
}

/** A node for each step. Shape inference finds out late that two sizes are one, so each replay builds on the last. */
export function* replaySteps(
  request: Specialisation,
  assumptions: Assumptions,
  substitution: Substitution,
  visit: Visitor,
): Steps<Node[]> {
  for (;;) {
    const solved = assumptions.solvedCount;
    const nodes = yield* replay(request, substitution, visit);
    if (assumptions.solvedCount === solved) return nodes;
  }
}

/** Passes and lowering may still add to the assumptions, so the guards are complete only after them. */
export function* specialise(
  request: Specialisation,
  hints = request.numbers,
): Steps<{ graph: Graph; assumptions: Assumptions }> {
  const { numbers, dynamism, outputs, admitsEmpty } = request;
  const assumptions = new Assumptions(hints, admitsEmpty);
  const substitution: Substitution = {
    size: (slot) =>
      dynamism[slot] === 'fixed' ? numbers[slot] : assumptions.sizeAt(slot, dynamism[slot] === 'speculative'),
    scalar: (slot) => (dynamism[slot] === 'fixed' ? numbers[slot] : { slot }),
  };
  const nodes = yield* replaySteps(request, assumptions, substitution, ({ shape }) => {
    for (const size of shape) if (!assumeEqual(size, 0) && !admitsEmpty) assumeLess(0, size);
  });
  assumptions.stopSolving();

  const inputs = nodes.filter((node) => node.kind === 'input');
  return {
    graph: makeGraph(
      inputs,
      outputs.map((position) => nodes[position]),
    ),
    assumptions,
  };
}
