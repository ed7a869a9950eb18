// The ways to leave the graph on purpose.
import { describeValue } from '../support/describe.js';
import { checkArity } from '../tensor/arguments.js';
import { activeRecorder, withoutRecorder } from '../tensor/recorder.js';
import { standInFor } from './function-kinds.js';
import type { AnyFunction, TensorFunction } from './function-kinds.js';
import { findTensors } from './find-tensors.js';
import { breakReasons } from './reasons.js';

/** Inside a compiled function, runs the ops so far as one graph and starts another. Elsewhere it does nothing. */
export function graphBreak(): void {
  checkArity('graphBreak', arguments, 0);
  activeRecorder()?.interrupt?.(breakReasons.requested, []);
}

/** Returns a function that does what `fn` does, with its ops run one by one. A compiled caller's graph breaks at it. */
export function disable<F extends TensorFunction>(fn: F): F;
export function disable<F extends AnyFunction>(fn: F): F;
export function disable<F extends AnyFunction>(fn: F): F {
  checkArity('disable', arguments, 1);
  if (typeof fn !== 'function') throw new TypeError(`disable: expected a function, not ${describeValue(fn)}`);
  const runEagerly = (work: AnyFunction, self: unknown, args: unknown[]): unknown => {
    activeRecorder()?.interrupt?.(breakReasons.disabled, findTensors(args));
    return withoutRecorder<unknown>(() => Reflect.apply(work, self, args));
  };
  return standInFor(fn, runEagerly, () => runEagerly);
}
