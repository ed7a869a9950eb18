// What to call an argument in a guard or a log, such as `argument batch.ids[2]`. It runs none of the user's code.
import { types } from 'node:util';
import { TensorHolder } from '../tensor/tensor-holder.js';
import { Tensor } from '../tensor/tensor.js';
import { findTensors } from './find-tensors.js';
import type { AnyFunction } from './function-kinds.js';

/** The source of each parameter, up to the first that is more than a name. */
function parametersOf(fn: AnyFunction): string[] {
  const source = Function.prototype.toString.call(fn);
  const [, alone, list = ''] = /^(?:async\s+)?([\w$]+)\s*=>|^[^(]*\(([^)]*)/.exec(source) ?? [];
  if (alone !== undefined) return [alone];
  return Array.from(list.matchAll(/\s*((?:\.\.\.)?[\w$]+)\s*(?:,|$|(?==))/gy), ([, name]) => name);
}

function nameOfArgument(parameters: readonly string[], at: number): string {
  const last = parameters.length - 1;
  if (at >= last && parameters[last]?.startsWith('...')) return `argument ${parameters[last].slice(3)}[${at - last}]`;
  return at <= last ? `argument ${parameters[at]}` : `arguments[${at}]`;
}

export function nameArguments(fn: AnyFunction, args: readonly unknown[]): ReadonlyMap<unknown, string> {
  const parameters = parametersOf(fn);
  const names = new Map<unknown, string>();
  const add = (value: unknown, name: string): void => {
    if (typeof value === 'object' && value !== null && !names.has(value)) names.set(value, name);
  };
  args.forEach((arg, at) => add(arg, nameOfArgument(parameters, at)));
  for (const [value, name] of names) {
    if (Tensor.is(value) || types.isProxy(value) || findTensors([value]).length === 0) continue;
    if (TensorHolder.is(value)) {
      for (const tensor of value.tensors) add(tensor, `a tensor in ${name}`);
      continue;
    }
    for (const key of Object.keys(value as object)) {
      const step = /^[a-z_$][\w$]*$/i.test(key) ? `.${key}` : `[${Array.isArray(value) ? key : JSON.stringify(key)}]`;
      add(Object.getOwnPropertyDescriptor(value, key)?.value, name + step);
    }
  }
  return names;
}
