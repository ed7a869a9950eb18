// A captured tensor is taken for a weight, and is packed or folded once. One that is new on every run, such as state
// in a field, would pay for that every time.
import type { View } from '../execute/view.js';
import type { Storage } from '../runtime/storage.js';
import type { Tensor } from '../tensor/tensor.js';

/** More than the layers of any model that shares one compiled block between them. */
const maxChurn = 256;

/** What a run with a known tensor takes off, where a new one adds 1. */
const decayPerReuse = 0.25;

/** A graph's function, and the start of the call that first traced the graph. */
export interface Origin {
  readonly producer: number;
  readonly firstSerial: number;
}

export class WeightWatch {
  private readonly seen = new WeakSet<Storage>();
  private readonly churn: Float64Array;
  /** Each input's storage in the last run, which spares most runs a look-up. */
  private readonly latest: Float64Array;

  constructor(
    private readonly origin: Origin,
    inputs: number,
  ) {
    this.churn = new Float64Array(inputs);
    this.latest = new Float64Array(inputs).fill(-1);
  }

  reset(): void {
    this.churn.fill(0);
  }

  /** Whether this input is state, or has now shown too many tensors that were never seen before and hardly again. */
  isUnstable(input: number, tensor: Tensor, { storage }: View): boolean {
    const known = this.latest[input] === storage.serial || this.seen.has(storage);
    this.latest[input] = storage.serial;
    if (!known) this.seen.add(storage);
    this.churn[input] = Math.max(0, this.churn[input] + (known ? -decayPerReuse : 1));
    // A weight that the function derives once and keeps is older than the graph that only uses it.
    const isState = !known && tensor.producer === this.origin.producer && tensor.serial >= this.origin.firstSerial;
    return isState || this.churn[input] > maxChurn;
  }
}
