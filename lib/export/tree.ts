// Arguments and results: tensors and plain values, in arrays and plain objects.
import { describeValue } from '../support/describe.js';
import { Tensor } from '../tensor/tensor.js';

export type Plain = number | string | boolean | bigint | null | undefined;

export type Tree<Leaf> =
  | { readonly tensor: Leaf }
  | { readonly list: readonly Tree<Leaf>[] }
  | { readonly object: readonly (readonly [string, Tree<Leaf>])[] }
  | { readonly value: Plain };

export const maxTreeDepth = 16;
export const maxTreeItems = 2 ** 16;

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

export function childPath(path: string, key: string | number): string {
  if (typeof key === 'number') return `${path}[${key}]`;
  return /^[A-Z_$][\w$]{0,63}$/i.test(key) ? `${path}.${key}` : `${path}[${describeValue(key)}]`;
}

/** `root` names the value in errors. */
export function treeOf(whole: unknown, root: string): Tree<Tensor> {
  let items = 0;
  const visit = (value: unknown, path: string, depth: number): Tree<Tensor> => {
    if (depth > maxTreeDepth) throw new RangeError(`${root} is nested past the limit of ${maxTreeDepth}`);
    if (++items > maxTreeItems) throw new RangeError(`${root} has more items than the limit of ${maxTreeItems}`);
    if (Tensor.is(value)) return { tensor: value };
    if (Array.isArray(value))
      return { list: Array.from(value, (item, at) => visit(item, childPath(path, at), depth + 1)) };
    if (isPlainObject(value))
      return {
        object: Object.entries(value).map(([key, item]) => [key, visit(item, childPath(path, key), depth + 1)]),
      };
    if (value === null || !['object', 'function', 'symbol'].includes(typeof value)) return { value: value as Plain };
    const what = typeof value === 'object' ? 'an instance of a class' : describeValue(value);
    throw new TypeError(`${path} is ${what}, and a file can hold only tensors, plain values, arrays and plain objects`);
  };
  return visit(whole, root, 0);
}

export function mapTree<From, To>(tree: Tree<From>, change: (leaf: From, path: string) => To, path = ''): Tree<To> {
  if ('tensor' in tree) return { tensor: change(tree.tensor, path) };
  if ('list' in tree) return { list: tree.list.map((item, at) => mapTree(item, change, childPath(path, at))) };
  if ('value' in tree) return tree;
  return { object: tree.object.map(([key, item]) => [key, mapTree(item, change, childPath(path, key))]) };
}

export function leavesOf<Leaf>(tree: Tree<Leaf>, root = ''): { leaf: Leaf; path: string }[] {
  const leaves: { leaf: Leaf; path: string }[] = [];
  mapTree(tree, (leaf, path) => leaves.push({ leaf, path }), root);
  return leaves;
}

/** The value that a tree describes. */
export function fillTree<Leaf>(tree: Tree<Leaf>, tensorFor: (leaf: Leaf) => Tensor): unknown {
  if ('tensor' in tree) return tensorFor(tree.tensor);
  if ('list' in tree) return tree.list.map((item) => fillTree(item, tensorFor));
  if ('value' in tree) return tree.value;
  return Object.fromEntries(tree.object.map(([key, item]) => [key, fillTree(item, tensorFor)]));
}

/** A value is not of the form that a tree describes. Its path grows on the way up, so that a match builds none. */
export class Mismatch extends Error {
  readonly keys: (string | number)[] = [];

  pathFrom(root: string): string {
    return this.keys.reduceRight<string>(childPath, root);
  }
}

function describeGiven(value: unknown): string {
  return Tensor.is(value) ? 'a tensor' : describeValue(value);
}

function matchChild<Leaf>(tree: Tree<Leaf>, value: unknown, key: string | number, found: Tensor[]): void {
  try {
    matchTree(tree, value, found);
  } catch (error) {
    if (error instanceof Mismatch) error.keys.push(key);
    throw error;
  }
}

const absent = { value: undefined };

/** Adds the value's tensors to `found`, in the order of the tree's leaves. What is undefined counts as left out. */
export function matchTree<Leaf>(tree: Tree<Leaf>, value: unknown, found: Tensor[]): void {
  if ('tensor' in tree) {
    if (!Tensor.is(value)) throw new Mismatch(`must be a tensor, not ${describeGiven(value)}`);
    found.push(value);
  } else if ('value' in tree) {
    if (!Object.is(value, tree.value))
      throw new Mismatch(`must be ${describeValue(tree.value)}, not ${describeGiven(value)}`);
  } else if ('list' in tree) {
    if (!Array.isArray(value)) throw new Mismatch(`must be an array, not ${describeGiven(value)}`);
    if (value.length !== tree.list.length)
      throw new Mismatch(`must have ${tree.list.length} items, not ${value.length}`);
    tree.list.forEach((item, at) => matchChild(item, value[at], at, found));
  } else {
    if (!isPlainObject(value)) throw new Mismatch(`must be a plain object, not ${describeGiven(value)}`);
    for (const [key, item] of tree.object)
      matchChild(item, Object.hasOwn(value, key) ? value[key] : undefined, key, found);
    for (const key of Object.keys(value))
      if (!tree.object.some(([known]) => known === key)) matchChild(absent, value[key], key, found);
  }
}

/** The tensors among a call's arguments. */
export function matchArguments<Leaf>(parameters: Tree<Leaf>, args: readonly unknown[]): Tensor[] {
  const { list } = parameters as { list: readonly Tree<Leaf>[] };
  const found: Tensor[] = [];
  for (let at = 0; at < Math.max(list.length, args.length); at++) matchChild(list[at] ?? absent, args[at], at, found);
  return found;
}
