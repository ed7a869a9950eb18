// Turns a graph of primitives into kernels. Each stage joins the kernel that it last waits for if their loops agree,
// which saves reading its input back, or else a kernel that reads the same buffer.
import type { Graph } from '../ir/graph.js';
import type { Node, NodeOf } from '../ir/node.js';
import type { Stage, Store } from './body.js';
import type { Domain } from './domain.js';
import { Group } from './group.js';
import { partsOf } from './place.js';
import type { Allocation, Place } from './place.js';
import { addressedInputs, isExternal, Placement } from './placement.js';
import { valuesUnder } from './value.js';

export interface FusedKernel {
  readonly kind: 'fused';
  readonly domain: Domain;
  readonly stores: readonly Store[];
  /** With a matmul, the loops are its epilogue. */
  readonly matmul: NodeOf<'matmul'> | undefined;
  readonly ops: readonly Node[];
}

/** A node that has a hand-written kernel. */
export interface ExternalKernel {
  readonly kind: 'external';
  readonly node: Node;
}

export interface Schedule {
  readonly kernels: readonly (FusedKernel | ExternalKernel)[];
  readonly placement: Placement;
}

function stagesOf(node: Node, target: Place): Stage[] {
  if (node.kind !== 'cat') return [{ node, target, copies: false }];
  return partsOf(node, target).map((place, at) => ({ node: node.inputs[at], target: place, copies: true }));
}

class Scheduler {
  private readonly steps: (Group | Node)[] = [];
  private readonly lastWriter = new Map<Allocation, number>();
  private readonly lastReader = new Map<Allocation, number>();
  /** What something other than a fused loop reads. */
  private readonly readOutside = new Set<Allocation>();

  constructor(private readonly placement: Placement) {}

  addExternal(node: Node, target: Place): void {
    for (const input of addressedInputs(node)) this.keep(input);
    const step = node.kind === 'matmul' ? new Group({ node, target, copies: false }, this.placement) : node;
    this.lastWriter.set(target.allocation, this.steps.push(step) - 1);
  }

  addStage(stage: Stage): void {
    const reads = [...this.allocationsUnder(stage.copies ? [stage.node] : stage.node.inputs)];
    const ready = reads.reduce((latest, read) => Math.max(latest, this.lastWriter.get(read) ?? -1), -1);
    const siblings = reads.map((read) => this.lastReader.get(read) ?? -1).filter((step) => step > ready);
    const joined = [...new Set([ready, ...siblings])].find((step) => {
      const group = this.steps[step];
      return group instanceof Group && (step === ready || group.matmul === undefined) && group.tryAdd(stage);
    });
    const step = joined ?? this.steps.push(new Group(stage, this.placement)) - 1;
    const { allocation } = stage.target;
    this.lastWriter.set(allocation, Math.max(step, this.lastWriter.get(allocation) ?? -1));
    for (const read of reads) this.lastReader.set(read, Math.max(step, this.lastReader.get(read) ?? -1));
  }

  keep(node: Node): void {
    this.readOutside.add(this.placement.placeOf(node).allocation);
  }

  /** From the last kernel back, so that a store that only a dropped one needed is dropped too. */
  finish(): Schedule['kernels'] {
    const needed = this.readOutside;
    const kernels = this.steps.toReversed().flatMap((step): Schedule['kernels'] => {
      if (!(step instanceof Group)) return [{ kind: 'external', node: step }];
      step.chooseLoops();
      const { domain, ops } = step.body;
      const stores = step.body.stores.filter((store) => needed.has(store.allocation));
      for (const value of valuesUnder(stores.map((store) => store.value)))
        if (value.kind === 'load') needed.add(value.allocation);
      return stores.length === 0 ? [] : [{ kind: 'fused', domain, stores, matmul: step.matmul, ops: [...ops] }];
    });
    return kernels.toReversed();
  }

  private allocationsUnder(
    nodes: readonly Node[],
    found = new Set<Allocation>(),
    seen = new Set<Node>(),
  ): Set<Allocation> {
    for (const node of nodes) {
      const place = this.placement.ownPlace(node);
      if (place !== undefined) found.add(place.allocation);
      else if (!seen.has(node)) this.allocationsUnder(node.inputs, found, seen.add(node));
    }
    return found;
  }
}

export function schedule(graph: Graph, externalPlace: (node: Node) => Place): Schedule {
  const placement = new Placement(graph, externalPlace);
  const scheduler = new Scheduler(placement);
  for (const node of graph.nodes) {
    const place = placement.ownPlace(node);
    if (place === undefined || node.kind === 'input' || node.shape.includes(0)) continue;
    if (isExternal(node)) scheduler.addExternal(node, place);
    else for (const stage of stagesOf(node, place)) scheduler.addStage(stage);
  }
  for (const output of graph.outputs) scheduler.keep(output);
  return { kernels: scheduler.finish(), placement };
}
