// Lowers stages to values over one kernel's loops, with every view folded into the positions.
import type { Node, NodeOf } from '../ir/node.js';
import type { Shape } from '../ir/shape.js';
import { fromAtom, identical, plus, product, times } from '../ir/size.js';
import { knownEqual } from '../ir/symbols.js';
import type { Allocation, Place } from '../program/place.js';
import { getOrAdd, range } from '../support/collections.js';
import { domainOf, sectionsOf } from './domain.js';
import { spreadOver } from './loops.js';
import type { Loops } from './loops.js';
import type { Placement } from './placement.js';
import { offsetIn, reshapePositions } from './position.js';
import type { Position } from './position.js';
import { scatterOf } from './stage.js';
import type { Stage } from './stage.js';
import { Indirect, ValueTable } from './value.js';
import type { Value } from './value.js';

export interface Store {
  readonly allocation: Allocation;
  readonly position: Position;
  readonly value: Value;
  /** It is written once for each whole reduction, not at each step of it. */
  readonly reduced: boolean;
  /** A scatter's index, which several steps of the outer loop may share. */
  readonly row?: Value;
}

function broadcastPositions(positions: readonly Position[], shape: Shape): Position[] {
  const lead = positions.length - shape.length;
  return shape.map((size, dim) => (knownEqual(size, 1) ? 0 : positions[lead + dim]));
}

export class Body {
  readonly stores: Store[] = [];
  readonly ops = new Set<Node>();
  private readonly table = new ValueTable();
  private readonly lowered = new Map<Node, Map<string, Value>>();
  private readonly stageOps: Node[] = [];
  private conflict = false;

  constructor(
    readonly loops: Loops,
    private readonly placement: Pick<Placement, 'ownPlace'>,
  ) {}

  get valueCount(): number {
    return this.table.size;
  }

  /** Refuses a stage that has other loops, or that reads what this kernel writes at another point of them. */
  add(stage: Stage, mayStoreAt?: (position: Position) => boolean): boolean {
    const { node, target, copies } = stage;
    const scatter = scatterOf(stage);
    if (scatter) return this.addScatter(scatter, target);
    const { extents, point } = this.loops;
    const reduces = node.kind === 'reduce' && !copies;
    const everywhere = !reduces && knownEqual(product(node.shape), product(extents));
    const oncePerReduction = extents.length === 3 && knownEqual(product(node.shape), times(extents[0], extents[2]));
    if (reduces ? !this.hasLoopsOf(node) : !everywhere && !oncePerReduction) return false;
    const positions = everywhere
      ? reshapePositions(point, extents, node.shape)
      : reshapePositions(point.with(1, 0), extents.with(1, 1), node.shape);
    const position = offsetIn(target, positions);
    if (mayStoreAt?.(position) === false) return false;

    this.conflict = false;
    this.stageOps.length = 0;
    const value = copies ? this.valueAt(node, positions) : this.compute(node, positions);
    this.lowered.clear();
    if (this.conflict) return false;
    for (const op of this.stageOps) this.ops.add(op);
    this.stores.push({ allocation: target.allocation, position, value, reduced: !everywhere });
    return true;
  }

  private addScatter(node: NodeOf<'scatter'>, target: Place): true {
    const [, index, source] = node.inputs;
    const { dim, combiner, origin } = node.attrs;
    const sections = [range(dim + 1), [], range(source.shape.length - dim - 1, dim + 1)];
    const positions = spreadOver(this.loops, sections, source.shape);
    const limit = node.shape[dim];
    const row = this.table.make({ kind: 'checkedIndex', limit, origin }, 'int64', [
      this.valueAt(
        index,
        positions.map((position, at) => (at > dim ? 0 : position)),
      ),
    ]);
    const place = positions.with(dim, fromAtom(new Indirect(row, limit)));
    let value = this.valueAt(source, positions);
    if (combiner)
      value = this.table.make({ kind: 'pointwise', name: combiner }, node.dtype, [this.load(target, place), value]);
    for (const op of [...this.stageOps, node]) this.ops.add(op);
    this.stores.push({ allocation: target.allocation, position: offsetIn(target, place), value, reduced: false, row });
    return true;
  }

