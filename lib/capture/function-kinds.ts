// Wraps a function of any kind, so that each stretch of its body that a caller starts goes through a runner.
import type { Tensor } from '../tensor/tensor.js';

export type AnyFunction = (...args: never[]) => unknown;

/** As the first overload, it gives parameters with no annotation a type that can be used. */
export type TensorFunction = (...args: Tensor[]) => unknown;

export interface FunctionKind {
  readonly isAsync: boolean;
  readonly isGenerator: boolean;
}

/** Calls `work`, which is the function itself or a method that resumes its generator. */
export type Runner = (work: AnyFunction, self: unknown, args: unknown[]) => unknown;

const plain: FunctionKind = { isAsync: false, isGenerator: false };

/** By a function's prototype, which `bind` keeps. */
const kinds = new Map<unknown, FunctionKind>([
  [Object.getPrototypeOf(async () => {}), { isAsync: true, isGenerator: false }],
  [Object.getPrototypeOf(function* () {}), { isAsync: false, isGenerator: true }],
  [Object.getPrototypeOf(async function* () {}), { isAsync: true, isGenerator: true }],
]);

export function kindOf(fn: AnyFunction): FunctionKind {
  return kinds.get(Object.getPrototypeOf(fn)) ?? plain;
}

function resumeThrough(runner: Runner, generator: Record<string, AnyFunction>): object {
  for (const name of ['next', 'return', 'throw']) {
    const resume = generator[name];
    const value = (...args: unknown[]): unknown => runner(resume, generator, args);
    Object.defineProperty(generator, name, { value, writable: true, configurable: true });
  }
  return generator;
}

function forwardProperties(standIn: object, fn: object): void {
  for (const key of Object.keys(fn)) {
    const get = (): unknown => Reflect.get(fn, key);
    const set = (value: unknown): void => void Object.assign(fn, { [key]: value });
    Reflect.defineProperty(standIn, key, { get, set, enumerable: true, configurable: true });
  }
}

/**
 * A function of the same kind, name, length and properties. `resumerFor` gets the arguments that a generator was made
 * with.
 */
export function standInFor<F extends AnyFunction>(fn: F, runner: Runner, resumerFor: (args: unknown[]) => Runner): F {
  const kind = kindOf(fn);
  function standIn(this: unknown, ...args: unknown[]): unknown {
    if (!kind.isGenerator) return runner(fn, this, args);
    return resumeThrough(resumerFor(args), Reflect.apply(fn, this, args) as Record<string, AnyFunction>);
  }
  if (kind !== plain) Object.setPrototypeOf(standIn, Object.getPrototypeOf(fn) as object);
  forwardProperties(standIn, fn);
  return Object.defineProperties(standIn, { name: { value: fn.name }, length: { value: fn.length } }) as unknown as F;
}

/** Whether it can read the `this` of a call. An arrow function cannot, nor can a bound one, which shows no source. */
export function takesThis(fn: AnyFunction): boolean {
  const source = Function.prototype.toString.call(fn);
  return /\b(?:this|super)\b/.test(source) && !/^(?:\(|[\w$]+\s*=>)/.test(source);
}
