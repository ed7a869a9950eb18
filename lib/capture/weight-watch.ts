// A captured tensor is taken for a weight, and is packed or folded once. One that is new on every run, such as state
// in a field, would pay for that every time.
import type { View } from '../backend/view.js';
import type { Storage } from '../runtime/storage.js';

/** More than the layers of any model that shares one compiled block between them. */
const maxNewInARow = 256;

export class WeightWatch {
  private readonly seen = new WeakSet<Storage>();
  private readonly newInARow: number[] = [];

  /** Whether this input has now shown too long a run of tensors that were never seen before. */
  isUnstable(input: number, { storage }: View): boolean {
    const known = this.seen.has(storage);
    if (!known) this.seen.add(storage);
    this.newInARow[input] = known ? 0 : (this.newInARow[input] ?? 0) + 1;
    return this.newInARow[input] > maxNewInARow;
  }
}
