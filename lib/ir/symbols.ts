// Symbolic sizes, and the guards that record what was assumed about them.
//
// Every number in a trace has a slot in one flat vector. A symbol stands for a slot, and its hint is the value that
// the slot had in the call that is being compiled.
import { Derived, leavesOf, operators, substituteLeaves } from './derived.js';
import { fromAtom, fromTerms, identical, minus, termsOf, times } from './size.js';
import type { Atom, Polynomial, Size } from './size.js';

/** All that a finished program needs of a symbol. */
export class SlotAtom implements Atom {
  readonly key: string;

  constructor(readonly slot: number) {
    this.key = `s${slot}`;
  }
}

class SizeSymbol extends SlotAtom {
  constructor(
    slot: number,
    readonly assumptions: Assumptions,
    /** It has not been seen to change, so it may go back to being a constant. */
    readonly speculative: boolean,
  ) {
    super(slot);
  }
}

/** Holds when `size` is zero, or when it is positive. */
export interface Guard {
  readonly size: Polynomial;
  readonly test: 'zero' | 'positive';
}

export function slotsIn(size: Size): number[] {
  return leavesOf(size).map((symbol) => (symbol as SlotAtom).slot);
}

export function evaluateAtom(atom: Atom, numbers: readonly number[]): number {
  if (!(atom instanceof Derived)) return numbers[(atom as SlotAtom).slot];
  return operators[atom.operator](evaluate(atom.left, numbers), evaluate(atom.right, numbers));
}

export function evaluate(size: Size, numbers: readonly number[]): number {
  if (typeof size === 'number') return size;
  let total = 0;
  for (const { coefficient, factors } of size.terms) {
    let value = coefficient;
    for (const atom of factors) value *= evaluateAtom(atom, numbers);
    total += value;
  }
  return total;
}

export function holds({ size, test }: Guard, numbers: readonly number[]): boolean {
  const value = evaluate(size, numbers);
  return test === 'zero' ? value === 0 : value > 0;
}

export class Assumptions {
  private readonly recorded = new Map<string, Guard>();
  private readonly solved = new Map<string, Size>();
  private solving = true;

  constructor(
    readonly hints: readonly number[],
    /** No guard says that every tensor has elements, so lowering has to see to those that have none. */
    readonly admitsEmpty = false,
  ) {}

  get guards(): Guard[] {
    return [...this.recorded.values()];
  }

  /** How many symbols have turned out to be functions of others. */
  get solvedCount(): number {
    return this.solved.size;
  }

  sizeAt(slot: number, speculative = false): Size {
    return this.resolve(fromAtom(new SizeSymbol(slot, this, speculative)));
  }

  /** From here on a graph depends on the symbols, so an equality is guarded but replaces none of them. */
  stopSolving(): void {
    this.solving = false;
  }

  isKnownZero(size: Size): boolean {
    const resolved = this.resolve(size);
    if (typeof resolved === 'number') return resolved === 0;
    return this.recorded.has(`zero ${resolved.key}`) || this.recorded.has(`zero ${times(resolved, -1).toString()}`);
  }

  assumeZero(size: Size): void {
    const resolved = this.resolve(size);
    if (typeof resolved === 'number') return;
    if (this.solving && !this.solve(resolved)) {
      // As in heads * headSize = 384. A constant serves the later passes better than a relation that they cannot use.
      const guess = latestFirst(resolved).find((symbol) => symbol.speculative);
      if (guess !== undefined) {
        const twins = this.twinsIn(resolved);
        this.assumeZero(twins ?? minus(fromAtom(guess), this.hints[guess.slot]));
        this.assumeZero(resolved);
        return;
      }
    }
    this.recorded.set(`zero ${resolved.key}`, { size: resolved, test: 'zero' });
  }

  assumePositive(size: Size): void {
    const resolved = this.resolve(size);
    if (typeof resolved !== 'number')
      this.recorded.set(`positive ${resolved.key}`, { size: resolved, test: 'positive' });
  }

  private resolve(size: Size): Size {
    if (!leavesOf(size).some((atom) => this.solved.has(atom.key))) return size;
    return substituteLeaves(size, (atom) => {
      const value = this.solved.get(atom.key);
      return value === undefined ? fromAtom(atom) : this.resolve(value);
    });
  }

