// Updates in place behind value semantics. The result takes over the input's buffer, and the input becomes "the result,
// with these slices put back". The queue is in order, so whatever was to read the input has done so by then.
import { Storage } from '../runtime/storage.js';
import type { Memory, Restorer } from '../runtime/storage.js';
import { bytesPerElement } from '../support/dtype.js';
import type { Plan, PlannedUpdate } from './bind.js';
import { Copies } from './copies.js';
import type { Processor } from './processor.js';
import { putBack, saveSlices } from './saved-slices.js';
import type { SavedSlice, Slice } from './saved-slices.js';
import type { View } from './view.js';

class Superseded implements Restorer {
  constructor(
    private readonly processor: Processor,
    readonly successor: Storage,
    readonly saved: readonly SavedSlice[],
  ) {}

  /** Takes no fault from a successor: a run that fails has written nothing outside the saved slices. */
  restore(old: Storage): Storage {
    const chain: Superseded[] = [];
    let newest = old;
    for (; newest.restorer instanceof Superseded; newest = newest.restorer.successor) chain.push(newest.restorer);

    const copies = new Copies(this.processor, 'rebuild an updated tensor');
    const rebuilt = copies.allocate(old.byteLength);
    copies.addWhole(newest.acquire(), rebuilt);
    for (const slice of chain.reverse().flatMap(({ saved }) => saved)) putBack(copies, slice, rebuilt);
    return new Storage(rebuilt, copies.submit(old.job));
  }
}

/** An object, so that a test can plant a fault in it. */
export const takeoverRule = {
  /** Whether the run may reach the buffer by another input, which its order of launches does not allow for. */
  isShared: (input: number, inputs: readonly View[]): boolean =>
    inputs.some(({ storage }, other) => other !== input && storage === inputs[input].storage),
};

function mayTakeOver({ input, undoBytes }: PlannedUpdate, inputs: readonly View[], resultBytes: number): boolean {
  const { storage } = inputs[input];
  return (
    !storage.isPinned &&
    storage.readers === 0 &&
    storage.byteLength === resultBytes &&
    storage.undoBytes + undoBytes <= resultBytes &&
    !takeoverRule.isShared(input, inputs)
  );
}

/**
 * Gives each updated result its buffer: the input's own, or a copy. The slices are saved by a job ahead of the run,
 * which may fail at any point. Returns what to call once the run is queued.
 */
export function prepareUpdates(
  processor: Processor,
  { updates, sliceStarts, resultBytes }: Plan,
  inputs: readonly View[],
  buffers: Memory[],
): (results: readonly Storage[]) => void {
  let copies: Copies | undefined;
  const taken: PlannedUpdate[] = [];
  const slices: Slice[] = [];
  const wholes: Memory[] = [];
  let next = 0;
  for (const update of updates) {
    const { storage, dtype, offset } = inputs[update.input];
    const [old, byteLength] = [storage.acquire(), resultBytes[update.result]];
    if (!mayTakeOver(update, inputs, byteLength)) {
      const start = offset * bytesPerElement[dtype];
      copies ??= new Copies(processor, 'keep the value before an update');
      copies.addWhole(old.subarray(start, start + byteLength), (buffers[update.result] = copies.allocate(byteLength)));
      next += update.slices.length;
      continue;
    }
    buffers[update.result] = old;
    taken.push(update);
    for (const layout of update.slices) {
      slices.push({ layout, start: sliceStarts[next++] * bytesPerElement[dtype], dtype });
      wholes.push(old);
    }
  }
  copies?.submit();
  const saved = slices.length > 0 ? saveSlices(processor, updates, slices, wholes) : [];

  return (results) => {
    let end = 0;
    for (const update of taken) {
      const [{ storage }, successor] = [inputs[update.input], results[update.result]];
      successor.undoBytes = storage.undoBytes + update.undoBytes;
      storage.evict(new Superseded(processor, successor, saved.slice(end, (end += update.slices.length))));
    }
  };
}
