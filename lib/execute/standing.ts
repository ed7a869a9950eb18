// A plan with its weights' buffers in place, for a caller that runs it again and again on the same weights.
import { KeptPlan } from '../runtime/kept-plans.js';
import { standingEvictions } from '../runtime/storage.js';
import type { Memory } from '../runtime/storage.js';
import { range } from '../support/collections.js';
import { bytesPerElement } from '../support/dtype.js';
import type { Plan } from './bind.js';
import type { RunOptions } from './execute.js';
import type { View } from './view.js';

/** With fewer, finding them costs a run little. */
export const leastStandingSources = 32;

export interface Standing {
  /** Of a run, without the results and the sources that change. */
  readonly buffers: readonly (Memory | undefined)[];
  /** Among the plan's sources. */
  readonly changing: readonly number[];
  readonly kept: KeptPlan;
  readonly evictions: number;
}

export function isCurrent(standing: Standing | undefined): standing is Standing {
  return standing?.evictions === standingEvictions;
}

/** After a run, which has packed what it needs. Gives nothing while a weight is on its way, or if it is faulty. */
export function standingFor(
  plan: Plan,
  inputs: readonly View[],
  changingInputs: readonly number[],
  { pack }: RunOptions,
): Standing | undefined {
  const { sources, resultBytes, updates, outputs, table } = plan;
  const changes = new Set(changingInputs);
  if (updates.length > 0 || outputs.some(({ input }) => input !== undefined && !changes.has(input))) return undefined;
  const evictions = standingEvictions;
  const buffers: (Memory | undefined)[] = resultBytes.map(() => undefined);
  const changing: number[] = [];
  for (const [position, { input = 0, packedFrom }] of sources.entries()) {
    if (changes.has(input)) {
      // To pack one may evict a weight in the middle of a run.
      if (packedFrom !== undefined) return undefined;
      changing.push(position);
      buffers.push(undefined);
      continue;
    }
    const { storage, offset, dtype } =
      packedFrom && pack ? pack(inputs[input], packedFrom, plan, inputs) : inputs[input];
    const whole = storage.acquire();
    if (storage.job !== undefined && (!storage.job.finished || storage.job.fault !== undefined)) return undefined;
    storage.isStanding = true;
    buffers.push(offset === 0 ? whole : whole.subarray(offset * bytesPerElement[dtype]));
  }
  const changingBuffers = [...range(resultBytes.length), ...changing.map((at) => resultBytes.length + at)];
  return { buffers, changing, kept: new KeptPlan(table, changingBuffers), evictions };
}
