// Prints the loops of a fused GPU kernel, for one number of lanes. Pointwise kernels are those with no walks.
import { product } from '../ir/size.js';
import type { Domain } from '../loops/domain.js';
import { axes } from '../loops/position.js';
import { valuesUnder } from '../loops/value.js';
import type { Value } from '../loops/value.js';
import type { Allocation } from '../program/place.js';
import { getKnown, range } from '../support/collections.js';
import { bytesPerElement } from '../support/dtype.js';
import { computedDType, rounded, scalarType } from './cpp-names.js';
import type { Teams } from './cuda-teams.js';
import type { CudaValuePrinter } from './cuda-values.js';
import { reductionType } from './expressions.js';
import { Scope } from './scope.js';
import { alongRow } from './walks.js';
import type { Reduction, Walks } from './walks.js';

/** One launch of a split reduction: it does one walk, after adding up the parts' totals of the earlier ones. */
export interface Split {
  readonly walk: number;
  /** For each reduction, `[outer, inner, parts]`. */
  readonly totals: ReadonlyMap<Value, Allocation>;
}

export interface LoopPlan {
  readonly domain: Domain;
  readonly walks: Walks;
  readonly teams: Teams;
  readonly split: Split | undefined;
}

/** Of one thread's share of a row: the elements that it may unroll, and the registers that it may keep values in. */
const maxUnrolled = 32;
const maxKept = 64;

/** Whether a launch's blocks each take a part of the reduced loop. */
export function isInParts({ walks, split }: LoopPlan): boolean {
  return split !== undefined && walks.roots[split.walk].length > 0;
}

/** The values along the row that one walk computes and a later one needs. */
function sharedBetween({ roots }: Walks): Value[] {
  const [computed, shared] = [new Set<Value>(), new Set<Value>()];
  for (const walk of roots) {
    const isNew = (value: Value): boolean => {
      if (computed.has(value)) shared.add(value);
      return alongRow(value) && !computed.has(value);
    };
    for (const value of valuesUnder(walk, isNew)) computed.add(value);
  }
  return [...shared];
}

export class LoopPrinter {
  private readonly top = new Scope();
  private readonly cell = new Scope(this.top, axes.outer | axes.inner);
  /** The lanes along the reduced loop, and along the inner one. */
  private readonly rowLanes: number;
  private readonly columnLanes: number;
  /** Of an unrolled walk. A row is then read once, and waits in registers for the later walks. */
  private readonly steps: number | undefined;
  private readonly kept = new Map<Value, { readonly name: string; filled: boolean }>();

  constructor(
    private readonly plan: LoopPlan,
    private readonly printer: CudaValuePrinter,
    mayUnroll: boolean,
  ) {
    const { domain, teams, walks, split } = plan;
    [this.rowLanes, this.columnLanes] = printer.axis === 'reduced' ? [printer.lanes, 1] : [1, printer.lanes];
    if (!mayUnroll || split !== undefined || typeof domain.reduced !== 'number') return;
    const steps = Math.ceil(domain.reduced / (teams.members * this.rowLanes));
    const shared = sharedBetween(walks);
    const elements = steps * printer.lanes;
    const registers = shared.reduce((total, { dtype }) => total + bytesPerElement[computedDType(dtype)] / 4, 0);
    if (elements > maxUnrolled || elements * registers > maxKept) return;
    this.steps = steps;
    for (const value of shared) this.kept.set(value, { name: printer.declare(value, this.cell, steps), filled: false });
  }

  /** `height`, `length` and `width` are the extents of the outer, reduced and inner loops. */
  print(): string[] {
    const { walks, split } = this.plan;
    const last = split?.walk ?? walks.phases.length;
    for (const phase of range(last)) this.reduce(phase, split === undefined);
    if (last < walks.phases.length) this.storeTotals(last);
    else this.storeResults();
    this.printCells();
    return this.top.lines;
  }

  /** Threads past the last cell repeat it and store nothing, since a barrier or a shuffle needs them all. */
  private printCells(): void {
    const { top, cell, columnLanes, plan } = this;
    const { threads, members, stride } = plan.teams;
    const perBlock = threads / members;
    const slot = `threadIdx.x / ${members * stride} * ${stride} + threadIdx.x % ${stride}`;
    const position =
      plan.domain.outer === 1
        ? `const Index outer = 0, inner = cell * ${columnLanes};`
        : `const Index outer = cell / across, inner = cell % across * ${columnLanes};`;
    top.lines.push(`const Index across = width / ${columnLanes}, cells = height * across;`);
    if (members === 1 && plan.split === undefined) {
      const loop = `for (Index cell = Index(blockIdx.x) * ${threads} + threadIdx.x; cell < cells; cell += Index(gridDim.x) * ${threads}) {`;
      top.addBlock(loop, [position, ...cell.lines], '}');
      return;
    }
    const shares = isInParts(plan) ? 'parts' : '1';
    top.lines.push(`const Index member = threadIdx.x / ${stride} % ${members};`);
    top.addBlock(
      `for (Index task = blockIdx.x; task < ceilDiv(cells, ${perBlock}u) * ${shares}; task += gridDim.x) {`,
      [
        `const Index part = task % ${shares}, own = task / ${shares} * ${perBlock} + ${slot};`,
        'const bool live = own < cells;',
        'const Index cell = live ? own : cells - 1;',
        position,
        ...cell.lines,
      ],
      '}',
    );
  }

