// Prints values for one GPU thread, each once and outside the loops that it does not depend on. A value that differs
// between the thread's lanes is an array.
import { accessOf, tileOrigin, transposedStride } from '../loops/access.js';
import type { Store } from '../loops/body.js';
import { axes, axesOf, LoopVariable } from '../loops/position.js';
import type { Axis, Division, Position, Varying } from '../loops/position.js';
import { Indirect } from '../loops/value.js';
import type { Value } from '../loops/value.js';
import { getOrAdd } from '../support/collections.js';
import { dtypeName, scalarType } from './cpp-names.js';
import { packMultiples } from './cuda-access.js';
import type { CudaParameters } from './cuda-parameters.js';
import { printOperation } from './expressions.js';
import type { Scope } from './scope.js';

type Load = Extract<Value, { kind: 'load' }>;

/** This many of 64-bit elements fit in a block's shared memory. */
const maxTiles = 5;

export class CudaValuePrinter {
  private readonly laned = new Map<Value, boolean>();
  private variables = 0;
  private tile: Scope | undefined;
  private tilesLeft = maxTiles;

  constructor(
    readonly parameters: CudaParameters,
    readonly axis: Axis,
    readonly lanes: number,
  ) {}

  /** From now on, a transposed operand is first copied into shared memory in this scope. */
  transposeInto(tile: Scope): void {
    this.tile = tile;
  }

  isLaned(value: Value): boolean {
    return getOrAdd(this.laned, value, () => {
      if (this.lanes === 1 || (value.axes & axes[this.axis]) === 0) return false;
      if ('position' in value) return accessOf(value.position, this.axis, true) !== 'uniform';
      return value.kind === 'reduce' || value.operands.some((operand) => this.isLaned(operand));
    });
  }

  /** Runs a statement for each lane. */
  eachLane(statement: string, laned = this.lanes > 1): string {
    return laned ? `TF_LANES(${this.lanes}) ${statement}` : statement;
  }

  /** Declares a variable for a value, or one for each of `steps`. */
  declare(value: Value, scope: Scope, steps?: number): string {
    const name = `v${this.variables++}`;
    const extents = [steps ?? [], this.isLaned(value) ? this.lanes : []].flat();
    scope.lines.push(`${scalarType(value.dtype)} ${name}${extents.map((extent) => `[${extent}]`).join('')};`);
    return name;
  }

  inLane(value: Value, name: string): string {
    return this.isLaned(value) ? `${name}[lane]` : name;
  }

  assign(value: Value, name: string, expression: string): string {
    return this.eachLane(`${this.inLane(value, name)} = ${expression};`, this.isLaned(value));
  }

  /** Defines the value if it is not yet, and returns what it is in the lane at hand. */
  print(value: Value, inside: Scope): string {
    return this.inLane(value, this.nameOf(value, inside));
  }

  store({ allocation, position: at, value }: Store, scope: Scope): void {
    const name = this.nameOf(value, scope);
    const [pointer, position] = this.parameters.address(allocation, at);
    const dtype = dtypeName(allocation.dtype);
    const laned = this.lanes > 1 && (axesOf(at) & axes[this.axis]) !== 0;
    if (!laned || !this.isPack(at)) {
      const target = `${pointer}[${this.position(position, scope, laned)}]`;
      scope.lines.push(this.eachLane(`${target} = narrow<${dtype}>(${this.inLane(value, name)});`, laned));
      return;
    }
    const values = this.isLaned(value) ? name : `{${Array<string>(this.lanes).fill(name).join(', ')}}`;
    scope.lines.push(`storeLanes<${dtype}>(${pointer} + (${this.position(position, scope, false)}), ${values});`);
  }

  private isPack(position: Position): boolean {
    return packMultiples(position, this.axis, this.lanes) !== undefined;
  }

