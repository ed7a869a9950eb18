import { describeValue } from '../support/describe.js';
import { activeRecorder, withAsyncRecorder, withRecorder } from '../tensor/recorder.js';
import { Call } from './call.js';
import { Context } from './context.js';
import type { CompileStats } from './context.js';
import { GraphStore } from './graph-store.js';
import { settingsFrom } from './options.js';
import type { CompileOptions } from './options.js';

export type AnyFunction = (...args: never[]) => unknown;

export type Compiled<F extends AnyFunction> = F & {
  /** Resolves when no compile is pending. */
  ready(): Promise<void>;
  /** A snapshot of running totals. */
  stats(): CompileStats;
};

const asyncFunctionPrototype: unknown = Object.getPrototypeOf(async () => {});

/** The functions that `compile` made from `async` ones. They are plain functions that return a promise. */
const compiledAsync = new WeakSet<AnyFunction>();

function callTraced(store: GraphStore, fn: AnyFunction, self: unknown, args: unknown[]): unknown {
  const call = new Call(store, args);
  try {
    return call.finish(withRecorder<unknown>(call, () => Reflect.apply(fn, self, args)));
  } finally {
    call.end();
  }
}

async function callTracedAsync(store: GraphStore, fn: AnyFunction, self: unknown, args: unknown[]): Promise<unknown> {
  const call = new Call(store, args);
  try {
    return call.finish(await withAsyncRecorder(call, () => Reflect.apply(fn, self, args) as Promise<unknown>));
  } finally {
    call.end();
  }
}

export function compileIn<F extends AnyFunction>(context: Context, fn: F): Compiled<F> {
  if (typeof fn !== 'function') throw new TypeError(`compile: expected a function, not ${describeValue(fn)}`);
  const store = new GraphStore(context);
  const isAsync = Object.getPrototypeOf(fn) === asyncFunctionPrototype || compiledAsync.has(fn);
  const traced = isAsync ? callTracedAsync : callTraced;

  function compiled(this: unknown, ...args: unknown[]): unknown {
    context.stats.calls++;
    // Inside another compiled function, the ops join its graph.
    return activeRecorder() === undefined ? traced(store, fn, this, args) : Reflect.apply(fn, this, args);
  }
  if (isAsync) compiledAsync.add(compiled);
  Object.defineProperties(compiled, { name: { value: fn.name }, length: { value: fn.length } });
  return Object.assign(compiled as unknown as F, { ready: () => context.ready(), stats: () => ({ ...context.stats }) });
}

/**
 * Returns a function that does what `fn` does, with its tensor ops fused into native kernels. `fn` really runs on
 * every call, so its side effects, closures and exceptions behave as they always do.
 */
export function compile<F extends AnyFunction>(fn: F, options?: CompileOptions): Compiled<F> {
  return compileIn(new Context(settingsFrom(options)), fn);
}
