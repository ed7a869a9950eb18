// Prints values as C++ vectors, each once and outside the loops that it does not depend on.
import { atomsOf, formatTerms, fromAtom, plus, substitute, termsOf } from '../ir/size.js';
import type { Atom } from '../ir/size.js';
import { accessOf, fillsVectors, tileOrigin, transposedStride } from '../loops/access.js';
import type { Store } from '../loops/body.js';
import type { Domain } from '../loops/domain.js';
import { vectorAxisOf } from '../loops/loops.js';
import { axes, axesOf, Division, LoopVariable, Varying } from '../loops/position.js';
import type { Axis, Position } from '../loops/position.js';
import { Indirect } from '../loops/value.js';
import type { Value } from '../loops/value.js';
import type { Allocation } from '../program/place.js';
import { getOrAdd } from '../support/collections.js';
import { dtypeName, vectorType } from './cpp-names.js';
import { printOperation } from './expressions.js';
import type { Parameters } from './parameters.js';
import type { Scope } from './scope.js';

/** Tiles are on the stack, and more would not stay in the first-level cache. */
const maxTiles = 6;

export class ValuePrinter {
  /** The last vector of a row may have dead lanes. */
  readonly hasTail: boolean;
  /** The loop that lies along the lanes. Inside it, `count` is the number of live ones. */
  private readonly vectorAxis: Axis;
  private variables = 0;
  private tile: Scope | undefined;
  private tilesLeft = maxTiles;

  constructor(
    private readonly parameters: Parameters,
    domain: Domain,
    private readonly aligned: boolean,
  ) {
    this.vectorAxis = vectorAxisOf(domain);
    this.hasTail = !(aligned && fillsVectors(domain[this.vectorAxis]));
  }

  vectorLoop(bounds: string): string {
    return `forVectors<${this.hasTail}>(${bounds}, [&](i64 ${this.vectorAxis}, int count) TF_LAMBDA {`;
  }

  /** From now on, a transposed operand is first copied into a tile in this scope. */
  transposeInto(tile: Scope): void {
    this.tile = tile;
  }

  /** Defines the value if it is not yet, and returns its name. */
  print(value: Value, inside: Scope): string {
    const scope = inside.homeOf(value.axes);
    return scope.names.get(value) ?? this.define(value, this.expression(value, scope), scope);
  }

  define(value: Value, expression: string, scope: Scope): string {
    const name = `v${this.variables++}`;
    scope.lines.push(`const ${vectorType(value.dtype)} ${name} = ${expression};`);
    scope.names.set(value, name);
    return name;
  }

  load(allocation: Allocation, at: Position, scope: Scope): string {
    const [pointer, position] = this.parameters.address(allocation, at);
    const dtype = dtypeName(allocation.dtype);
    const access = accessOf(position, this.vectorAxis, this.aligned);
    if (access === 'scattered') {
      return (
        this.loadFromTile(dtype, pointer, position) ??
        `loadLanes<${dtype}>(${pointer}, count, ${this.perLane(position, scope)})`
      );
    }
    const address = `${pointer} + (${this.position(position, scope)})`;
    return access === 'uniform' ? `loadSplat<${dtype}>(${address})` : `load<${dtype}>(${address}, count)`;
  }

  store({ allocation, position: at, value }: Store, scope: Scope): void {
    const name = this.print(value, scope);
    const [pointer, position] = this.parameters.address(allocation, at);
    const dtype = dtypeName(allocation.dtype);
    const access = accessOf(position, this.vectorAxis, this.aligned);
    const line =
      access === 'scattered'
        ? `storeLanes<${dtype}>(${pointer}, ${name}, count, ${this.perLane(position, scope)});`
        : `store<${dtype}>(${pointer} + (${this.position(position, scope)}), ${name}, ${access === 'uniform' ? 1 : 'count'});`;
    scope.lines.push(line);
  }

  /** The statement that fetches what the same vector of the next row will touch, if that is a plain run of memory. */
  prefetchNextRow(allocation: Allocation, at: Position, scope: Scope): string | undefined {
    const [pointer, position] = this.parameters.address(allocation, at);
    if (!(axesOf(position) & axes.outer) || accessOf(position, this.vectorAxis, this.aligned) !== 'contiguous') return;
    if (atomsOf(position).some((atom) => atom instanceof Varying && !(atom instanceof LoopVariable))) return;
    const next = substitute(position, (atom) =>
      atom instanceof LoopVariable && atom.axis === 'outer' ? plus(fromAtom(atom), 1) : fromAtom(atom),
    );
    return `prefetchToL2(${pointer} + (${this.position(next, scope)}));`;
  }

