// A row with reductions is walked several times. A costly value that a later walk needs again, such as softmax's
// exponentials, waits in the row's output buffer meanwhile, which costs no memory and is in cache.
import type { Store } from '../loops/body.js';
import { costOf, valuesUnder } from '../loops/value.js';
import type { Value } from '../loops/value.js';
import { alongRow } from './walks.js';

/** A store and a load. */
const parkingCost = 4;

export interface Parking {
  /** Stores the value where a result will go. */
  readonly store: Store;
  /** The walk that computes it. */
  readonly walk: number;
}

/** `walks` holds what each walk computes. The last is the one that does `stores`. */
export function chooseParking(walks: readonly (readonly Value[])[], stores: readonly Store[]): Parking | undefined {
  const computed = walks.map((roots) => new Set(valuesUnder(roots, alongRow)));
  let best: Parking | undefined;
  let bestSaving = 0;
  for (const value of new Set(computed.slice(0, -1).flatMap((values) => [...values]))) {
    const spot = stores.find((store) => store.allocation.dtype === value.dtype);
    const repeats = computed.filter((values) => values.has(value)).length - 1;
    if (spot === undefined || repeats === 0) continue;
    const cost = valuesUnder([value], alongRow).reduce((total, part) => total + costOf(part), 0);
    const saving = (cost - parkingCost) * repeats;
    if (saving <= bestSaving) continue;
    bestSaving = saving;
    best = { store: { ...spot, value }, walk: computed.findIndex((values) => values.has(value)) };
  }
  return best;
}
