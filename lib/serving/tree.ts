// Arguments and results as a list of leaves, and the arrays and plain objects that held them.
import { types } from 'node:util';
import { Tensor } from '../tensor/index.js';

const maxDepth = 32;
const maxValues = 65_536;

type Form = 'leaf' | { readonly kind: 'array' | 'object' | 'bare'; readonly fields: readonly [string, Form][] };

export interface Tree {
  readonly form: Form;
  readonly leaves: readonly unknown[];
}

/** Anything that a copy would not stand in for is a leaf. No getter and no Proxy trap runs. */
function containerOf(value: unknown): { kind: Exclude<Form, 'leaf'>['kind']; fields: [string, unknown][] } | undefined {
  if (typeof value !== 'object' || value === null || Tensor.is(value) || types.isProxy(value)) return undefined;
  const prototype: unknown = Object.getPrototypeOf(value);
  const isArray = Array.isArray(value);
  if (isArray ? prototype !== Array.prototype : prototype !== Object.prototype && prototype !== null) return undefined;
  const fields: [string, unknown][] = [];
  for (const key of Reflect.ownKeys(value)) {
    if (isArray && key === 'length') continue;
    const property = Object.getOwnPropertyDescriptor(value, key);
    if (typeof key === 'symbol' || property?.enumerable !== true || !('value' in property)) return undefined;
    fields.push([key, property.value]);
  }
  if (isArray) return fields.length === value.length ? { kind: 'array', fields } : undefined;
  return { kind: prototype === null ? 'bare' : 'object', fields };
}

/** `what` starts the errors. */
export function flatten(what: string, root: unknown): Tree {
  const leaves: unknown[] = [];
  let values = 0;
  const formOf = (value: unknown, depth: number): Form => {
    if (depth > maxDepth) throw new RangeError(`${what} are nested over ${maxDepth} deep: does one hold itself?`);
    if (++values > maxValues) throw new RangeError(`${what} hold over ${maxValues} values: put data in a tensor`);
    const container = containerOf(value);
    if (container === undefined) {
      leaves.push(value);
      return 'leaf';
    }
    return { kind: container.kind, fields: container.fields.map(([key, field]) => [key, formOf(field, depth + 1)]) };
  };
  return { form: formOf(root, 0), leaves };
}

export function unflatten({ form: root, leaves }: Tree): unknown {
  let next = 0;
  const valueOf = (form: Form): unknown => {
    if (form === 'leaf') return leaves[next++];
    if (form.kind === 'array') return form.fields.map(([, field]) => valueOf(field));
    const object = Object.fromEntries(form.fields.map(([key, field]) => [key, valueOf(field)]));
    return form.kind === 'bare' ? Object.setPrototypeOf(object, null) : object;
  };
  return valueOf(root);
}

export function sameForm(a: Form, b: Form): boolean {
  if (a === 'leaf' || b === 'leaf') return a === b;
  if (a.kind !== b.kind || a.fields.length !== b.fields.length) return false;
  return a.fields.every(([key, field], at) => key === b.fields[at][0] && sameForm(field, b.fields[at][1]));
}