  private get isAlone(): boolean {
    return this.plan.teams.members === 1 && this.plan.split === undefined;
  }

  /** Defines a phase's reductions, by a walk or from the totals that an earlier launch has left. */
  private reduce(phase: number, byWalking: boolean): void {
    const totals = this.accumulate(phase, byWalking);
    this.plan.walks.phases[phase].forEach((value, at) => {
      const total = this.printer.inLane(value, totals[at]);
      const result = rounded(value.dtype, total);
      if (result !== total) this.cell.lines.push(this.printer.assign(value, totals[at], result));
      this.cell.names.set(value, totals[at]);
    });
  }

  /** Returns the names of the team's totals. */
  private accumulate(phase: number, byWalking: boolean): string[] {
    const { printer, cell } = this;
    const { threads, members, stride } = this.plan.teams;
    const values = this.plan.walks.phases[phase];
    const totals = values.map((value) => {
      const name = printer.declare(value, cell);
      cell.lines.push(
        printer.assign(value, name, `${reductionType(value.name)}::identity<${scalarType(value.dtype)}>()`),
      );
      return name;
    });
    const add = (at: number, term: string, laned: boolean): string => {
      const total = printer.inLane(values[at], totals[at]);
      return printer.eachLane(`${total} = ${reductionType(values[at].name)}::combine(${total}, ${term});`, laned);
    };
    if (byWalking) {
      this.walk((step) => {
        for (const [at, { operands }] of values.entries()) {
          const line = add(at, printer.print(operands[0], step), printer.lanes > 1);
          step.lines.push(line);
        }
      });
    } else {
      const lines = values.map((value, at) => add(at, this.totalOfPart(value, 'other'), printer.isLaned(value)));
      cell.addBlock(`for (Index other = member; other < parts; other += ${members}) {`, lines, '}');
    }
    for (const [at, value] of members > 1 ? values.entries() : []) {
      const across = `acrossThreads<${reductionType(value.name)}, ${members}, ${threads}, ${stride}>`;
      cell.lines.push(printer.assign(value, totals[at], `${across}(${printer.inLane(value, totals[at])})`));
    }
    return totals;
  }

  private totalOfPart(value: Reduction, part: string): string {
    const [pointer] = this.printer.parameters.address(getKnown(this.plan.split?.totals ?? new Map(), value), 0);
    const column = this.printer.isLaned(value) ? `(cell * ${this.columnLanes} + lane)` : 'cell';
    return `${pointer}[${column} * parts + ${part}]`;
  }

  private storeTotals(phase: number): void {
    const { printer } = this;
    const totals = this.accumulate(phase, true);
    const lines = this.plan.walks.phases[phase].map((value, at) =>
      printer.eachLane(
        `${this.totalOfPart(value, 'part')} = ${printer.inLane(value, totals[at])};`,
        printer.isLaned(value),
      ),
    );
    this.cell.addBlock('if (live && member == 0) {', lines, '}');
  }

  private storeResults(): void {
    const { printer, cell } = this;
    const { spread, final } = this.plan.walks;
    if (spread.length > 0) this.walk((step) => spread.forEach((store) => printer.store(store, step)), !this.isAlone);
    const once = this.isAlone ? cell : new Scope(cell);
    for (const store of final) printer.store(store, once);
    if (once !== cell && final.length > 0) cell.addBlock('if (live && member == 0 && part == 0) {', once.lines, '}');
  }

  private walk(fill: (step: Scope) => void, liveOnly = false): void {
    const { printer, cell, steps, rowLanes } = this;
    const { members } = this.plan.teams;
    const step = new Scope(cell, axes.reduced);
    for (const [value, { name, filled }] of this.kept) if (filled) step.names.set(value, `${name}[step]`);
    fill(step);
    for (const [value, kept] of this.kept) {
      if (kept.filled || !step.names.has(value)) continue;
      step.lines.push(printer.assign(value, `${kept.name}[step]`, printer.print(value, step)));
      kept.filled = true;
    }
    const [member, jump] = [this.isAlone ? '0' : 'member', members * rowLanes];
    const inside = `${liveOnly ? 'live && ' : ''}reduced < length`;
    if (steps !== undefined) {
      const body = new Scope();
      body.lines.push(`const Index reduced = step * ${jump} + ${member} * ${rowLanes};`);
      body.addBlock(`if (${inside}) {`, step.lines, '}');
      cell.lines.push('#pragma unroll');
      cell.addBlock(`for (int step = 0; step < ${steps}; step++) {`, body.lines, '}');
      return;
    }
    const [first, by] = isInParts(this.plan) ? [`part * ${jump} + `, `parts * ${jump}`] : ['', jump];
    cell.lines.push(`#pragma unroll ${printer.lanes > 1 ? 2 : 4}`);
    cell.addBlock(
      `for (Index reduced = ${first}${member} * ${rowLanes}; ${inside}; reduced += ${by}) {`,
      step.lines,
      '}',
    );
  }
}

/** The workspaces of a split reduction. They hold totals in the type that they are computed in. */
export function totalsFor({ outer, inner }: Domain, { phases }: Walks, parts: number): Map<Value, Allocation> {
  const length = product([outer, inner, parts]);
  return new Map(phases.flat().map((value) => [value, { dtype: computedDType(value.dtype), length }]));
}
