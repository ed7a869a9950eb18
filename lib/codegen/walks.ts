// The reduced loop is walked once for each phase of reductions, and once more for the results that lie along it.
import type { Store } from '../loops/body.js';
import { axes } from '../loops/position.js';
import type { FusedKernel } from '../loops/schedule.js';
import { valuesUnder } from '../loops/value.js';
import type { Value } from '../loops/value.js';
import { range } from '../support/collections.js';

export type Reduction = Extract<Value, { kind: 'reduce' }>;

export interface Walks {
  readonly phases: readonly (readonly Reduction[])[];
  /** The stores that are written at each step of the reduced loop, and those that are written once. */
  readonly spread: readonly Store[];
  readonly final: readonly Store[];
  /** What each walk computes. The last is the one that does the spread stores. */
  readonly roots: readonly (readonly Value[])[];
}

export function alongRow(value: Value): boolean {
  return (value.axes & axes.reduced) !== 0;
}

export function walksOf({ domain, stores }: FusedKernel): Walks {
  const reductions = valuesUnder(stores.map((store) => store.value)).filter((value) => value.kind === 'reduce');
  const phases = range(Math.max(0, ...reductions.map((value) => value.phase)), 1).map((phase) =>
    reductions.filter((value) => value.phase === phase),
  );
  const spread = stores.filter((store) => !store.reduced && domain.reduced !== 1);
  const terms = phases.map((values) => values.map((value) => value.operands[0]));
  const final = stores.filter((store) => !spread.includes(store));
  return { phases, spread, final, roots: [...terms, spread.map((store) => store.value)] };
}
