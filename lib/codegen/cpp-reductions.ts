// Prints the walks of a kernel's reduced loop for a CPU.
import type { Store } from '../loops/body.js';
import { axes } from '../loops/position.js';
import type { FusedKernel } from '../loops/schedule.js';
import { valuesUnder } from '../loops/value.js';
import { bytesPerElement } from '../support/dtype.js';
import { rounded, vectorType } from './cpp-names.js';
import type { ValuePrinter } from './cpp-values.js';
import { reductionType } from './expressions.js';
import type { Parameters } from './parameters.js';
import { chooseParking } from './parking.js';
import type { Parking } from './parking.js';
import { Scope } from './scope.js';
import { walksOf } from './walks.js';
import type { Reduction } from './walks.js';

/** The totals of a block of columns are on the stack, several times over. */
const maxTotalsBytes = 2048;
const [narrowestBlock, widestBlock] = [16, 512];

const columnWalk = '[=, &call](i64 inner, int count, i64 begin, i64 end) TF_LAMBDA {';

export class ReductionPrinter {
  private readonly phases: readonly (readonly Reduction[])[];
  private readonly spread: readonly Store[];
  private readonly final: readonly Store[];
  private readonly parking: Parking | undefined;
  private readonly length: string;
  private readonly rows: string;

  constructor(
    kernel: FusedKernel,
    private readonly printer: ValuePrinter,
    parameters: Parameters,
  ) {
    const { phases, spread, final, roots } = walksOf(kernel);
    [this.phases, this.spread, this.final] = [phases, spread, final];
    this.parking = chooseParking(roots, spread);
    this.length = parameters.size(kernel.domain.reduced);
    this.rows = parameters.size(kernel.domain.outer);
  }

  get isNeeded(): boolean {
    return this.phases.length + this.spread.length > 0;
  }

  get blockWidth(): number {
    const bytes = this.phases.map((values) =>
      values.reduce((total, { dtype }) => total + Math.max(bytesPerElement[dtype], 4), 0),
    );
    const fitting = Math.floor(maxTotalsBytes / Math.max(1, ...bytes) / narrowestBlock) * narrowestBlock;
    return Math.min(Math.max(fitting, narrowestBlock), widestBlock);
  }

  /** The lanes lie along the row. */
  printAlongRow(row: Scope): void {
    const walk = (phase: number): string[] => {
      const loop = new Scope();
      const lines = this.step(phase, row, ', count');
      if (phase === this.phases.length && phase > 0) lines.push(...this.prefetches(row));
      loop.addBlock(this.printer.vectorLoop('begin, end'), lines, '});');
      return loop.lines;
    };
    this.phases.forEach((values, phase) => {
      const lines = [`Totals${phase} part;`, ...walk(phase), 'return part;'];
      this.declareTotals(phase, row);
      const driver = `reduceRow<Totals${phase}>(call, ${this.length}, [=, &call](i64 begin, i64 end) {`;
      row.addBlock(`const Totals${phase} totals${phase} = ${driver}`, lines, '});');
      values.forEach((value, index) =>
        this.printer.define(value, rounded(value.dtype, `totals${phase}.t${index}.acrossLanes()`), row),
      );
    });
    if (this.spread.length > 0) {
      const lines = walk(this.phases.length);
      row.addBlock(`forRow(call, ${this.length}, [=, &call](i64 begin, i64 end) {`, lines, '});');
    }
    for (const store of this.final) this.printer.store(store, row);
  }

  /** Each lane is a reduction of its own. */
  printAcrossRows(block: Scope): void {
    const [tail, columns] = [this.printer.hasTail, 'firstColumn, endColumn'];
    const walk = (phase: number): string[] => {
      const column = this.columnAfter(phase, block);
      column.addBlock('for (i64 reduced = begin; reduced < end; reduced++) {', this.step(phase, column, ''), '}');
      return column.lines;
    };
    this.phases.forEach((_, phase) => {
      const lines = [`Totals${phase} part;`, ...walk(phase), 'return part;'];
      this.declareTotals(phase, block);
      block.lines.push(`Columns<Totals${phase}, ${this.blockWidth}> columns${phase};`);
      const driver = `reduceColumns<${tail}>(call, columns${phase}, ${columns}, ${this.length}, ${columnWalk}`;
      block.addBlock(`const Totals${phase}* const totals${phase} = ${driver}`, lines, '});');
    });
    if (this.spread.length > 0) {
      const lines = walk(this.phases.length);
      block.addBlock(`forColumns<${tail}>(call, ${columns}, ${this.length}, ${columnWalk}`, lines, '});');
    }
    if (this.final.length > 0) {
      const column = this.columnAfter(this.phases.length, block);
      for (const store of this.final) this.printer.store(store, column);
      block.addBlock(this.printer.vectorLoop(columns), column.lines, '});');
    }
  }

  /** The first walk of a row waits for memory, and the last one computes. So the last one fetches for the next row. */
  private prefetches(row: Scope): string[] {
    const loads = valuesUnder(this.spread.map(({ value }) => value)).filter((value) => value.kind === 'load');
    const statements = [...loads, ...this.spread].flatMap(
      ({ allocation, position }) => this.printer.prefetchNextRow(allocation, position, row) ?? [],
    );
    if (statements.length === 0) return [];
    return [`if (prefetchesRows(${this.rows}, ${this.length})) { ${[...new Set(statements)].join(' ')} }`];
  }

  /** The scope of one vector of columns, with the totals of the earlier phases. */
  private columnAfter(phases: number, block: Scope): Scope {
    const column = new Scope(block, axes.inner);
    this.phases.slice(0, phases).forEach((values, phase) => {
      values.forEach((value, index) => {
        const total = `totals${phase}[u64(inner - firstColumn) / lanes].t${index}.value`;
        this.printer.define(value, rounded(value.dtype, total), column);
      });
    });
    return column;
  }

  /** One step of a phase's walk. The walk after the last phase stores. */
  private step(phase: number, outside: Scope, liveLanes: string): string[] {
    const { parking, printer } = this;
    const scope = new Scope(outside, axes.reduced);
    if (parking !== undefined && phase >= parking.walk) {
      const { allocation, position, value } = parking.store;
      if (phase === parking.walk) printer.store(parking.store, scope);
      else printer.define(value, printer.load(allocation, position, scope), scope);
    }
    if (phase === this.phases.length) for (const store of this.spread) printer.store(store, scope);
    this.phases[phase]?.forEach((value, index) => {
      const term = printer.print(value.operands[0], scope);
      scope.lines.push(`part.t${index}.add(${term}${liveLanes});`);
    });
    return scope.lines;
  }

  private declareTotals(phase: number, scope: Scope): void {
    const fields = this.phases[phase].map(
      ({ name, dtype }, index) => `Total<${reductionType(name)}, ${vectorType(dtype)}> t${index};`,
    );
    const merges = fields.map((_, index) => `t${index}.merge(other.t${index});`);
    const merge = `void merge(const Totals${phase}& other) { ${merges.join(' ')} }`;
    scope.addBlock(`struct Totals${phase} {`, [...fields, merge], '};');
  }
}
