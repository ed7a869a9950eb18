// The conditions on a trace's numbers under which one compiled variant is right.
import { SizeList } from '../ir/size-list.js';
import { holds, slotsIn } from '../ir/symbols.js';
import type { Guard } from '../ir/symbols.js';
import { range } from '../support/collections.js';
import { scalarCount } from './replay.js';
import { formatSite } from '../support/site.js';
import type { Site } from '../support/site.js';
import { unnamedInput } from './trace-tree.js';
import type { Step } from './trace-tree.js';

/** What one of a trace's numbers is. */
export interface Slot {
  readonly kind: 'size' | 'stride' | 'scalar';
  readonly step: Step;
  /** Among the step's numbers of that kind. */
  readonly index: number;
}

export function slotsOf(steps: readonly Step[]): Slot[] {
  return steps.flatMap((step) => {
    const strides = step.entry?.strided === true ? step.entry.rank : 0;
    const slots = (kind: Slot['kind'], count: number): Slot[] => range(count).map((index) => ({ kind, step, index }));
    return [
      ...slots('scalar', scalarCount(step)),
      ...slots('size', step.sizeCount - strides),
      ...slots('stride', strides),
    ];
  });
}

function nameOfSlot({ kind, step: { entry, op, origin, name = unnamedInput }, index }: Slot): string {
  if (entry === undefined) return `${kind} ${index} of ${(origin ?? op).label}`;
  return `${kind} ${index} of ${entry.captured ? 'a captured tensor' : name}`;
}

function describeSlot(slot: Slot): string {
  return `${nameOfSlot(slot)} at ${formatSite(slot.step.site)}`;
}

export class Guards {
  private readonly values: Float64Array;
  private readonly zeros: SizeList;
  private readonly positives: SizeList;

  constructor(
    private readonly slots: readonly Slot[],
    /** The slots whose values are built into the kernels. */
    private readonly fixed: readonly number[],
    numbers: readonly number[],
    private readonly relations: readonly Guard[],
  ) {
    this.values = Float64Array.from(fixed, (slot) => numbers[slot]);
    const sizesFor = (wanted: Guard['test']): SizeList =>
      new SizeList(relations.filter(({ test }) => test === wanted).map(({ size }) => size));
    [this.zeros, this.positives] = [sizesFor('zero'), sizesFor('positive')];
  }

  pass(numbers: readonly number[]): boolean {
    const { fixed, values } = this;
    for (let at = 0; at < fixed.length; at++) if (!Object.is(numbers[fixed[at]], values[at])) return false;
    const [zeros, positives] = [this.zeros.evaluate(numbers), this.positives.evaluate(numbers)];
    for (let at = 0; at < zeros.length; at++) if (zeros[at] !== 0) return false;
    for (let at = 0; at < positives.length; at++) if (!(positives[at] > 0)) return false;
    return true;
  }

  describe(): string[] {
    return [
      ...this.fixed.map((_, at) => this.describeFixed(at)),
      ...this.relations.map((relation) => this.describeRelation(relation)),
    ];
  }

  /** As `describe`, with each line of source apart from its condition. */
  list(): { condition: string; site: Site }[] {
    const { slots } = this;
    return [
      ...this.fixed.map((slot, at) => ({ condition: this.describeFixed(at, nameOfSlot), site: slots[slot].step.site })),
      ...this.relations.map((relation) => ({
        condition: this.describeRelation(relation, nameOfSlot),
        site: slots[slotsIn(relation.size)[0]].step.site,
      })),
    ];
  }

  /** Why these numbers do not pass. */
  describeFailure(numbers: readonly number[]): string {
    const at = this.fixed.findIndex((slot, position) => !Object.is(numbers[slot], this.values[position]));
    if (at >= 0) return `expected that ${this.describeFixed(at)}, but it is ${numbers[this.fixed[at]]}`;
    const failed = this.relations.filter((relation) => !holds(relation, numbers));
    return `expected that ${failed.map((relation) => this.describeRelation(relation)).join(', and that ')}`;
  }

  private describeFixed(at: number, describe = describeSlot): string {
    return `${describe(this.slots[this.fixed[at]])} is ${this.values[at]}`;
  }

  private describeRelation(relation: Guard, describe = describeSlot): string {
    const { size, test } = relation;
    const symbols = slotsIn(size).map((slot) => `s${slot} is ${describe(this.slots[slot])}`);
    return `${size.key} ${test === 'zero' ? '=' : '>'} 0, where ${[...new Set(symbols)].join(' and ')}`;
  }
}
