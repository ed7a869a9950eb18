// Prints one fused kernel. The loops, the threads and the arithmetic are in native/kernels; this only arranges them.
import { times } from '../ir/size.js';
import type { Size } from '../ir/size.js';
import { vectorAxisOf } from '../loops/loops.js';
import { axes } from '../loops/position.js';
import type { FusedKernel } from '../loops/schedule.js';
import { costOf, valuesUnder } from '../loops/value.js';
import type { Value } from '../loops/value.js';
import type { Choice } from '../program/abi.js';
import { range } from '../support/collections.js';
import { dtypeName } from './cpp-names.js';
import { ReductionPrinter } from './cpp-reductions.js';
import { ValuePrinter } from './cpp-values.js';
import { Parameters } from './parameters.js';
import { Scope } from './scope.js';

export interface PrintedKernel {
  /** What goes between the function's braces. */
  readonly body: string;
  readonly parameters: Parameters;
  readonly work: Size;
}

/** A core's own operands and sizes come before its epilogue's. */
export interface Core {
  readonly name: Choice<'Core'>;
  readonly operands: number;
  readonly sizes: number;
  /** Every block of products starts at a multiple of the widest vector. */
  readonly aligned: boolean;
}

const rowRange = 'i64 firstRow, i64 endRow';
const columnRange = 'i64 firstColumn, i64 endColumn';
const rowLoop = 'for (i64 outer = firstRow; outer < endRow; outer++) {';

class KernelPrinter {
  private readonly parameters = new Parameters();
  private readonly printer: ValuePrinter;
  private readonly cost: number;

  constructor(
    private readonly kernel: FusedKernel,
    private readonly core: Core | undefined,
  ) {
    const { domain, stores } = kernel;
    const values = valuesUnder(stores.map((store) => store.value));
    this.cost = values.reduce((total, value) => total + costOf(value), stores.length);
    this.printer = new ValuePrinter(this.parameters, domain, core?.aligned ?? true);
  }

  print(): PrintedKernel {
    const { domain, matmul } = this.kernel;
    const task = new Scope();
    const opening = this.printTask(task);
    const whole = new Scope();
    if (!matmul) whole.lines.push(...this.sizeDeclarations());
    whole.addBlock(opening, [...this.declarations(), ...task.lines], '});');
    const work = times(times(times(domain.outer, domain.reduced), domain.inner), this.cost);
    return { body: whole.lines.map((line) => `  ${line}\n`).join(''), parameters: this.parameters, work };
  }

  /** Returns the call that the task is the last argument of. */
  private printTask(task: Scope): string {
    const { kernel, cost } = this;
    const [outer, reduced, inner] = Object.values(kernel.domain).map((size) => this.parameters.size(size));
    const row = new Scope(task, axes.outer);
    if (kernel.tiled) {
      this.printTile(row);
      task.lines.push(...row.lines);
      return `parallelTiles(call, ${outer}, ${reduced}, ${inner}, ${cost}, [&](i64 outer, ${rowRange}, ${columnRange}) {`;
    }
    const [{ row: index }] = kernel.stores;
    if (index !== undefined) {
      this.printScatter(index, task, outer, inner);
      return `parallelScatter(call, ${outer}, ${inner}, ${cost}, [&](const Ownership owned) {`;
    }
    const reductions = new ReductionPrinter(kernel, this.printer, this.parameters);
    if (vectorAxisOf(kernel.domain) === 'reduced') {
      reductions.printAlongRow(row);
      task.addBlock(rowLoop, row.lines, '}');
      return `parallelRows(call, ${outer}, ${reduced}, ${cost}, [&](${rowRange}) {`;
    }
    if (reductions.isNeeded) {
      reductions.printAcrossRows(row);
      task.lines.push(...row.lines);
      const sizes = `${outer}, ${reduced}, ${inner}, ${reductions.blockWidth}, ${cost}`;
      return `parallelColumns(call, ${sizes}, [&](i64 outer, ${columnRange}) {`;
    }
    if (kernel.matmul) {
      const values = `(const Stored<${dtypeName(kernel.matmul.dtype)}>*)block.values`;
      row.lines.push(`const auto* products = ${values} + (outer - firstRow) * block.stride;`);
    }
    this.printColumns(row);
    task.addBlock(rowLoop, row.lines, '}');
    if (this.core)
      return `call.runCore(call, Core::${this.core.name}, [](const Call& call, const ProductBlock& block) {`;
    return `parallelGrid(call, ${outer}, ${inner}, ${cost}, [&](${rowRange}, ${columnRange}) {`;
  }

  private printColumns(row: Scope, bounds = 'firstColumn, endColumn'): void {
    const column = new Scope(row, axes.inner);
    for (const store of this.kernel.stores) this.printer.store(store, column);
    row.addBlock(this.printer.vectorLoop(bounds), column.lines, '});');
  }

  private printScatter(index: Value, task: Scope, steps: string, length: string): void {
    const [target, ahead, row] = range(3).map(() => new Scope(task, axes.outer));
    target.lines.push(`return ${this.printer.print(index, target)}[0];`);
    const [store] = this.kernel.stores;
    const loads = valuesUnder([store.value]).filter((value) => value.kind === 'load');
    const fetches = [...loads, store].flatMap(
      ({ allocation, position }) => this.printer.prefetchIndexedRow(allocation, position, length, ahead) ?? [],
    );
    ahead.lines.push(...new Set(fetches));
    this.printColumns(row, `0, ${length}`);
    for (const [name, { lines }] of Object.entries({ target, ahead, row }))
      task.addBlock(`const auto ${name} = [&](i64 outer) TF_LAMBDA {`, lines, '};');
    task.lines.push(`owned.forEach(${steps}, target, ahead, row);`);
  }

  private printTile(tile: Scope): void {
    const row = new Scope(tile, axes.reduced);
    this.printer.transposeInto(tile);
    this.printColumns(row);
    tile.addBlock('for (i64 reduced = firstRow; reduced < endRow; reduced++) {', row.lines, '}');
  }

  private sizeDeclarations(): string[] {
    const first = this.core?.sizes ?? 0;
    return this.parameters.sizes.map((_, index) => `const i64 s${index} = call.sizes[${first + index}];`);
  }

  /** Inside the task, where they can stay in registers: any store might change what a lambda has captured. */
  private declarations(): string[] {
    const first = this.core?.operands ?? 0;
    const pointers = this.parameters.places.map(
      ({ allocation: { dtype } }, index) =>
        `auto* const p${index} = (Stored<${dtypeName(dtype)}>*)call.operands[${first + index}].data;`,
    );
    const bounds = this.kernel.matmul ? ['firstRow', 'endRow', 'firstColumn', 'endColumn'] : [];
    return [...bounds.map((name) => `const i64 ${name} = block.${name};`), ...this.sizeDeclarations(), ...pointers];
  }
}

export function printKernel(kernel: FusedKernel, core?: Core): PrintedKernel {
  return new KernelPrinter(kernel, core).print();
}