  private hasLoopsOf(node: NodeOf<'reduce'>): boolean {
    return Object.values(domainOf(node)).every((size, axis) => knownEqual(size, this.loops.extents[axis]));
  }

  private valueAt(node: Node, positions: readonly Position[]): Value {
    const known = getOrAdd(this.lowered, node, () => new Map<string, Value>());
    return getOrAdd(known, positions.join(), () => {
      const place = this.placement.ownPlace(node);
      return place === undefined ? this.compute(node, positions) : this.load(place, positions);
    });
  }

  private load(place: Place, positions: readonly Position[]): Value {
    const { allocation } = place;
    const position = offsetIn(place, positions);
    const written = this.stores.filter((store) => store.allocation === allocation);
    const here = written.find((store) => identical(store.position, position));
    if (here !== undefined) return here.value;
    this.conflict ||= written.length > 0;
    return this.table.make({ kind: 'load', allocation, position }, allocation.dtype);
  }

  private compute(node: Node, positions: readonly Position[]): Value {
    const value = this.lower(node, positions);
    if (node.kind !== 'scalar' && !node.op.isView) this.stageOps.push(node);
    return value;
  }

  private lower(node: Node, positions: readonly Position[]): Value {
    const { table } = this;
    const [input] = node.inputs;
    switch (node.kind) {
      case 'scalar':
        return table.make({ kind: 'scalar', value: node.attrs.value }, node.dtype);
      case 'iota':
        return table.make({ kind: 'position', position: plus(positions[0], node.sizes[1]) }, node.dtype);
      case 'pointwise': {
        const operands = node.inputs.map((operand) =>
          this.valueAt(operand, broadcastPositions(positions, operand.shape)),
        );
        return node.op.name === 'copy'
          ? operands[0]
          : table.make({ kind: 'pointwise', name: node.op.name }, node.dtype, operands);
      }
      case 'cast':
        return table.make({ kind: 'cast' }, node.dtype, [this.valueAt(input, positions)]);
      case 'reduce':
        return table.make({ kind: 'reduce', name: node.op.name }, node.dtype, [
          this.valueAt(input, spreadOver(this.loops, sectionsOf(node), input.shape)),
        ]);
      case 'reshape':
        return this.valueAt(input, reshapePositions(positions, node.shape, input.shape));
      case 'permute':
        return this.valueAt(
          input,
          positions.map((_, dim) => positions[node.attrs.dims.indexOf(dim)]),
        );
      case 'expand':
        return this.valueAt(input, broadcastPositions(positions, input.shape));
      case 'slice': {
        const [start, , step] = node.sizes;
        return this.valueAt(input, positions.with(node.attrs.dim, plus(start, times(positions[node.attrs.dim], step))));
      }
      case 'unfold': {
        const { dim } = node.attrs;
        const position = plus(times(positions[dim], node.sizes[2]), positions[positions.length - 1]);
        return this.valueAt(input, positions.slice(0, -1).with(dim, position));
      }
      case 'gather': {
        const { dim, origin } = node.attrs;
        const limit = input.shape[dim];
        const index = table.make({ kind: 'checkedIndex', limit, origin }, 'int64', [
          this.valueAt(node.inputs[1], positions),
        ]);
        // An operand as well, so that the index is checked even where the source does not depend on it.
        const value = this.valueAt(input, positions.with(dim, fromAtom(new Indirect(index, limit))));
        return table.make({ kind: 'cast' }, node.dtype, [value, index]);
      }
      case 'matmul':
        return table.make({ kind: 'product' }, node.dtype);
      case 'input':
      case 'cat':
      case 'scatter':
      case 'random':
      case 'composite':
        break;
    }
    throw new Error(`${node.op.name} cannot be computed in a loop`);
  }
}
