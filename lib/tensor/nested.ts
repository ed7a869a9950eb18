// Tensors in arrays and plain objects, as branches and loops take and give them.
import { describeValue } from '../support/describe.js';
import { Tensor } from './tensor.js';

/** A tensor, or arrays and plain objects of them. */
export type Tensors = Tensor | null | undefined | readonly Tensors[] | { readonly [name: string]: Tensors };

const maxDepth = 32;

/** @internal */
export interface Flattened<T> {
  readonly tensors: readonly Tensor[];
  /** Equal for two that are nested alike, such as `[tensor, { h: tensor }]`. */
  readonly structure: string;
  /** The same nesting around other tensors. */
  readonly around: (tensors: readonly Tensor[]) => T;
}

/** @internal `what` starts an error, as in `scan: xs`. */
export function flatten<T>(what: string, whole: T): Flattened<T> {
  const tensors: Tensor[] = [];
  type Part = readonly [structure: string, rebuild: (others: readonly Tensor[]) => unknown];
  const visit = (value: unknown, depth: number): Part => {
    if (Tensor.is(value)) {
      const at = tensors.push(value) - 1;
      return ['tensor', (others) => others[at]];
    }
    if (value === null || value === undefined) return [String(value), () => value];
    if (depth === maxDepth) throw new RangeError(`${what} is nested past the limit of ${maxDepth}`);
    if (Array.isArray(value)) {
      const parts = Array.from(value, (item) => visit(item, depth + 1));
      return [`[${parts.map(([text]) => text).join(', ')}]`, (others) => parts.map(([, rebuild]) => rebuild(others))];
    }
    if (![Object.prototype, null].includes(Object.getPrototypeOf(value) as object | null))
      throw new TypeError(`${what} must be tensors, or arrays or plain objects of them, not ${describeValue(value)}`);
    const names = Object.keys(value);
    const parts = new Map(names.toSorted().map((name) => [name, visit(Reflect.get(value, name), depth + 1)]));
    return [
      `{ ${[...parts].map(([name, [text]]) => `${JSON.stringify(name)}: ${text}`).join(', ')} }`,
      (others) => Object.fromEntries(names.map((name) => [name, parts.get(name)?.[1](others)])),
    ];
  };
  const [structure, rebuild] = visit(whole, 0);
  return { tensors, structure, around: rebuild as (others: readonly Tensor[]) => T };
}
