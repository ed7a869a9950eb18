// An escaped tensor holds its call's inputs until it is first needed, and only then is it known to escape. One that is
// kept and never needed, as in a log, would so hold the inputs of every call. Now and then a run's tensors are therefore
// held weakly, to see which of them outlive their call.
import type { View } from '../execute/view.js';
import { native } from '../runtime/addon.js';
import type { WeakHandle } from '../runtime/addon.js';
import type { Tensor } from '../tensor/tensor.js';

/** What the runs between two samples may hold. It doubles each time that nothing is found. */
const firstPeriodBytes = 4 << 20;
const maxPeriodBytes = 64 << 20;

/** The trace itself. */
const bytesPerRun = 512;
const bytesPerStep = 32;

interface Sample {
  /** It is older than the tensors, so a collection that finds it gone has also found those that are. */
  readonly call: WeakHandle;
  readonly tensors: ReadonlyMap<number, WeakHandle>;
}

function holdWeakly(object: object): WeakHandle {
  const handle = new (native().addon.WeakHandle)();
  handle.hold(object);
  return handle;
}

export class EscapeWatch {
  private bytes = 0;
  private period = firstPeriodBytes;
  private sample: Sample | undefined;
  /** Garbage may keep a tensor alive once, so it has to survive in two samples. */
  private survivors: readonly number[] = [];

  constructor(private readonly onEscape: (position: number) => void) {}

  /** Comes before each run. `tensors` has one for each step. */
  watch(call: object, tensors: readonly Tensor[], inputs: readonly View[], outputs: readonly number[]): void {
    this.bytes += bytesPerRun + bytesPerStep * tensors.length;
    for (let at = 0; at < inputs.length; at++) {
      const { storage } = inputs[at];
      if (!storage.wasRead) this.bytes += storage.byteLength;
    }
    if (this.bytes < this.period) return;
    this.bytes = 0;
    if (this.sample?.call.isEmpty() === false) return;
    if (this.sample !== undefined) this.conclude(this.sample);
    const [held, isOutput] = [new Map<number, WeakHandle>(), new Set(outputs)];
    tensors.forEach((tensor, position) => {
      if (tensor.recipe !== undefined && !isOutput.has(position)) held.set(position, holdWeakly(tensor));
    });
    this.sample = { call: holdWeakly(call), tensors: held };
  }

  private conclude({ tensors }: Sample): void {
    const survivors = [...tensors].flatMap(([position, handle]) => (handle.isEmpty() ? [] : [position]));
    for (const position of survivors) if (this.survivors.includes(position)) this.onEscape(position);
    this.survivors = survivors;
    this.period = survivors.length > 0 ? firstPeriodBytes : Math.min(2 * this.period, maxPeriodBytes);
  }
}
