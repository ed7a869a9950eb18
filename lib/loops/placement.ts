// Decides which nodes get a place in memory. Any other is computed where it is used. A place is only an offer: if all
// readers fuse into the writer's kernel, nothing is stored.
import type { Graph } from '../ir/graph.js';
import { contiguousLayout, isContiguous, viewLayout } from '../ir/layout.js';
import type { Layout } from '../ir/layout.js';
import { baseOf, isViewNode } from '../ir/node.js';
import type { Kind, Node, NodeOf, ViewNode } from '../ir/node.js';
import { pointwiseRow } from '../ir/pointwise.js';
import { elementsOf, groupDims } from '../ir/shape.js';
import { product } from '../ir/size.js';
import { knownEqual } from '../ir/symbols.js';
import { freshPlace, inputPlace, placeIn } from '../program/place.js';
import type { Place } from '../program/place.js';
import { getKnown, getOrAdd } from '../support/collections.js';
import { isPause } from '../support/steps.js';
import type { Steps } from '../support/steps.js';

/** From this cost on, a value that is broadcast is computed once and stored. */
const costlyToRepeat = 8;

/** A little over 1, since shares are rounded. */
const usedOnce = 1.001;

/** Bounds the depth of recursion, and the time that the C++ compiler takes for one kernel. */
const maxInlinedOps = 100;

/** Each reshape that merges dimensions may double the size of the positions under it. */
const maxInlinedMerges = 3;

/** A gather that reads its source this many times over is like a broadcast of it. */
const repeatingGather = 4;

const alwaysStored: ReadonlySet<Kind> = new Set(['reduce', 'cat', 'scatter']);

/** A kernel reads such a node's operands from memory, through strides. */
export function isExternal(node: Node): boolean {
  return node.kind === 'matmul' || node.kind === 'random' || node.kind === 'composite';
}

interface Usage {
  /** How often an element is used on average, by ops that compute. Slices that lie apart add up to one use. */
  uses: number;
  broadcast: boolean;
}

const unused: Readonly<Usage> = { uses: 0, broadcast: false };
const usedDirectly: Readonly<Usage> = { uses: 1, broadcast: false };

/** From the last node back, so that a view's own usage is complete when it is passed on. */
function* usageOf({ nodes }: Graph): Steps<ReadonlyMap<Node, Usage>> {
  const usage = new Map<Node, Usage>();
  for (let at = nodes.length - 1; at >= 0; at--) {
    const user = nodes[at];
    if (isPause(at)) yield;
    const through = isViewNode(user) ? (usage.get(user) ?? unused) : usedDirectly;
    const repeats = user.kind === 'expand' || user.kind === 'unfold' || user.kind === 'pointwise';
    for (const node of distinctInputs(user)) {
      const total = getOrAdd(usage, node, () => ({ ...unused }));
      total.uses += through.uses * (user.kind === 'slice' ? elementsOf(user) / Math.max(elementsOf(node), 1) : 1);
      total.broadcast ||= through.broadcast || (repeats && !knownEqual(product(user.shape), product(node.shape)));
      total.broadcast ||= user.kind === 'gather' && elementsOf(user) >= repeatingGather * elementsOf(node);
    }
  }
  return usage;
}

function distinctInputs({ inputs }: Node): Iterable<Node> {
  return inputs.length < 2 || (inputs.length === 2 && inputs[0] !== inputs[1]) ? inputs : new Set(inputs);
}

/** The operands that a kernel reads through strides. A tuned one takes its scalars as arguments. */
export function addressedInputs({ kind, inputs }: Node): readonly Node[] {
  return inputs.filter((input) => kind !== 'composite' || input.kind !== 'scalar');
}

/** What computing a node where it is used takes. */
interface Inlined {
  ops: number;
  cost: number;
  merges: number;
  reads: boolean;
}

const loaded: Readonly<Inlined> = { ops: 0, cost: 0, merges: 0, reads: true };

function mergesDims(node: Node): boolean {
  return node.kind === 'reshape' && groupDims(node.inputs[0].shape, node.shape).some(({ from }) => from.length > 1);
}

/** The layout of a view, given that of a node under it. Nothing when the elements would have to move. */
function layoutOver(node: Node, base: Node, start: Layout): Layout | undefined {
  const views: ViewNode[] = [];
  for (let view = node; view !== base && isViewNode(view); [view] = view.inputs) views.push(view);
  return views.reduceRight<Layout | undefined>((under, view) => under && viewLayout(view, under), start);
}

