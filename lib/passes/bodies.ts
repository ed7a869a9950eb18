// The bodies of branches and loops are graphs of their own, which go through the same passes as the graph around them.
import * as build from '../ir/build.js';
import { mayMeetDataError } from '../ir/data-errors.js';
import { makeGraph, rewrite } from '../ir/graph.js';
import type { Graph } from '../ir/graph.js';
import { makeNode, originOf } from '../ir/node.js';
import type { Node, NodeWith } from '../ir/node.js';
import { copyNodes, Region } from '../ir/region.js';
import { capturedOperands, isControl, ownOperands } from '../ops/control.js';
import type { ControlNode } from '../ops/control.js';
import { getKnown } from '../support/collections.js';
import type { Steps } from '../support/steps.js';
import { constantNodes } from './constants.js';
import { splitPrepare } from './prepare.js';
import type { Split } from './prepare.js';

/** `parameters` is how many of its inputs come before the captured ones. */
type Change = (body: Graph, parameters: number, captured: readonly Node[]) => Steps<Split>;

/** Copies the body's preparations onto what it captures, which then has their results at its end. */
function hoist({ preparations }: Split, parameters: number, captured: Node[]): Node[] {
  for (const { graph, inputs } of preparations) {
    const copies = new Map(graph.inputs.map((input, at) => [input, captured[inputs[at] - parameters]]));
    copyNodes(graph.nodes, copies);
    captured.push(getKnown(copies, graph.outputs[0]));
  }
  return captured;
}

function* changeBodies(graph: Graph, change: Change): Steps<Graph> {
  const changed = new Map<NodeWith<unknown>, Split[]>();
  for (const node of graph.nodes as readonly NodeWith<unknown>[]) {
    if (!isControl(node)) continue;
    const { regions, carries, rows } = node.attrs;
    const splits: Split[] = [];
    for (const [at, captured] of capturedOperands(node).entries())
      splits.push(yield* change(regions[at].graph, carries + rows, captured));
    changed.set(node, splits);
  }
  if (changed.size === 0) return graph;
  return rewrite(graph, (node, original) => {
    const splits = changed.get(original);
    if (splits === undefined) return undefined;
    const control = node as ControlNode;
    const { op, attrs } = control;
    const captured = capturedOperands(control).flatMap((each, at) =>
      hoist(splits[at], attrs.carries + attrs.rows, each),
    );
    const regions = splits.map(({ main }) => new Region(main));
    const replacement = makeNode(op, [...ownOperands(control), ...captured], { ...attrs, regions });
    replacement.origin = originOf(node);
    return replacement;
  });
}

/** Gives every body, at any depth, and then the graph itself to `change`. */
export function* everywhere(graph: Graph, change: (graph: Graph) => Steps<Graph>): Steps<Graph> {
  const inner = yield* changeBodies(graph, function* (body) {
    return { main: yield* everywhere(body, change), preparations: [] };
  });
  return yield* change(inner);
}

/** Each output has a place of its own. A second store in the kernel that computes one costs less than a copy after it. */
function withDistinctOutputs({ inputs, outputs }: Graph): Graph {
  return makeGraph(
    inputs,
    outputs.map((output, at) => (outputs.indexOf(output) < at ? build.copy(output) : output)),
  );
}

/** A body's work on weights alone moves out to `graph`, where it is done once for each set of weights. */
export function optimiseBodies(graph: Graph, optimise: (body: Graph) => Steps<Graph>, hoists: boolean): Steps<Graph> {
  return changeBodies(graph, function* (body, parameters, captured) {
    const weights = constantNodes(graph);
    const inputs = body.inputs.map(({ shape, dtype }, at) =>
      build.input({ shape, dtype, constant: at >= parameters && weights.has(captured[at - parameters]) }),
    );
    const copies = new Map(body.inputs.map((input, at) => [input, inputs[at]]));
    copyNodes(body.nodes, copies);
    const outputs = body.outputs.map((output) => getKnown(copies, output));
    const main = withDistinctOutputs(yield* optimise(makeGraph(inputs, outputs)));
    const split = hoists ? yield* splitPrepare(main) : undefined;
    // A body that never runs raises nothing.
    const mayFail = split?.preparations.some((each) => each.graph.nodes.some(mayMeetDataError));
    return split === undefined || mayFail === true ? { main, preparations: [] } : split;
  });
}
