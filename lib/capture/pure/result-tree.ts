// A result with its tensors taken out, from which each replay makes a new one.
import { Tensor } from '../../tensor/tensor.js';
import { isContainer } from './call-key.js';
import type { Container } from './call-key.js';

const maxDepth = 16;
const maxItems = 1 << 16;

export type ResultTree =
  | { readonly kind: 'value'; readonly value: unknown }
  | { readonly kind: 'tensor'; readonly at: number }
  | { readonly kind: 'array'; readonly items: readonly ResultTree[] }
  | {
      readonly kind: 'object';
      readonly names: readonly string[];
      readonly items: readonly ResultTree[];
      readonly isBare: boolean;
    };

export interface Result {
  readonly tree: ResultTree;
  /** Each once. */
  readonly tensors: readonly Tensor[];
  readonly itemCount: number;
}

/** Nothing if it has anything but tensors, primitive values, arrays and plain objects. */
export function takeApart(result: unknown): Result | undefined {
  const places = new Map<Tensor, number>();
  let itemCount = 0;
  const treesOf = (values: readonly unknown[], depth: number): ResultTree[] | undefined => {
    if (depth > maxDepth || (itemCount += values.length) > maxItems) return undefined;
    const items: ResultTree[] = [];
    for (const value of values) {
      const item = treeOf(value, depth + 1);
      if (item === undefined) return undefined;
      items.push(item);
    }
    return items;
  };
  const treeOf = (value: unknown, depth: number): ResultTree | undefined => {
    if (Tensor.is(value)) return { kind: 'tensor', at: places.get(value) ?? places.set(value, places.size).size - 1 };
    if (typeof value === 'function') return undefined;
    if (typeof value !== 'object' || value === null) return { kind: 'value', value };
    if (!isContainer(value)) return undefined;
    if (Array.isArray(value)) {
      const items = treesOf(value, depth);
      return items && { kind: 'array', items };
    }
    const names = Object.keys(value);
    const fields = names.map((name) => Object.getOwnPropertyDescriptor(value, name) as PropertyDescriptor);
    if (names.includes('__proto__') || !fields.every((field) => 'value' in field)) return undefined;
    const items = treesOf(Object.values(value), depth);
    return items && { kind: 'object', names, items, isBare: !(value instanceof Object) };
  };
  const tree = treeOf(result, 0);
  return tree && { tree, tensors: [...places.keys()], itemCount };
}

export function putTogether(tree: ResultTree, tensors: readonly Tensor[]): unknown {
  if (tree.kind === 'tensor') return tensors[tree.at];
  if (tree.kind === 'value') return tree.value;
  if (tree.kind === 'array') return tree.items.map((item) => putTogether(item, tensors));
  const { names, items, isBare } = tree;
  const object = (isBare ? Object.create(null) : {}) as Container;
  for (let at = 0; at < names.length; at++) object[names[at]] = putTogether(items[at], tensors);
  return object;
}
