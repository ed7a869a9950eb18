// Symbolic sizes, and the guards that record what was assumed about them.
//
// Every number in a trace has a slot in one flat vector. A symbol stands for a slot, and its hint is the value that
// the slot had in the call that is being compiled.
import { atomsOf, fromAtom, fromTerms, identical, minus, substitute, times } from './size.js';
import type { Atom, Polynomial, Size } from './size.js';

export class SizeSymbol implements Atom {
  readonly key: string;

  constructor(
    readonly slot: number,
    readonly assumptions: Assumptions,
    /** It has not been seen to change, so it may go back to being a constant. */
    readonly speculative: boolean,
  ) {
    this.key = `s${slot}`;
  }
}

/** Holds when `size` is zero, or when it is positive. */
export interface Guard {
  readonly size: Polynomial;
  readonly test: 'zero' | 'positive';
}

export function evaluate(size: Size, numbers: readonly number[]): number {
  if (typeof size === 'number') return size;
  let total = 0;
  for (const { coefficient, factors } of size.terms) {
    let value = coefficient;
    for (const symbol of factors) value *= numbers[(symbol as SizeSymbol).slot];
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

  constructor(readonly hints: readonly number[]) {}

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
    if (!atomsOf(size).some((atom) => this.solved.has(atom.key))) return size;
    return substitute(size, (atom) => {
      const value = this.solved.get(atom.key);
      return value === undefined ? fromAtom(atom) : this.resolve(value);
    });
  }

  /** In `a*b = c*d` with the same values on both sides, as where a reshape undoes a flatten, gives `a - c`. */
  private twinsIn({ terms }: Polynomial): Size | undefined {
    if (terms.length !== 2 || terms[0].coefficient !== -terms[1].coefficient) return undefined;
    const hint = ({ slot }: SizeSymbol): number => this.hints[slot];
    const [left, right] = terms.map(({ factors }) =>
      (factors as readonly SizeSymbol[]).toSorted((a, b) => hint(a) - hint(b) || a.slot - b.slot),
    );
    if (left.length !== right.length || left.some((symbol, at) => hint(symbol) !== hint(right[at]))) return undefined;
    const at = left.findIndex((symbol, index) => symbol.key !== right[index].key);
    return minus(fromAtom(left[at]), fromAtom(right[at]));
  }

  /** Rewrites `zero = 0` as `symbol = the rest`, for the latest symbol that stands alone in one term. */
  private solve(zero: Polynomial): boolean {
    for (const symbol of latestFirst(zero)) {
      const [own, ...more] = zero.terms.filter((term) => term.factors.some((atom) => atom.key === symbol.key));
      const others = zero.terms.filter((term) => term !== own);
      if (more.length > 0 || own.factors.length > 1) continue;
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
  return (atomsOf(size) as SizeSymbol[]).toSorted((a, b) => b.slot - a.slot);
}

function assumptionsOf(size: Polynomial): Assumptions {
  return (size.terms[0].factors[0] as SizeSymbol).assumptions;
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
