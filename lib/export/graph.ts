// An exported function, as docs/exporting.md describes it. These types are the lasting part of the file's format.
import { Derived, operators } from '../ir/derived.js';
import type { Operator } from '../ir/derived.js';
import type { Storable } from '../ir/signature.js';
import { termsOf } from '../ir/size.js';
import type { Atom, Size } from '../ir/size.js';
import type { SlotAtom } from '../ir/symbols.js';
import { sameItems } from '../support/collections.js';
import type { DType } from '../support/dtype.js';
import type { Tensor } from '../tensor/tensor.js';
import type { Tree } from './tree.js';

/** A number in terms of the symbolic sizes. */
export type Expression =
  number | readonly ['size', number] | readonly [keyof typeof arithmetic, Expression, Expression];

export const arithmetic = {
  add: (left: number, right: number): number => left + right,
  mul: (left: number, right: number): number => left * right,
  floorDiv: operators.floorDiv,
  min: operators.min,
  max: operators.max,
} satisfies Record<Operator | 'add' | 'mul', unknown>;

export function valueOf(expression: Expression, sizes: readonly number[]): number {
  if (typeof expression === 'number') return expression;
  if (expression[0] === 'size') return sizes[expression[1]];
  return arithmetic[expression[0]](valueOf(expression[1], sizes), valueOf(expression[2], sizes)) + 0;
}

function expressionOfAtom(atom: Atom): Expression {
  if (atom instanceof Derived) return [atom.operator, expressionOf(atom.left), expressionOf(atom.right)];
  return ['size', (atom as SlotAtom).slot];
}

export function expressionOf(size: Size): Expression {
  if (typeof size === 'number') return size;
  return termsOf(size)
    .map(({ coefficient, factors }) => {
      const parts = factors.map(expressionOfAtom);
      if (coefficient !== 1 || parts.length === 0) parts.unshift(coefficient);
      return parts.reduce((left, right) => ['mul', left, right]);
    })
    .reduce((left, right) => ['add', left, right]);
}

export interface SymbolicSize {
  readonly name: string;
  readonly min: number;
  readonly max: number;
}

/** A name is shown as it is. */
export function isSizeName(name: string): boolean {
  return /^\P{C}{1,128}$/u.test(name);
}

export interface Parameter {
  readonly dtype: DType;
  readonly shape: readonly (number | readonly ['size', number])[];
}

/** The number of a value, or a scalar. The parameters are the first values, and then each node gives one. */
export type StoredOperand<N = Expression> = number | { readonly scalar: N };

export interface OpNode<N = Expression> {
  readonly kind: 'op';
  readonly op: Storable;
  readonly operands: readonly StoredOperand<N>[];
  readonly attrs: unknown;
  readonly sizes: readonly N[];
}

export type StoredNode =
  | OpNode
  | { readonly kind: 'weight'; readonly tensor: Tensor }
  /** The key of a new random draw. */
  | { readonly kind: 'key' };

export interface StoredGraph {
  /** It serves the calls in which just these symbolic sizes are 1. The first graph has none, and serves all others. */
  readonly ones: readonly number[];
  /** Symbolic sizes that it takes. The first is typical, and the others show which numbers change. */
  readonly examples: readonly (readonly number[])[];
  readonly nodes: readonly StoredNode[];
  /** Its tensors are the numbers of values. */
  readonly result: Tree<number>;
}

export interface ExportedFunction {
  readonly sizes: readonly SymbolicSize[];
  /** A list, with an item for each argument. */
  readonly parameters: Tree<Parameter>;
  readonly graphs: readonly StoredGraph[];
}

/** What one file may hold. */
export const limits = { symbols: 64, graphs: 16, nodes: 2 ** 17, operands: 2 ** 16, examples: 8, expressionDepth: 256 };

export function graphFor<G extends Pick<StoredGraph, 'ones'>>(graphs: readonly G[], sizes: readonly number[]): G {
  const ones = onesIn(sizes);
  return graphs.find((graph) => sameItems(graph.ones, ones)) ?? graphs[0];
}

export function onesIn(sizes: readonly number[]): number[] {
  return sizes.flatMap((size, symbol) => (size === 1 ? [symbol] : []));
}
