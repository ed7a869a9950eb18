// The sizes that no polynomial can spell, such as a strided result's length or a kernel's number of blocks. Each is an
// atom of its own, which generated code takes as a parameter. So one that is part of a shape must never be negative.
import { atomsOf, fromAtom, fromTerms, minus, plus, splitMultiple, substitute, termsOf } from './size.js';
import type { Atom, Size } from './size.js';

export const operators = {
  floorDiv: (left: number, right: number): number => Math.floor(left / right),
  min: (left: number, right: number): number => Math.min(left, right),
  max: (left: number, right: number): number => Math.max(left, right),
} as const;

export type Operator = keyof typeof operators;

export class Derived implements Atom {
  readonly key: string;

  constructor(
    readonly operator: Operator,
    readonly left: Size,
    readonly right: Size,
  ) {
    this.key = `${operator}(${left.toString()}, ${right.toString()})`;
  }
}

function exactQuotient(dividend: Size, divisor: number): Size | undefined {
  const terms = termsOf(dividend);
  if (terms.some(({ coefficient }) => coefficient % divisor !== 0)) return undefined;
  return fromTerms(terms.map(({ coefficient, factors }) => ({ coefficient: coefficient / divisor, factors })));
}

/** Folds what it can, and orders the operands where that makes no difference, so that equal sizes get equal keys. */
export function derive(operator: Operator, left: Size, right: Size): Size {
  if (typeof left === 'number' && typeof right === 'number') return operators[operator](left, right);
  if (operator === 'floorDiv') {
    const quotient = typeof right === 'number' ? exactQuotient(left, right) : undefined;
    return quotient ?? fromAtom(new Derived(operator, left, right));
  }
  const gap = minus(left, right);
  if (typeof gap === 'number') return operators[operator](gap, 0) === 0 ? right : left;
  const isOrdered = left.toString() > right.toString();
  return fromAtom(isOrdered ? new Derived(operator, left, right) : new Derived(operator, right, left));
}

/** The divisor is positive. */
export function floorDiv(dividend: Size, divisor: Size): Size {
  if (typeof dividend === 'number' && typeof divisor === 'number') return Math.floor(dividend / divisor);
  return derive('floorDiv', dividend, divisor);
}

export function ceilDiv(dividend: Size, divisor: Size): Size {
  if (typeof dividend === 'number' && typeof divisor === 'number') return Math.ceil(dividend / divisor) + 0;
  const exact = typeof divisor === 'number' ? exactQuotient(dividend, divisor) : undefined;
  return exact ?? floorDiv(plus(dividend, minus(divisor, 1)), divisor);
}

/** For a divisor that goes into the dividend. Where that is plain to see, the quotient is a polynomial. */
export function quotientOf(dividend: Size, divisor: Size): Size {
  if (typeof dividend === 'number' && typeof divisor === 'number') return dividend / divisor;
  const { quotient, rest } = splitMultiple(dividend, divisor);
  return rest === 0 ? quotient : floorDiv(dividend, divisor);
}

export function minOf(left: Size, right: Size): Size {
  return typeof left === 'number' && typeof right === 'number' ? Math.min(left, right) : derive('min', left, right);
}

export function maxOf(left: Size, right: Size): Size {
  return typeof left === 'number' && typeof right === 'number' ? Math.max(left, right) : derive('max', left, right);
}

/** 1 where `left > right`, and otherwise 0. */
export function exceeds(left: Size, right: Size): Size {
  return minOf(maxOf(minus(left, right), 0), 1);
}

/** The atoms that are not derived from others, at any depth. */
export function leavesOf(size: Size): Atom[] {
  const atoms = atomsOf(size);
  if (!atoms.some((atom) => atom instanceof Derived)) return atoms;
  return atoms.flatMap((atom) => (atom instanceof Derived ? [...leavesOf(atom.left), ...leavesOf(atom.right)] : atom));
}

export function substituteLeaves(size: Size, valueOf: (leaf: Atom) => Size): Size {
  return substitute(size, (atom) =>
    atom instanceof Derived
      ? derive(atom.operator, substituteLeaves(atom.left, valueOf), substituteLeaves(atom.right, valueOf))
      : valueOf(atom),
  );
}