/** The nodes that are returned in contiguous pieces with nothing left over, as batched siblings are. */
function basesReturnedWhole({ outputs }: Graph): ReadonlySet<Node> {
  const returned = new Map<Node, number>();
  for (const output of new Set(outputs)) {
    const base = baseOf(output);
    const layout = layoutOver(output, base, contiguousLayout(base.shape));
    const elements = layout && isContiguous(layout) ? elementsOf(output) : -Infinity;
    returned.set(base, (returned.get(base) ?? 0) + elements);
  }
  return new Set([...returned].filter(([base, elements]) => elements >= elementsOf(base)).map(([base]) => base));
}

export class Placement {
  private readonly own = new Map<Node, Place>();
  private readonly addressed = new Map<Node, Place>();

  /** `externalPlace` lets a tuned kernel choose its result's layout. A body's `inputs` have places already. */
  *place(graph: Graph, externalPlace: (node: Node) => Place, inputs?: readonly Place[]): Steps<void> {
    const externals = graph.nodes.filter(isExternal);
    graph.inputs.forEach((node, position) =>
      this.own.set(node, inputs?.[position] ?? inputPlace(node as NodeOf<'input'>, position)),
    );
    for (const node of externals)
      this.own.set(node, node.op.overwrites ? this.address(node.inputs[0]) : externalPlace(node));
    for (const node of graph.nodes) if (alwaysStored.has(node.kind)) this.store(node);
    yield;
    const returnedWhole = basesReturnedWhole(graph);
    for (const output of graph.outputs) this.storeOutput(output, returnedWhole);
    for (const node of [...externals, ...externals.flatMap(addressedInputs), ...graph.outputs]) {
      this.addressed.set(node, this.address(node));
      if (isPause(this.addressed.size)) yield;
    }
    yield* this.storeWhatRepeats(graph);
  }

  /** Where a kernel writes the node. */
  ownPlace(node: Node): Place | undefined {
    return this.own.get(node);
  }

  /** For an external, its operands and the outputs, which may be views of another node's place. */
  placeOf(node: Node): Place {
    return getKnown(this.addressed, node);
  }

  private store(node: Node): Place {
    return getOrAdd(this.own, node, () => freshPlace(node));
  }

  /** A view of the node under the views where strides can express it, and otherwise a place of its own. */
  private address(node: Node): Place {
    let base = node;
    while (isViewNode(base) && !this.own.has(base)) [base] = base.inputs;
    const layout = layoutOver(node, base, this.own.get(base) ?? contiguousLayout(base.shape));
    return layout === undefined ? this.store(node) : placeIn(this.store(base).allocation, layout);
  }

  /** A slice of an intermediate is computed alone, so that the result does not hold on to the rest. */
  private storeOutput(output: Node, returnedWhole: ReadonlySet<Node>): void {
    // The outermost one under every expansion, which stays a view.
    let slice: Node | undefined;
    for (let view = output; isViewNode(view); [view] = view.inputs) {
      if (view.kind === 'slice') slice ??= view;
      if (view.kind === 'expand' || view.kind === 'unfold') slice = undefined;
    }
    const base = baseOf(output);
    if (output.shape.includes(0)) this.store(output);
    else if (base.kind !== 'input') this.store(returnedWhole.has(base) ? base : (slice ?? base));
  }

  private *storeWhatRepeats(graph: Graph): Steps<void> {
    const usage = yield* usageOf(graph);
    const inlined = new Map<Node, Inlined>();
    for (const [at, node] of graph.nodes.entries()) {
      if (isPause(at)) yield;
      const ownCost = node.kind === 'pointwise' ? pointwiseRow(node.op.name).cost : 0;
      const total: Inlined = { ops: 1, cost: ownCost, merges: 0, reads: false };
      for (const input of distinctInputs(node)) {
        const { ops, cost, merges, reads } = inlined.get(input) ?? loaded;
        total.ops += ops;
        total.cost += cost;
        total.merges = Math.max(total.merges, merges);
        total.reads ||= reads;
      }
      if (mergesDims(node)) total.merges++;
      const { uses, broadcast } = usage.get(node) ?? unused;
      const costly = total.cost >= costlyToRepeat;
      const repeats = (uses > usedOnce && (total.reads || costly)) || (broadcast && costly);
      const tooLarge = total.ops > maxInlinedOps || total.merges > maxInlinedMerges;
      if (tooLarge || (repeats && !isViewNode(node))) this.store(node);
      if (!this.own.has(node)) inlined.set(node, total);
    }
  }
}
