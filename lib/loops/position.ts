// Positions inside a kernel's loops: polynomials over loop variables and sizes, with whole division where a reshape
// needs it. Most divisions cancel, so a chain of views usually costs nothing.
import type { Layout } from '../ir/layout.js';
import { groupDims } from '../ir/shape.js';
import type { Shape } from '../ir/shape.js';
import {
  atomsOf,
  fromAtom,
  fromTerms,
  identical,
  minus,
  plus,
  splitMultiple,
  substitute,
  termsOf,
  times,
} from '../ir/size.js';
import type { Atom, Size } from '../ir/size.js';

export type Position = Size;

/** Every kernel has these three loops. A set of them is a sum of these bits. */
export const axes = { outer: 1, reduced: 2, inner: 4 } as const;

export type Axis = keyof typeof axes;

/** Something that changes as the loops run, and is at least 0 and less than `extent`. */
export abstract class Varying implements Atom {
  constructor(
    readonly key: string,
    readonly extent: Size,
    readonly axes: number,
  ) {}
}

export class LoopVariable extends Varying {
  constructor(
    readonly axis: Axis,
    extent: Size,
  ) {
    super(axis, extent, axes[axis]);
  }
}

export class Division extends Varying {
  constructor(
    readonly operator: '/' | '%',
    readonly dividend: Position,
    readonly divisor: Size,
    extent: Size,
  ) {
    super(`((${dividend.toString()})${operator}(${divisor.toString()}))`, extent, axesOf(dividend));
  }
}

export function axesOf(position: Position): number {
  return atomsOf(position).reduce((all, atom) => (atom instanceof Varying ? all | atom.axes : all), 0);
}

export function loopPosition(axis: Axis, extent: Size): Position {
  return extent === 1 ? 0 : fromAtom(new LoopVariable(axis, extent));
}

function plainlyNonNegative(size: Size): boolean {
  return termsOf(size).every((term) => term.coefficient > 0);
}

function plainlyBelow(position: Position, limit: Size): boolean {
  const highest = substitute(position, (atom) => (atom instanceof Varying ? minus(atom.extent, 1) : fromAtom(atom)));
  return plainlyNonNegative(minus(minus(limit, 1), highest));
}

/** `quotients` bounds the quotient. */
function divide(position: Position, divisor: Size, quotients: Size): [quotient: Position, remainder: Position] {
  if (typeof position === 'number' && typeof divisor === 'number')
    return [Math.floor(position / divisor), position % divisor];
  const split = splitMultiple(position, divisor);
  // C++ rounds towards zero, so only a rest that cannot be negative may be divided alone.
  const { quotient, rest } =
    plainlyNonNegative(split.rest) && plainlyNonNegative(split.quotient) ? split : { quotient: 0, rest: position };
  if (rest === 0 || plainlyBelow(rest, divisor)) return [quotient, rest];
  const whole = fromAtom(new Division('/', rest, divisor, quotients));
  return [plus(quotient, whole), fromAtom(new Division('%', rest, divisor, divisor))];
}

/** What an atom is multiplied by. */
function factorOf(position: Position, key: string): Size {
  return fromTerms(
    termsOf(position).flatMap(({ coefficient, factors }) => {
      const at = factors.findIndex((atom) => atom.key === key);
      return at < 0 ? [] : [{ coefficient, factors: factors.toSpliced(at, 1) }];
    }),
  );
}

/** Turns `(x / d) * d + x % d` back into `x`. */
function recombine(position: Position): Position {
  for (const remainder of atomsOf(position)) {
    if (!(remainder instanceof Division) || remainder.operator !== '%') continue;
    const { dividend, divisor } = remainder;
    const quotient = new Division('/', dividend, divisor, 1);
    const scale = factorOf(position, remainder.key);
    if (!identical(factorOf(position, quotient.key), times(scale, divisor))) continue;
    const parts = plus(times(fromAtom(quotient), divisor), fromAtom(remainder));
    return recombine(plus(position, times(scale, minus(dividend, parts))));
  }
  return position;
}

export function offsetIn({ strides, offset }: Layout, positions: readonly Position[]): Position {
  return recombine(
    positions.reduce<Position>((total, position, dim) => plus(total, times(position, strides[dim])), offset),
  );
}

/** The same element's positions in another shape. */
export function reshapePositions(positions: readonly Position[], from: Shape, to: Shape): Position[] {
  const result: Position[] = to.map(() => 0);
  for (const group of groupDims(from, to)) {
    let flat = recombine(group.from.reduce<Position>((total, dim) => plus(times(total, from[dim]), positions[dim]), 0));
    for (let at = group.to.length - 1; at > 0; at--) {
      const before = group.to.slice(0, at).reduce<Size>((count, dim) => times(count, to[dim]), 1);
      [flat, result[group.to[at]]] = divide(flat, to[group.to[at]], before);
    }
    if (group.to.length > 0) result[group.to[0]] = flat;
  }
  return result;
}