  /** In `a*b = c*d` with the same values on both sides, as where a reshape undoes a flatten, gives `a - c`. */
  private twinsIn({ terms }: Polynomial): Size | undefined {
    if (terms.length !== 2 || terms[0].coefficient !== -terms[1].coefficient) return undefined;
    const hint = (atom: Atom): number => evaluateAtom(atom, this.hints);
    const age = (atom: Atom): number => slotsIn(fromAtom(atom))[0];
    const [left, right] = terms.map(({ factors }) => factors.toSorted((a, b) => hint(a) - hint(b) || age(a) - age(b)));
    if (left.length !== right.length || left.some((symbol, at) => hint(symbol) !== hint(right[at]))) return undefined;
    const at = left.findIndex((symbol, index) => symbol.key !== right[index].key);
    // Derived sizes cannot be solved for, so equating them would lead back here.
    if (left[at] instanceof Derived || right[at] instanceof Derived) return undefined;
    return minus(fromAtom(left[at]), fromAtom(right[at]));
  }

  /** Rewrites `zero = 0` as `symbol = the rest`, for the latest symbol that stands alone in one term. */
  private solve(zero: Polynomial): boolean {
    for (const symbol of latestFirst(zero)) {
      const own = zero.terms.find(({ factors }) => factors.length === 1 && factors[0].key === symbol.key);
      if (own === undefined || slotsIn(zero).filter((slot) => slot === symbol.slot).length > 1) continue;
      const others = zero.terms.filter((term) => term !== own);
      if (others.some((term) => term.coefficient % own.coefficient !== 0)) continue;
      const value = others.map(({ coefficient, factors }) => ({
        coefficient: -coefficient / own.coefficient,
        factors,
      }));
      this.solved.set(symbol.key, fromTerms(value));
      return true;
    }
    return false;
  }
}

function latestFirst(size: Polynomial): SizeSymbol[] {
  return (leavesOf(size) as SizeSymbol[]).toSorted((a, b) => b.slot - a.slot);
}

function assumptionsOf(size: Polynomial): Assumptions {
  const [atom] = size.terms[0].factors;
  return ((atom instanceof Derived ? leavesOf(size)[0] : atom) as SizeSymbol).assumptions;
}

export function hintOf(size: Size): number {
  return typeof size === 'number' ? size : evaluate(size, assumptionsOf(size).hints);
}

/** Whether two sizes are equal in every call that passes the guards so far. Adds no guard. */
export function knownEqual(a: Size, b: Size): boolean {
  if (identical(a, b)) return true;
  if (hintOf(a) !== hintOf(b)) return false;
  const difference = minus(a, b);
  return typeof difference !== 'number' && assumptionsOf(difference).isKnownZero(difference);
}

/** Whether two sizes are equal in this call. A yes is guarded. A no is not, so nothing may be built on it. */
export function assumeEqual(a: Size, b: Size): boolean {
  if (a === b) return true;
  if (hintOf(a) !== hintOf(b)) return false;
  const difference = identical(a, b) ? 0 : minus(a, b);
  if (typeof difference !== 'number') assumptionsOf(difference).assumeZero(difference);
  return true;
}

/** Whether `a < b` in this call. Either answer is guarded. */
export function assumeLess(a: Size, b: Size): boolean {
  const gap = minus(b, a);
  if (typeof gap === 'number') return gap > 0;
  const less = hintOf(gap) > 0;
  assumptionsOf(gap).assumePositive(less ? gap : minus(1, gap));
  return less;
}

/** Whether its form alone shows that it is never negative. */
export function isPlainlyNatural(size: Size): boolean {
  return termsOf(size).every(
    ({ coefficient, factors }) => coefficient > 0 && !factors.some((atom) => atom instanceof Derived),
  );
}

function isPlainlyPositive(size: Size): boolean {
  return isPlainlyNatural(size) && termsOf(size).some(({ factors }) => factors.length === 0);
}

/** Whether a dimension that has elements in this call may have none in a later one. */
export function mayBeZero(size: Size): boolean {
  return typeof size !== 'number' && assumptionsOf(size).admitsEmpty && !isPlainlyPositive(size);
}

/** Guards this, whether or not it holds in this call. */
export function requirePositive(size: Size): void {
  if (typeof size !== 'number' && !isPlainlyPositive(size)) assumptionsOf(size).assumePositive(size);
}
