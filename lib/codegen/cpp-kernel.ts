// Prints one fused kernel. The loops, the threads and the arithmetic are in native/kernels; this only arranges them.
import { times } from '../ir/size.js';
import type { Size } from '../ir/size.js';
import { fillsVectors } from '../loops/access.js';
import { axes } from '../loops/position.js';
import type { FusedKernel } from '../loops/schedule.js';
import { costOf, valuesUnder } from '../loops/value.js';
import type { Value } from '../loops/value.js';
import { range } from '../support/collections.js';
import { dtypeName, rounded, vectorType } from './cpp-names.js';
import { ValuePrinter } from './cpp-values.js';
import { Parameters } from './parameters.js';
import { chooseParking } from './parking.js';
import { Scope } from './scope.js';

export interface PrintedKernel {
  /** What goes between the function's braces. */
  readonly body: string;
  readonly parameters: Parameters;
  readonly work: Size;
}

/** A matmul's own operands and sizes come before its epilogue's. */
export interface Core {
  readonly operands: number;
  readonly sizes: number;
  /** Every block of products starts at a multiple of the widest vector. */
  readonly aligned: boolean;
}

type Reduction = Extract<Value, { kind: 'reduce' }>;

const rowRange = 'i64 firstRow, i64 endRow';

class KernelPrinter {
  private readonly parameters = new Parameters();
  private readonly printer: ValuePrinter;
  private readonly reductions: readonly Reduction[];
  private readonly cost: number;
  /** The lanes lie along the reduced loop. Otherwise each lane is a reduction of its own. */
  private readonly alongRows: boolean;
  private readonly aligned: boolean;

  constructor(
    private readonly kernel: FusedKernel,
    private readonly core: Core,
  ) {
    const { domain, stores } = kernel;
    const values = valuesUnder(stores.map((store) => store.value));
    this.reductions = values.filter((value) => value.kind === 'reduce');
    this.cost = values.reduce((total, value) => total + costOf(value), stores.length);
    this.alongRows = domain.inner === 1 && domain.reduced !== 1;
    this.aligned = core.aligned;
    this.printer = new ValuePrinter(this.parameters, this.alongRows ? 'reduced' : 'inner', this.aligned);
  }

  print(): PrintedKernel {
    const { domain, matmul } = this.kernel;
    const task = new Scope();
    const row = new Scope(task, axes.outer);
    if (matmul) {
      const values = `(const Stored<${dtypeName(matmul.dtype)}>*)block.values`;
      row.lines.push(`const auto* products = ${values} + (outer - firstRow) * block.stride;`);
    }
    if (this.alongRows) {
      this.printPoint(row);
    } else {
      const column = new Scope(row, axes.inner);
      this.printPoint(column);
      row.addBlock(this.vectorLoop('inner', 'firstColumn, endColumn'), column.lines, '});');
    }
    task.addBlock('for (i64 outer = firstRow; outer < endRow; outer++) {', row.lines, '}');

    const opening = this.opening();
    const whole = new Scope();
    if (!matmul) whole.lines.push(...this.sizeDeclarations());
    whole.addBlock(opening, [...this.declarations(), ...task.lines], '});');
    const work = times(times(times(domain.outer, domain.reduced), domain.inner), this.cost);
    return { body: whole.lines.map((line) => `  ${line}\n`).join(''), parameters: this.parameters, work };
  }

  private opening(): string {
    const { domain, matmul } = this.kernel;
    if (matmul) return 'call.matmul(call, [](const Call& call, const ProductBlock& block) {';
    const size = (value: Size): string => this.parameters.size(value);
    if (this.alongRows)
      return `parallelRows(call, ${size(domain.outer)}, ${size(domain.reduced)}, ${this.cost}, [&](${rowRange}) {`;
    const grid = `${size(domain.outer)}, ${size(domain.inner)}, ${size(times(domain.reduced, this.cost))}`;
    return `parallelGrid(call, ${grid}, [&](${rowRange}, i64 firstColumn, i64 endColumn) {`;
  }

  private sizeDeclarations(): string[] {
    return this.parameters.sizes.map((_, index) => `const i64 s${index} = call.sizes[${this.core.sizes + index}];`);
  }

