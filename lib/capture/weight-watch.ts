// A captured tensor is taken for a weight, and is packed or folded once. One that is new on every run, such as state
// in a field, would pay for that every time.
import type { View } from '../backend/view.js';
import type { Storage } from '../runtime/storage.js';

/** More than the layers of any model that shares one compiled block between them. */
const maxNovelty = 256;

/** What a run with a known tensor takes off, where a new one adds 1. */
const reliefPerReuse = 0.25;

export class WeightWatch {
  private readonly seen = new WeakSet<Storage>();
  private readonly novelty: number[] = [];

  /** Whether this input has now shown too many tensors that were never seen before, and hardly used again. */
  isUnstable(input: number, { storage }: View): boolean {
    const known = this.seen.has(storage);
    if (!known) this.seen.add(storage);
    this.novelty[input] = Math.max(0, (this.novelty[input] ?? 0) + (known ? -reliefPerReuse : 1));
    return this.novelty[input] > maxNovelty;
  }
}