  private nameOf(value: Value, inside: Scope): string {
    const scope = inside.homeOf(value.axes);
    return getOrAdd(scope.names, value, () => {
      if (value.kind === 'load' && this.isLaned(value) && this.isPack(value.position))
        return this.loadPack(value, scope);
      const expression = this.expression(value, scope);
      if (!this.isLaned(value)) {
        scope.lines.push(`const ${scalarType(value.dtype)} v${this.variables} = ${expression};`);
        return `v${this.variables++}`;
      }
      const name = this.declare(value, scope);
      scope.lines.push(this.assign(value, name, expression));
      return name;
    });
  }

  private loadPack(value: Load, scope: Scope): string {
    const [pointer, position] = this.parameters.address(value.allocation, value.position);
    const address = `${pointer} + (${this.position(position, scope, false)})`;
    const name = this.declare(value, scope);
    scope.lines.push(`loadLanes<${dtypeName(value.dtype)}>(${address}, ${name});`);
    return name;
  }

  private load(value: Load, scope: Scope): string {
    const [pointer, position] = this.parameters.address(value.allocation, value.position);
    const dtype = dtypeName(value.dtype);
    const stored =
      this.loadFromTile(dtype, pointer, position) ??
      `${pointer}[${this.position(position, scope, this.isLaned(value))}]`;
    return `widen<${dtype}>(${stored})`;
  }

  private loadFromTile(dtype: string, pointer: string, position: Position): string | undefined {
    const { tile } = this;
    const stride = tile && this.tilesLeft > 0 ? transposedStride(position) : undefined;
    if (tile === undefined || stride === undefined || stride === 0) return undefined;
    this.tilesLeft--;
    const step = `Index(${this.position(stride, tile, false)})`;
    const corner = `${pointer} + (${this.position(tileOrigin(position), tile, false)} + firstRow + firstColumn * ${step})`;
    const name = `t${this.variables++}`;
    tile.lines.push(
      `__shared__ Tile<Stored<${dtype}>> ${name};`,
      `${name}.fill(${corner}, ${step}, length - firstRow, width - firstColumn);`,
    );
    return `${name}.at[reduced - firstRow][inner - firstColumn]`;
  }

  private expression(value: Value, scope: Scope): string {
    const operands = value.operands.map((operand) => this.print(operand, scope));
    switch (value.kind) {
      case 'scalar':
        return `fromScalar<${dtypeName(value.dtype)}>(${this.parameters.scalar(value, value.value)})`;
      case 'load':
        return this.load(value, scope);
      case 'position':
        // Unlike an address, it may be negative or large.
        return this.parameters.position(
          value.position,
          'i64',
          (atom) => `i64(${this.varying(atom, scope, this.isLaned(value))})`,
        );
      case 'cast':
      case 'pointwise':
        return printOperation(value, operands, 'faults');
      case 'checkedIndex': {
        const limit = this.parameters.position(value.limit, 'i64', String);
        return `checkedIndex(faults, Fault::${value.origin}, ${operands[0]}, ${limit})`;
      }
      case 'product':
      case 'reduce':
        break;
    }
    throw new Error(`a ${value.kind} is used before it is computed`);
  }

  /** Of the first lane, unless it is `perLane`. */
  private position(position: Position, scope: Scope, perLane: boolean): string {
    return this.parameters.position(position, 'Index', (atom) => this.varying(atom, scope, perLane));
  }

  private varying(atom: Varying, scope: Scope, perLane: boolean): string {
    if (atom instanceof LoopVariable) return perLane && atom.axis === this.axis ? `(${atom.axis} + lane)` : atom.axis;
    if (atom instanceof Indirect) return `Index(${this.print(atom.value, scope)})`;
    const { dividend, operator, divisor } = atom as Division;
    const size = this.parameters.sizeFor(`divisor ${divisor.toString()}`, divisor);
    return `(Index(${this.position(dividend, scope, perLane)}) ${operator} ${size})`;
  }
}