  /** Inside the task, where they can stay in registers: any store might change what a lambda has captured. */
  private declarations(): string[] {
    const pointers = this.parameters.places.map(
      ({ allocation: { dtype } }, index) =>
        `auto* const p${index} = (Stored<${dtypeName(dtype)}>*)call.operands[${this.core.operands + index}].data;`,
    );
    const bounds = this.kernel.matmul ? ['firstRow', 'endRow', 'firstColumn', 'endColumn'] : [];
    return [...bounds.map((name) => `const i64 ${name} = block.${name};`), ...this.sizeDeclarations(), ...pointers];
  }

  private vectorLoop(axis: 'inner' | 'reduced', bounds: string): string {
    const hasTail = !(this.aligned && fillsVectors(this.kernel.domain[axis]));
    return `forVectors<${hasTail}>(${bounds}, [&](i64 ${axis}, int count) TF_LAMBDA {`;
  }

  /** A loop over the reduced axis from `begin` to `end`. */
  private walk(point: Scope, fill: (scope: Scope) => void): string[] {
    const scope = new Scope(point, axes.reduced);
    fill(scope);
    const loop = new Scope();
    if (this.alongRows) loop.addBlock(this.vectorLoop('reduced', 'begin, end'), scope.lines, '});');
    else loop.addBlock('for (i64 reduced = begin; reduced < end; reduced++) {', scope.lines, '}');
    return loop.lines;
  }

  /** All that happens for one point of the outer and inner loops: a walk for each phase of reductions, then the stores. */
  private printPoint(point: Scope): void {
    const { domain, stores } = this.kernel;
    const phases = range(Math.max(0, ...this.reductions.map((value) => value.phase)), 1).map((phase) =>
      this.reductions.filter((value) => value.phase === phase),
    );
    const spread = stores.filter((store) => !store.reduced && domain.reduced !== 1);
    const walks = [
      ...phases.map((values) => values.map((value) => value.operands[0])),
      spread.map((store) => store.value),
    ];
    const parking = chooseParking(walks, spread);
    const exchangeParked = (walk: number, scope: Scope): void => {
      if (parking === undefined || walk < parking.walk) return;
      const { allocation, position, value } = parking.store;
      if (walk === parking.walk) this.printer.store(parking.store, scope);
      else this.printer.define(value, this.printer.load(allocation, position, scope), scope);
    };

    phases.forEach((values, walk) => this.printReductions(values, point, (scope) => exchangeParked(walk, scope)));
    if (spread.length > 0) {
      const lines = this.walk(point, (scope) => {
        exchangeParked(phases.length, scope);
        for (const store of spread) this.printer.store(store, scope);
      });
      const length = this.parameters.size(domain.reduced);
      if (this.alongRows) point.addBlock(`forRow(call, ${length}, [=, &call](i64 begin, i64 end) {`, lines, '});');
      else point.addBlock('{', [`const i64 begin = 0, end = ${length};`, ...lines], '}');
    }
    for (const store of stores) if (!spread.includes(store)) this.printer.store(store, point);
  }

  private printReductions(values: readonly Reduction[], point: Scope, beginWalk: (scope: Scope) => void): void {
    const [type, totals] = [`Totals${values[0].phase}`, `totals${values[0].phase}`];
    const lines = this.walk(point, (scope) => {
      beginWalk(scope);
      values.forEach((value, index) => {
        const term = this.printer.print(value.operands[0], scope);
        scope.lines.push(`part.t${index}.add(${term}${this.alongRows ? ', count' : ''});`);
      });
    });
    const fields = values.map(
      ({ name, dtype }, index) => `Total<${name[0].toUpperCase()}${name.slice(1)}, ${vectorType(dtype)}> t${index};`,
    );
    const merges = values.map((_, index) => `t${index}.merge(other.t${index});`);
    point.addBlock(`struct ${type} {`, [...fields, `void merge(const ${type}& other) { ${merges.join(' ')} }`], '};');

    const length = this.parameters.size(this.kernel.domain.reduced);
    const driver = this.alongRows ? `reduceRow<${type}>(call, ${length}` : `reduceColumns<${type}>(${length}`;
    point.addBlock(
      `const ${type} ${totals} = ${driver}, [=, &call](i64 begin, i64 end) {`,
      [`${type} part;`, ...lines, 'return part;'],
      '});',
    );
    values.forEach((value, index) => {
      const total = `${totals}.t${index}.${this.alongRows ? 'acrossLanes()' : 'value'}`;
      this.printer.define(value, rounded(value.dtype, total), point);
    });
  }
}

export function printKernel(kernel: FusedKernel, core: Core = { operands: 0, sizes: 0, aligned: true }): PrintedKernel {
  return new KernelPrinter(kernel, core).print();
}
