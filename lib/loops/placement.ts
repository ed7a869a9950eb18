// Decides which nodes get a place in memory. Any other is computed where it is used. A place is only an offer: if all
// readers fuse into the writer's kernel, nothing is stored.
import { usersOf } from '../ir/graph.js';
import type { Graph } from '../ir/graph.js';
import { contiguousLayout, viewLayout } from '../ir/layout.js';
import type { Layout } from '../ir/layout.js';
import { baseOf, isViewNode } from '../ir/node.js';
import type { Node, NodeOf } from '../ir/node.js';
import { pointwiseRow } from '../ir/pointwise.js';
import { product } from '../ir/size.js';
import { knownEqual } from '../ir/symbols.js';
import { getKnown } from '../support/collections.js';
import { freshPlace, inputPlace, placeIn } from './place.js';
import type { Place } from './place.js';

/** From this cost on, a value that is broadcast is computed once and stored. */
const costlyToRepeat = 8;

/** Bounds the depth of recursion, and the time that the C++ compiler takes for one kernel. */
const maxInlinedOps = 100;

/** A kernel reads such a node's operands from memory, through strides. */
export function isExternal(node: Node): boolean {
  return node.kind === 'matmul' || node.kind === 'random' || node.kind === 'composite';
}

interface Usage {
  /** By ops that compute, seen through views. */
  readonly uses: number;
  readonly broadcast: boolean;
}

function usageOf(graph: Graph): ReadonlyMap<Node, Usage> {
  const users = usersOf(graph);
  const usage = new Map<Node, Usage>();
  for (const node of graph.nodes.toReversed()) {
    let uses = 0;
    let broadcast = false;
    for (const user of getKnown(users, node)) {
      const through = isViewNode(user) ? getKnown(usage, user) : { uses: 1, broadcast: false };
      const repeats = user.kind === 'expand' || user.kind === 'pointwise';
      uses += through.uses;
      broadcast ||= through.broadcast || (repeats && !knownEqual(product(user.shape), product(node.shape)));
    }
    usage.set(node, { uses, broadcast });
  }
  return usage;
}

export class Placement {
  private readonly own = new Map<Node, Place>();

  /** `externalPlace` lets a tuned kernel choose its result's layout. */
  constructor(graph: Graph, externalPlace: (node: Node) => Place) {
    graph.inputs.forEach((node, position) => this.own.set(node, inputPlace(node as NodeOf<'input'>, position)));
    for (const node of graph.nodes) {
      if (node.kind === 'reduce' || node.kind === 'cat') this.store(node);
      if (!isExternal(node)) continue;
      this.own.set(node, externalPlace(node));
      for (const input of node.inputs)
        if (node.kind !== 'composite' || input.kind !== 'scalar') this.makeAddressable(input);
    }
    for (const output of graph.outputs) if (!isViewNode(output) || output.shape.includes(0)) this.store(output);
    for (const output of graph.outputs) this.placeOutput(output);
    this.storeWhatRepeats(graph);
  }

  /** Where a kernel writes the node. */
  ownPlace(node: Node): Place | undefined {
    return this.own.get(node);
  }

  /** For an output or an external's operand, which may be a view of another node's place. */
  placeOf(node: Node): Place {
    const own = this.own.get(node);
    if (own !== undefined) return own;
    const viewed = isViewNode(node) ? this.placeOf(node.inputs[0]) : undefined;
    const layout = viewed && isViewNode(node) && viewLayout(node, viewed);
    if (!layout) throw new Error(`the result of ${node.op.name} has no place`);
    return placeIn(viewed.allocation, layout);
  }

  private store(node: Node): void {
    if (!this.own.has(node)) this.own.set(node, freshPlace(node));
  }

  /** The layout that the node has if the node under its views is stored. */
  private layoutOf(node: Node): Layout | undefined {
    if (this.own.has(node) || !isViewNode(node)) return this.own.get(node) ?? contiguousLayout(node.shape);
    const input = this.layoutOf(node.inputs[0]);
    return input && viewLayout(node, input);
  }

  private makeAddressable(node: Node): void {
    let stored = node;
    if (this.layoutOf(node) !== undefined) while (isViewNode(stored) && !this.own.has(stored)) [stored] = stored.inputs;
    this.store(stored);
  }

  /** A slice of an intermediate is computed alone, so that the result does not hold on to the rest. */
  private placeOutput(output: Node): void {
    let sliced = false;
    for (let node = output; isViewNode(node); [node] = node.inputs) sliced ||= node.kind === 'slice';
    const base = baseOf(output);
    if (sliced && base.kind !== 'input') this.store(output);
    else this.makeAddressable(output);
  }

  private storeWhatRepeats(graph: Graph): void {
    const usage = usageOf(graph);
    const inlined = new Map<Node, { ops: number; cost: number; reads: boolean }>();
    for (const node of graph.nodes) {
      const total = { ops: 1, cost: node.kind === 'pointwise' ? pointwiseRow(node.op.name).cost : 0, reads: false };
      for (const input of new Set(node.inputs)) {
        const { ops, cost, reads } = inlined.get(input) ?? { ops: 0, cost: 0, reads: true };
        total.ops += ops;
        total.cost += cost;
        total.reads ||= reads;
      }
      const { uses, broadcast } = getKnown(usage, node);
      const costly = total.cost >= costlyToRepeat;
      const repeats = (uses > 1 && (total.reads || costly)) || (broadcast && costly);
      if (total.ops > maxInlinedOps || (repeats && !isViewNode(node))) this.store(node);
      if (!this.own.has(node)) inlined.set(node, total);
    }
  }
}
