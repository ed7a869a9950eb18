// Sizes and indices: a plain number where the value is known, and a polynomial with whole coefficients where it is not.
// Polynomials are kept in one normal form, so equal ones have equal keys.

/** An unknown: a size that changes between calls, or a loop's position. */
export interface Atom {
  readonly key: string;
}

export interface Term {
  readonly coefficient: number;
  /** Sorted by key. None in the constant term. */
  readonly factors: readonly Atom[];
}

export class Polynomial {
  /** A graph multiplies the same few sizes over and over, in code that is still cold on the first call. */
  products: Map<Size, Size> | undefined;
  private text: string | undefined;

  constructor(readonly terms: readonly Term[]) {}

  get key(): string {
    return (this.text ??= formatTerms(this.terms, (atom) => atom.key));
  }

  toString(): string {
    return this.key;
  }
}

export type Size = number | Polynomial;

export function formatTerms(terms: readonly Term[], nameOf: (atom: Atom) => string): string {
  let text = '';
  for (const { coefficient, factors } of terms) {
    const magnitude = Math.abs(coefficient);
    const names = factors.map(nameOf).join('*');
    if (text !== '') text += coefficient < 0 ? ' - ' : ' + ';
    else if (coefficient < 0) text = '-';
    if (names === '') text += magnitude;
    else text += magnitude === 1 ? names : `${magnitude}*${names}`;
  }
  return text || '0';
}

export function termsOf(size: Size): readonly Term[] {
  if (typeof size !== 'number') return size.terms;
  return size === 0 ? [] : [{ coefficient: size, factors: [] }];
}

/** By their factors alone, with the constant term last. */
function compareTerms({ factors: a }: Term, { factors: b }: Term): number {
  for (let at = 0; at < a.length && at < b.length; at++) {
    if (a[at].key !== b[at].key) return a[at].key < b[at].key ? 1 : -1;
  }
  return b.length - a.length;
}

export function fromTerms(terms: readonly Term[]): Size {
  const merged: Term[] = [];
  for (const term of terms.length > 1 ? terms.toSorted(compareTerms) : terms) {
    const like = merged.length > 0 && compareTerms(merged[merged.length - 1], term) === 0 ? merged.pop() : undefined;
    const sum = like === undefined ? term : { coefficient: like.coefficient + term.coefficient, factors: term.factors };
    if (sum.coefficient !== 0) merged.push(sum);
  }
  if (merged.length === 0) return 0;
  // An array that grew by `push` has room for 17 items, and most polynomials keep one or two for long.
  return merged.length === 1 && merged[0].factors.length === 0 ? merged[0].coefficient : new Polynomial(merged.slice());
}

export function fromAtom(atom: Atom): Polynomial {
  return new Polynomial([{ coefficient: 1, factors: [atom] }]);
}

export function plus(a: Size, b: Size): Size {
  if (typeof a === 'number' && typeof b === 'number') return a + b;
  if (a === 0 || b === 0) return a === 0 ? b : a;
  return fromTerms(termsOf(a).concat(termsOf(b)));
}

function multiplyTerms(a: Term, b: Term): Term {
  const factors = a.factors.concat(b.factors);
  if (a.factors.length > 0 && b.factors.length > 0) factors.sort((x, y) => (x.key < y.key ? -1 : 1));
  return { coefficient: a.coefficient * b.coefficient, factors };
}

export function times(a: Size, b: Size): Size {
  if (typeof a === 'number') return typeof b === 'number' ? a * b : times(b, a);
  if (b === 1 || b === 0) return b === 1 ? a : 0;
  let result = a.products?.get(b);
  if (result === undefined) {
    const terms: Term[] = [];
    for (const left of a.terms) for (const right of termsOf(b)) terms.push(multiplyTerms(left, right));
    (a.products ??= new Map()).set(b, (result = fromTerms(terms)));
  }
  return result;
}

export function minus(a: Size, b: Size): Size {
  return plus(a, times(b, -1));
}

export function product(sizes: readonly number[]): number;
export function product(sizes: readonly Size[]): Size;
export function product(sizes: readonly Size[]): Size {
  let result: Size = 1;
  for (let i = 0; i < sizes.length; i++) result = times(result, sizes[i]);
  return result;
}

export function identical(a: Size, b: Size): boolean {
  return a === b || (typeof a !== 'number' && typeof b !== 'number' && a.key === b.key);
}

export function divideTerm(term: Term, divisor: Term): Term | undefined {
  if (term.coefficient % divisor.coefficient !== 0) return undefined;
  const factors = [...term.factors];
  for (const atom of divisor.factors) {
    const position = factors.findIndex((factor) => factor.key === atom.key);
    if (position < 0) return undefined;
    factors.splice(position, 1);
  }
  return { coefficient: term.coefficient / divisor.coefficient, factors };
}

/** Splits `size` into `quotient * divisor + rest`, taking out what is plainly a multiple. */
export function splitMultiple(size: Size, divisor: Size): { quotient: Size; rest: Size } {
  if (divisor !== 0 && identical(size, divisor)) return { quotient: 1, rest: 0 };
  const divisorTerms = termsOf(divisor);
  const quotient: Term[] = [];
  let rest = size;
  for (const term of divisorTerms.length === 0 ? [] : termsOf(size)) {
    const candidate = divideTerm(term, divisorTerms[0]);
    if (candidate === undefined) continue;
    const without = minus(rest, times(fromTerms([candidate]), divisor));
    // Only a part that is there whole may go, or the rest would gain negative terms.
    if (termsOf(without).length > termsOf(rest).length - divisorTerms.length) continue;
    quotient.push(candidate);
    rest = without;
  }
  return { quotient: fromTerms(quotient), rest };
}

export function atomsOf(size: Size): Atom[] {
  const atoms: Atom[] = [];
  if (typeof size !== 'number') for (const { factors } of size.terms) for (const atom of factors) atoms.push(atom);
  return atoms;
}

export function substitute(size: Size, valueOf: (atom: Atom) => Size): Size {
  if (typeof size === 'number') return size;
  const values = size.terms.map(({ coefficient, factors }) => times(coefficient, product(factors.map(valueOf))));
  return values.reduce(plus);
}
