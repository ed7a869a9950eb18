import { describeValue } from '../support/describe.js';
import { checkArity } from '../tensor/arguments.js';
import { activeRecorder } from '../tensor/recorder.js';
import { nextSerial } from '../tensor/tensor.js';
import { Call, trace, traceAsync } from './call.js';
import { Context } from './context.js';
import type { CompileStats } from './context.js';
import { findTensors } from './find-tensors.js';
import { kindOf, standInFor } from './function-kinds.js';
import type { AnyFunction, Runner, TensorFunction } from './function-kinds.js';
import { GraphStore } from './graph-store.js';
import { settingsFrom } from './options.js';
import type { CompileOptions, Settings } from './options.js';
import { PureCalls } from './pure/pure-calls.js';

export type Compiled<F extends AnyFunction> = F & {
  /** Resolves when no compile is pending. */
  ready(): Promise<void>;
  /** A snapshot of running totals. */
  stats(): CompileStats;
};

interface Source {
  readonly fn: AnyFunction;
  readonly settings: Settings;
}

const sources = new WeakMap<AnyFunction, Source>();

/** What a compiled function was made from. */
export function originOf(compiled: AnyFunction): Source | undefined {
  return sources.get(compiled);
}

export function compileIn<F extends AnyFunction>(context: Context, fn: F): Compiled<F> {
  if (typeof fn !== 'function') {
    const hint = typeof fn === 'object' && fn !== null ? '. For a module, pass (x) => module.forward(x)' : '';
    throw new TypeError(`compile: expected a function, not ${describeValue(fn)}${hint}`);
  }
  const store = new GraphStore(context);
  const { isAsync, isGenerator } = kindOf(fn);
  const traced = isAsync ? traceAsync : trace;
  const pure = context.settings.pure && !isAsync && !isGenerator ? new PureCalls(store, fn) : undefined;

  const runner: Runner = (work, self, args) => {
    context.stats.calls++;
    // Inside another compiled function, the ops join its graph.
    if (activeRecorder() !== undefined) return Reflect.apply(work, self, args);
    if (pure !== undefined) return pure.call(self, args);
    return traced(new Call(store, findTensors(args), nextSerial()), work, self, args);
  };
  // A generator is traced from each resumption to the next yield. What it made before one is still no weight.
  const resumerFor = (firstArgs: unknown[]): Runner => {
    context.stats.calls++;
    const [passed, firstSerial] = [findTensors(firstArgs), nextSerial()];
    return (work, self, args) => {
      if (activeRecorder() !== undefined) return Reflect.apply(work, self, args);
      return traced(new Call(store, [...passed, ...findTensors(args)], firstSerial), work, self, args);
    };
  };
  const compiled = standInFor(fn, runner, resumerFor);
  sources.set(compiled, { fn, settings: context.settings });
  const methods = {
    ready(): Promise<void> {
      checkArity('ready', arguments, 0);
      return context.ready();
    },
    stats(): CompileStats {
      checkArity('stats', arguments, 0);
      return { ...context.stats };
    },
  };
  // Assigning would reach through to `fn`, where that has properties of these names.
  return Object.defineProperties(compiled, Object.getOwnPropertyDescriptors(methods)) as Compiled<F>;
}

/**
 * Returns a function that does what `fn` does, with its tensor ops fused into native kernels. `fn` really runs on
 * every call, so its side effects, closures and exceptions behave as they always do. With `pure`, a warm call skips it.
 * A parameter with no annotation is typed as a tensor.
 */
export function compile<F extends TensorFunction>(fn: F, options?: CompileOptions): Compiled<F>;
export function compile<F extends AnyFunction>(fn: F, options?: CompileOptions): Compiled<F>;
export function compile<F extends AnyFunction>(fn: F, options?: CompileOptions): Compiled<F> {
  checkArity('compile', arguments, 2);
  return compileIn(new Context(settingsFrom(options)), fn);
}