  /** The statement that fetches a contiguous row which an index names. */
  prefetchIndexedRow(allocation: Allocation, at: Position, length: string, scope: Scope): string | undefined {
    const [pointer, position] = this.parameters.address(allocation, at);
    const atoms = atomsOf(position);
    const isPlain = (atom: Atom): boolean => !(atom instanceof Division && this.isAlongLanes(atom));
    if (!atoms.some((atom) => atom instanceof Indirect) || !atoms.every(isPlain)) return;
    if (accessOf(position, this.vectorAxis, this.aligned) !== 'contiguous') return;
    return `prefetchRow(${pointer} + (${this.position(tileOrigin(position), scope)}), ${length});`;
  }

  private loadFromTile(dtype: string, pointer: string, position: Position): string | undefined {
    const { tile } = this;
    const stride = tile && this.tilesLeft > 0 ? transposedStride(position) : undefined;
    if (tile === undefined || stride === undefined) return undefined;
    this.tilesLeft--;
    const origin = tileOrigin(position);
    const step = `(${this.position(stride, tile)})`;
    const corner = `${pointer} + (${this.position(origin, tile)} + firstRow + firstColumn * ${step})`;
    const name = `t${this.variables++}`;
    tile.lines.push(`const Tile<${dtype}> ${name}(${corner}, ${step}, endRow - firstRow, endColumn - firstColumn);`);
    return `${name}.at(reduced - firstRow, inner - firstColumn)`;
  }

  private isAlongLanes(item: { readonly axes: number }): boolean {
    return (item.axes & axes[this.vectorAxis]) !== 0;
  }

  private expression(value: Value, scope: Scope): string {
    const operands = value.operands.map((operand) => this.print(operand, scope));
    // Outside the vector loop all lanes are equal, and all are live.
    const count = this.isAlongLanes(value) ? 'count' : 'lanes';
    switch (value.kind) {
      case 'scalar':
        return `fromScalar<${dtypeName(value.dtype)}>(${this.parameters.scalar(value, value.value)})`;
      case 'load':
        return this.load(value.allocation, value.position, scope);
      case 'position': {
        const access = accessOf(value.position, this.vectorAxis, this.aligned);
        if (access === 'scattered') return `fromLanes<I64>(count, ${this.perLane(value.position, scope)})`;
        return `${access === 'uniform' ? 'splat<I64>' : 'counting'}(${this.position(value.position, scope)})`;
      }
      case 'product':
        return `load<${dtypeName(value.dtype)}>(products + (inner - firstColumn), count)`;
      case 'cast':
      case 'pointwise':
        return printOperation(value, operands, `call, ${count}`);
      case 'checkedIndex': {
        const check = (lane: string): string =>
          `op::checkedIndex(call, Fault::${value.origin}, ${operands[0]}[${lane}], ${this.parameters.size(value.limit)})`;
        if (!this.isAlongLanes(value)) return `splat<I64>(${check('0')})`;
        return `fromLanes<I64>(count, [&](int lane) TF_LAMBDA { return ${check('lane')}; })`;
      }
      case 'reduce':
        break;
    }
    throw new Error('a reduction is used before its loop');
  }

  private perLane(position: Position, scope: Scope): string {
    return `[&](int lane) TF_LAMBDA { return ${this.position(position, scope, true)}; }`;
  }

  /** Of the first lane, unless it is `perLane`. */
  private position(position: Position, scope: Scope, perLane = false): string {
    return formatTerms(termsOf(position), (atom) => {
      if (atom instanceof LoopVariable) return perLane && this.isAlongLanes(atom) ? `(${atom.axis} + lane)` : atom.axis;
      if (atom instanceof Indirect)
        return `${this.print(atom.value, scope)}[${perLane && this.isAlongLanes(atom) ? 'lane' : 0}]`;
      return atom instanceof Division ? this.division(atom, scope, perLane) : this.parameters.symbol(atom);
    });
  }

  private division(atom: Division, inside: Scope, perLane: boolean): string {
    const scope = inside.homeOf(atom.axes);
    const text = (): string =>
      `(${this.position(atom.dividend, scope, perLane)}) ${atom.operator} (${this.parameters.size(atom.divisor)})`;
    if (perLane && this.isAlongLanes(atom)) return `(${text()})`;
    return getOrAdd(scope.names, atom.key, () => {
      const expression = text();
      const name = `i${this.variables++}`;
      scope.lines.push(`const i64 ${name} = ${expression};`);
      return name;
    });
  }
}
