// Turns a graph of primitives into kernels. Each stage joins the kernel that it last waits for if their loops agree,
// which saves reading its input back, or else a kernel that reads the same buffer. Small kernels that have nothing to do
// with each other then join too, to save launches.
import type { Graph } from '../ir/graph.js';
import type { Node, NodeOf } from '../ir/node.js';
import type { Allocation, Place } from '../program/place.js';
import { firstWhere, getOrAdd } from '../support/collections.js';
import type { Steps } from '../support/steps.js';
import type { Store } from './body.js';
import type { Domain } from './domain.js';
import { Group } from './group.js';
import { addressedInputs, isExternal, Placement } from './placement.js';
import { inProducerOrder, scatterOf, stagesOf } from './stage.js';
import type { Stage } from './stage.js';
import { valuesUnder } from './value.js';

export interface FusedKernel {
  readonly kind: 'fused';
  readonly domain: Domain;
  readonly tiled: boolean;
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

type Kernel = FusedKernel | ExternalKernel;

export interface Schedule {
  readonly kernels: readonly Kernel[];
  readonly placement: Placement;
}

interface Step {
  readonly work: Group | Node;
  readonly reads: Set<Allocation>;
  readonly writes: Set<Allocation>;
}

/** Which step last touched each buffer. */
class Latest {
  private readonly steps = new Map<Allocation, number>();

  of(allocation: Allocation): number {
    return this.steps.get(allocation) ?? -1;
  }

  ofAny(allocations: Iterable<Allocation>): number {
    let latest = -1;
    for (const allocation of allocations) latest = Math.max(latest, this.of(allocation));
    return latest;
  }

  note(allocations: Iterable<Allocation>, step: number): void {
    for (const allocation of allocations) this.steps.set(allocation, Math.max(step, this.of(allocation)));
  }
}

class Scheduler {
  readonly steps: Step[] = [];
  private readonly writers = new Latest();
  private readonly readers = new Latest();

  constructor(private readonly placement: Placement) {}

  addExternal(node: Node, target: Place): void {
    const work = node.kind === 'matmul' ? new Group({ node, target, copies: false }, this.placement) : node;
    this.write(this.open(work), target);
  }

  addStage(stage: Stage): void {
    const reads = this.allocationsUnder(stage.copies ? [stage.node] : stage.node.inputs);
    // It waits for the copy of its input.
    if (scatterOf(stage)) reads.add(stage.target.allocation);
    const step = this.join(stage, reads) ?? this.open(new Group(stage, this.placement));
    this.write(step, stage.target);
    this.readers.note(reads, step);
    for (const read of reads) this.steps[step].reads.add(read);
  }

  private join(stage: Stage, reads: ReadonlySet<Allocation>): number | undefined {
    const ready = this.writers.ofAny(reads);
    const producer = this.steps[ready]?.work;
    if (producer instanceof Group) {
      if (producer.tryAdd(stage)) return ready;
      const reordered = inProducerOrder(stage);
      if (reordered && this.readsOnly(reordered, reads) && producer.tryAddReordered(reordered)) return ready;
    }
    const siblings = [...reads].map((read) => this.readers.of(read)).filter((step) => step > ready);
    return [...new Set(siblings)].find((step) => {
      const group = this.steps[step].work;
      return group instanceof Group && group.matmul === undefined && group.tryAdd(stage);
    });
  }

  /** Undoing views may step past one that has a place, to buffers that the stage was not known to read. */
  private readsOnly({ node }: Stage, reads: ReadonlySet<Allocation>): boolean {
    return [...this.allocationsUnder([node])].every((read) => reads.has(read));
  }

  private open(work: Group | Node): number {
    return this.steps.push({ work, reads: new Set(), writes: new Set() }) - 1;
  }

  private write(step: number, { allocation }: Place): void {
    this.writers.note([allocation], step);
    this.steps[step].writes.add(allocation);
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

/** Moves each small group into the earliest one with the same loops that comes after all that it waits for. */
function* joinUnrelated(steps: readonly Step[]): Steps<(Group | Node)[]> {
  const joined: (Group | Node)[] = [];
  const writers = new Latest();
  const withRoom = new Map<string, number[]>();
  for (const { work, reads, writes } of steps) {
    const key = work instanceof Group ? work.loopsKey : undefined;
    const hosts = key === undefined ? [] : getOrAdd(withRoom, key, () => []);
    const ready = writers.ofAny(reads);
    const first = firstWhere(hosts.length, (at) => hosts[at] > ready);
    while (first < hosts.length && !(joined[hosts[first]] as Group).tryAbsorb(work as Group)) hosts.splice(first, 1);
    if (first === hosts.length) hosts.push(joined.push(work) - 1);
    writers.note(writes, hosts[first]);
    yield;
  }
  return joined;
}

/** From the last kernel back, so that a store that only a dropped one needed is dropped too. */
function* kernelsOf(steps: readonly (Group | Node)[], needed: Set<Allocation>): Steps<Kernel[]> {
  const kernels: Kernel[] = [];
  for (const step of steps.toReversed()) {
    if (!(step instanceof Group)) {
      kernels.push({ kind: 'external', node: step });
      continue;
    }
    step.chooseLoops();
    const { loops, ops } = step.body;
    const stores = step.body.stores.filter((store) => needed.has(store.allocation));
    for (const value of valuesUnder(stores.flatMap(({ value, row }) => (row ? [value, row] : value)))) {
      if (value.kind === 'load') needed.add(value.allocation);
    }
    const { domain, tiled } = loops;
    if (stores.length > 0) kernels.push({ kind: 'fused', domain, tiled, stores, matmul: step.matmul, ops: [...ops] });
    yield;
  }
  return kernels.reverse();
}

export function* schedule(
  graph: Graph,
  externalPlace: (node: Node) => Place,
  inputs?: readonly Place[],
): Steps<Schedule> {
  const placement = new Placement();
  yield* placement.place(graph, externalPlace, inputs);
  const scheduler = new Scheduler(placement);
  const readOutsideLoops = [...graph.outputs];
  for (const node of graph.nodes) {
    const place = placement.ownPlace(node);
    if (place === undefined || node.kind === 'input' || node.shape.includes(0)) continue;
    yield;
    if (isExternal(node)) {
      scheduler.addExternal(node, place);
      for (const input of addressedInputs(node)) readOutsideLoops.push(input);
    } else {
      for (const stage of stagesOf(node, place)) {
        scheduler.addStage(stage);
        yield;
      }
    }
  }
  const needed = new Set(readOutsideLoops.map((node) => placement.placeOf(node).allocation));
  return { kernels: yield* kernelsOf(yield* joinUnrelated(scheduler.steps), needed), placement };
}
