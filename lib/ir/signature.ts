// What a stored graph may hold. A file is not to be trusted, and generated kernels check no bounds, so each op that can
// be stored says what its tensor function would have let through. The names and attributes are a lasting format.
import { isDType } from '../support/dtype.js';
import type { Op } from './node.js';
import type { Shape, TensorType } from './shape.js';

/** An op with what it is given. A number among the operands is a scalar. */
export interface OpCall<Operand> {
  readonly op: Op;
  readonly operands: readonly (Operand | number)[];
  readonly attrs: unknown;
  readonly sizes: Shape;
}

/**
 * An op as users call it, where the sizes of the op that runs follow from their arguments and the operands' shapes: a
 * slice's bounds, or a -1. `compile` records the outcome, which lets one kernel serve any bounds. An export records the
 * arguments, and applies the rule again at each size.
 */
export interface SizeRule<Attrs = unknown> {
  readonly name: string;
  /** Throws the error that a user should see, under the name of the function that was `called`. */
  resolve<Operand>(
    operands: readonly (Operand | number)[],
    inputs: readonly TensorType[],
    attrs: Attrs,
    args: Shape,
    called: string,
  ): OpCall<Operand>;
}

export type Storable<Attrs = unknown> = Op<Attrs> | SizeRule<Attrs>;

export function isSizeRule(op: Storable): op is SizeRule {
  return 'resolve' in op;
}

/** `rank` is that of the first operand. */
export type Test = (value: unknown, rank: number) => boolean;

export interface Signature<Attrs = unknown> {
  /** A regular expression over a letter for each operand: `t` for a tensor, and `n` for a number. */
  readonly operands: string | ((attrs: Attrs) => string);
  readonly attrs?: { readonly [Name in keyof Attrs]?: Test };
  /** A test for each size or argument, or one for any number of them. */
  readonly sizes?: readonly Test[] | Test;
  /** What the tensor function checks beyond the shape rule. */
  check?(inputs: readonly TensorType<number>[], attrs: Attrs, sizes: readonly number[], called: string): void;
}

const between =
  (lowest: number, highest = Number.MAX_SAFE_INTEGER): Test =>
  (value) =>
    Number.isSafeInteger(value) && (value as number) >= lowest && (value as number) <= highest;

const dim: Test = (value, rank) => between(0, rank - 1)(value, rank);

const listOf =
  (test: Test, length?: number): Test =>
  (value, rank) =>
    Array.isArray(value) && value.length === (length ?? value.length) && value.every((item) => test(item, rank));

const dims: Test = (value, rank) => listOf(dim)(value, rank) && new Set(value as []).size === (value as []).length;

export const is = {
  between,
  listOf,
  dim,
  dims,
  sortedDims: (value: unknown, rank: number): boolean =>
    dims(value, rank) && (value as number[]).every((at, i, all) => i === 0 || all[i - 1] < at),
  /** Where a dimension may be added. */
  newDim: (value: unknown, rank: number): boolean => dim(value, rank + 1),
  integer: between(Number.MIN_SAFE_INTEGER),
  size: between(0),
  positive: between(1),
  flag: (value: unknown): boolean => typeof value === 'boolean',
  dtype: isDType,
  oneOf:
    (choices: readonly string[]): Test =>
    (value) =>
      choices.includes(value as string),
};

const storables = new Map<string, { readonly op: Storable; readonly signature: Signature }>();

export function storable<Attrs>(ops: Storable<Attrs> | readonly Storable<Attrs>[], signature: Signature<Attrs>): void {
  for (const op of [ops].flat()) {
    if (storables.has(op.name)) throw new Error(`two stored ops are named ${op.name}`);
    storables.set(op.name, { op, signature: signature as Signature });
  }
}

export function sizeRule<Attrs = undefined>(
  name: string,
  signature: Signature<Attrs>,
  resolve: SizeRule<Attrs>['resolve'],
): SizeRule<Attrs> {
  const rule = { name, resolve };
  storable(rule, signature);
  return rule;
}

export function storableNamed(name: string): Storable | undefined {
  return storables.get(name)?.op;
}

export function storableNames(): string[] {
  return [...storables.keys()];
}

function checkAttrs(
  name: string,
  tests: Readonly<Record<string, Test | undefined>>,
  attrs: unknown,
  rank: number,
): void {
  const given = new Map(Object.entries(attrs ?? {}));
  if (attrs !== undefined && given.size === 0) throw new TypeError(`${name}: has an empty set of attributes`);
  for (const field of new Set([...Object.keys(tests), ...given.keys()])) {
    if (!Object.hasOwn(tests, field) || tests[field]?.(given.get(field), rank) !== true)
      throw new TypeError(`${name}: the attribute ${JSON.stringify(field.slice(0, 64))} is missing, unknown or wrong`);
  }
}

/** Throws unless the shape rule may be given this. `kinds` has the letter of each operand. */
export function checkStored(
  { name }: Storable,
  kinds: string,
  inputs: readonly TensorType<number>[],
  attrs: unknown,
  sizes: readonly number[],
): void {
  const { signature } = storables.get(name) as { signature: Signature };
  const rank = inputs.at(0)?.shape.length ?? 0;
  checkAttrs(name, signature.attrs ?? {}, attrs, rank);
  const { operands, sizes: tests = [] } = signature;
  if (!new RegExp(`^(?:${typeof operands === 'string' ? operands : operands(attrs)})$`).test(kinds))
    throw new TypeError(`${name}: does not take these ${kinds.length} operands`);
  const fits =
    typeof tests === 'function'
      ? sizes.every((size) => tests(size, rank))
      : sizes.length === tests.length && sizes.every((size, at) => tests[at](size, rank));
  if (!fits) throw new RangeError(`${name}: does not take the sizes [${sizes.join(', ')}]`);
  signature.check?.(inputs, attrs, sizes, name.split('.')[0]);
}
