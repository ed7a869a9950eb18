// An engine apart from the one that tensors use, whose count of jobs these tests would upset.
import { native } from '../../lib/runtime/addon.js';
import type { Engine } from '../../lib/runtime/addon.js';
import { faultKinds } from '../../lib/support/fault.js';
import type { FaultKind } from '../../lib/support/fault.js';

export function newEngine(instructionSet = native().instructionSet): Engine {
  const { addon, engine } = native();
  return new addon.Engine(instructionSet, engine.threads, () => {});
}

/** Runs a plan to its end. */
export function faultOf(engine: Engine, table: ArrayLike<number>, buffers: Uint8Array[], small = true): FaultKind {
  const reports = [engine.submit(Float64Array.from(table), buffers, small)];
  engine.wait(Number.MAX_SAFE_INTEGER);
  reports.push(engine.poll());
  const failures = reports.flatMap((progress) => (typeof progress === 'number' ? [] : progress.failures));
  return faultKinds[failures[0]?.fault ?? 0];
}
