// Stages that run as one kernel.
import type { NodeOf } from '../ir/node.js';
import { atomsOf, product, splitMultiple } from '../ir/size.js';
import type { Size } from '../ir/size.js';
import { hintOf } from '../ir/symbols.js';
import { range } from '../support/collections.js';
import { accessOf } from './access.js';
import { Body } from './body.js';
import type { Stage } from './body.js';
import { domainOf } from './domain.js';
import type { Domain } from './domain.js';
import type { Placement } from './placement.js';
import { axes, Division } from './position.js';
import type { Position } from './position.js';
import { valuesUnder } from './value.js';

/** Past these, a kernel runs out of registers and takes long to compile, and one more pass over memory costs little. */
const maxStages = 32;
const maxValues = 300;

/** What choosing the loops of a pointwise kernel weighs, for each vector. */
const costs = { scattered: 16, division: 2, newRow: 4 };

function positionsIn({ stores }: Body): Position[] {
  const values = valuesUnder(stores.map((store) => store.value));
  return [...stores, ...values].flatMap((item) => ('position' in item ? [item.position] : []));
}

function innerDivisions(position: Position): Division[] {
  return atomsOf(position).filter(
    (atom): atom is Division => atom instanceof Division && (atom.axes & axes.inner) !== 0,
  );
}

function costOfLoops(body: Body): number {
  const positions = positionsIn(body);
  const scattered = positions.filter((position) => accessOf(position, 'inner', true) === 'scattered').length;
  const perVector =
    positions.length + scattered * costs.scattered + positions.flatMap(innerDivisions).length * costs.division;
  // A size that may change is taken to be long, whatever it is now.
  const { inner } = body.domain;
  const length = typeof inner === 'number' ? inner : Math.max(hintOf(inner), 64);
  return (perVector * Math.ceil(length / 8) + costs.newRow) / length;
}

export class Group {
  body: Body;
  private readonly stages: Stage[];
  /** Until a reduction joins, a pointwise group has one flat loop, which may still be cut anywhere. */
  private flat: boolean;

  constructor(
    first: Stage,
    private readonly placement: Placement,
  ) {
    const { node, copies } = first;
    this.stages = [first];
    this.flat = copies || (node.kind !== 'reduce' && node.kind !== 'matmul');
    let domain: Domain = { outer: 1, reduced: 1, inner: product(node.shape) };
    if (!copies && node.kind === 'reduce') domain = domainOf(node);
    if (!copies && node.kind === 'matmul') {
      domain = { outer: product(node.shape.slice(0, -1)), reduced: 1, inner: node.shape[node.shape.length - 1] };
    }
    const body = this.lower(this.stages, domain);
    if (body === undefined) throw new Error(`${node.op.name} does not fit its own loops`);
    this.body = body;
  }

  /** The matmul that this group is the epilogue of. */
  get matmul(): NodeOf<'matmul'> | undefined {
    const [{ node, copies }] = this.stages;
    return node.kind === 'matmul' && !copies ? node : undefined;
  }

  tryAdd(stage: Stage): boolean {
    const { node, copies } = stage;
    if (this.stages.length >= maxStages || this.body.valueCount >= maxValues) return false;
    if (node.kind === 'reduce' && !copies && (this.flat || this.matmul)) {
      const body = this.flat ? this.lower([...this.stages, stage], domainOf(node)) : undefined;
      if (body === undefined) return false;
      this.body = body;
      this.flat = false;
    } else if (this.body.add(stage) === undefined) {
      return false;
    }
    this.stages.push(stage);
    return true;
  }

  /** Cuts a flat loop in two where that makes the most accesses contiguous and free of divisions. */
  chooseLoops(): void {
    if (!this.flat) return;
    const total = this.body.domain.inner;
    const { shape } = this.stages[0].node;
    const lengths: Size[] = [
      ...range(shape.length).map((dim) => product(shape.slice(dim))),
      ...positionsIn(this.body).flatMap((position) => innerDivisions(position).map((division) => division.divisor)),
    ];
    let lowest = costOfLoops(this.body);
    for (const inner of new Map(lengths.map((length) => [length.toString(), length])).values()) {
      const { quotient: outer, rest } = splitMultiple(total, inner);
      const body = rest === 0 && outer !== 1 ? this.lower(this.stages, { outer, reduced: 1, inner }) : undefined;
      const cost = body === undefined ? Infinity : costOfLoops(body);
      if (body !== undefined && cost < lowest) [this.body, lowest] = [body, cost];
    }
  }

  private lower(stages: readonly Stage[], domain: Domain): Body | undefined {
    const body = new Body(domain, this.placement);
    return stages.every((stage) => body.add(stage) !== undefined) ? body : undefined;
  }
}
