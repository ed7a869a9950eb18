// The old elements of the slices that a run overwrites in place. A decoder saves dozens on every step, so one plan
// serves all steps: each slice's buffer starts where the slice does.
import { contiguousLayout } from '../ir/layout.js';
import type { Layout } from '../ir/layout.js';
import { product } from '../ir/size.js';
import type { Memory } from '../runtime/storage.js';
import { sameItems } from '../support/collections.js';
import { bytesPerElement } from '../support/dtype.js';
import type { DType } from '../support/dtype.js';
import type { Plan } from './bind.js';
import { Copies, submitCopies } from './copies.js';
import type { Processor } from './processor.js';

export interface Slice {
  /** From `start`, which is in bytes. */
  readonly layout: Layout<number>;
  readonly start: number;
  readonly dtype: DType;
}

export interface SavedSlice extends Slice {
  readonly bytes: Memory;
}

/** Up to here a run's slices share one buffer. An old value that is held keeps all of it. */
const maxSharedBytes = 256 << 10;
const alignment = 16;

/** By a plan's updates, which the plans of a decoder's steps share. */
const savingPlans = new WeakMap<
  Plan['updates'],
  { readonly layouts: readonly Layout<number>[]; readonly plan: Plan }
>();

const aligned = (byteLength: number): number => Math.ceil(byteLength / alignment) * alignment;

function allocateEach(processor: Processor, lengths: readonly number[], total: number): Memory[] {
  if (total > maxSharedBytes) return lengths.map((length) => processor.allocate(length));
  const shared = processor.allocate(total);
  let end = 0;
  return lengths.map((length) => {
    const start = end;
    end += aligned(length);
    return shared.subarray(start, start + length);
  });
}

function planSaving(processor: Processor, slices: readonly Slice[], buffers: readonly Memory[]): Plan {
  const copies = new Copies(processor, 'keep the value before an update');
  slices.forEach(({ layout, dtype }, at) => {
    const from = copies.placeIn(buffers[2 * at], dtype, layout);
    copies.add(from, copies.placeIn(buffers[2 * at + 1], dtype, contiguousLayout(layout.shape)));
  });
  return copies.plan();
}

/** Queues a job that copies each slice out of its buffer among `wholes`. */
export function saveSlices(
  processor: Processor,
  updates: Plan['updates'],
  slices: readonly Slice[],
  wholes: readonly Memory[],
): SavedSlice[] {
  const lengths = slices.map(({ layout, dtype }) => product(layout.shape) * bytesPerElement[dtype]);
  const total = lengths.reduce((sum, length) => sum + aligned(length), 0);
  const targets = allocateEach(processor, lengths, total);
  const buffers: Memory[] = [];
  slices.forEach(({ start }, at) => buffers.push(wholes[at].subarray(start), targets[at]));

  const layouts = slices.map(({ layout }) => layout);
  let saving = savingPlans.get(updates);
  if (saving === undefined || !sameItems(saving.layouts, layouts))
    savingPlans.set(updates, (saving = { layouts, plan: planSaving(processor, slices, buffers) }));
  submitCopies(processor, saving.plan, buffers, total);
  return slices.map(({ layout, start, dtype }, at) => ({ layout, start, dtype, bytes: targets[at] }));
}

/** Adds the copy that puts a slice back. */
export function putBack(copies: Copies, { layout, start, dtype, bytes }: SavedSlice, whole: Memory): void {
  const from = copies.placeIn(bytes, dtype, contiguousLayout(layout.shape));
  copies.add(from, copies.placeIn(whole.subarray(start), dtype, layout));
}
