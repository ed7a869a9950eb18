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
  readonly key: string;

  constructor(readonly terms: readonly Term[]) {
    this.key = formatTerms(terms, (atom) => atom.key);
  }

  toString(): string {
    return this.key;
  }
}

export type Size = number | Polynomial;

export function formatTerms(terms: readonly Term[], nameOf: (atom: Atom) => string): string {
  const parts = terms.map(({ coefficient, factors }, position) => {
    const magnitude = Math.abs(coefficient);
    const text = [...(magnitude === 1 && factors.length > 0 ? [] : [magnitude]), ...factors.map(nameOf)].join('*');
    if (position === 0) return coefficient < 0 ? `-${text}` : text;
    return `${coefficient < 0 ? '-' : '+'} ${text}`;
  });
  return parts.join(' ') || '0';
}

export function termsOf(size: Size): readonly Term[] {
  if (typeof size !== 'number') return size.terms;
  return size === 0 ? [] : [{ coefficient: size, factors: [] }];
}

export function fromTerms(terms: readonly Term[]): Size {
  const merged = new Map<string, Term>();
  for (const term of terms) {
    const key = term.factors.map((atom) => atom.key).join('*');
    const coefficient = term.coefficient + (merged.get(key)?.coefficient ?? 0);
    merged.set(key, { coefficient, factors: term.factors });
  }
  const sorted = [...merged]
    .filter(([, term]) => term.coefficient !== 0)
    .toSorted(([a], [b]) => (a < b ? 1 : -1))
    .map(([, term]) => term);
  if (sorted.length === 0) return 0;
  return sorted.length === 1 && sorted[0].factors.length === 0 ? sorted[0].coefficient : new Polynomial(sorted);
}

export function fromAtom(atom: Atom): Polynomial {
  return new Polynomial([{ coefficient: 1, factors: [atom] }]);
}

export function plus(a: Size, b: Size): Size {
  if (typeof a === 'number' && typeof b === 'number') return a + b;
  if (a === 0 || b === 0) return a === 0 ? b : a;
  return fromTerms([...termsOf(a), ...termsOf(b)]);
}

export function times(a: Size, b: Size): Size {
  if (typeof a === 'number' && typeof b === 'number') return a * b;
  if (a === 1 || b === 1) return a === 1 ? b : a;
  return fromTerms(
    termsOf(a).flatMap((left) =>
      termsOf(b).map((right) => ({
        coefficient: left.coefficient * right.coefficient,
        factors: [...left.factors, ...right.factors].toSorted((x, y) => (x.key < y.key ? -1 : 1)),
      })),
    ),
  );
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
  return typeof size === 'number' ? [] : size.terms.flatMap((term) => term.factors);
}

export function substitute(size: Size, valueOf: (atom: Atom) => Size): Size {
  if (typeof size === 'number') return size;
  const values = size.terms.map(({ coefficient, factors }) => times(coefficient, product(factors.map(valueOf))));
  return fromTerms(values.flatMap(termsOf));
}
