import type { Layout } from '../ir/layout.js';
import { submit } from '../runtime/queue.js';
import type { Job } from '../runtime/queue.js';
import { allocateBytes, Storage } from '../runtime/storage.js';
import { bytesPerElement } from '../support/dtype.js';
import type { Plan } from './program.js';
import { makeView } from './view.js';
import type { View } from './view.js';

/** Gives the packed form of a matrix in a view. */
export type Packer = (view: View, matrix: Layout<number>) => View;

/** Queues one run. Its results can be used at once: whatever reads them is queued behind it, or waits. */
export function execute(plan: Plan, inputs: readonly View[], numbers: readonly number[], pack?: Packer): View[] {
  const { table, resultBytes, small } = plan;
  const buffers = resultBytes.map(allocateBytes);
  const results = buffers.map((bytes) => new Storage(bytes));
  const sources: Job[] = [];
  let heldBytes = resultBytes.reduce((sum, bytes) => sum + bytes, 0);
  for (const { input = 0, packedFrom } of plan.sources) {
    const { storage, offset, dtype } = packedFrom && pack ? pack(inputs[input], packedFrom) : inputs[input];
    const bytes = storage.acquire();
    buffers.push(offset === 0 ? bytes : bytes.subarray(offset * bytesPerElement[dtype]));
    const { job } = storage;
    if (job !== undefined && (!job.finished || job.fault !== undefined)) sources.push(job);
    // Only a new input can pile up in the queue: weights are held anyway, and a pending job has counted its results.
    else if (!storage.wasRead) heldBytes += storage.byteLength;
    storage.wasRead = true;
  }
  for (const { position, slot } of plan.scalars) table[position] = numbers[slot];

  if (results.length > 0) {
    const job = submit({ table, buffers, sources, small, bytes: heldBytes });
    for (const result of results) result.job = job;
  }
  return plan.outputs.map(({ layout, dtype, input, result }) => {
    if (input === undefined) return makeView(results[result], dtype, layout);
    return makeView(inputs[input].storage, dtype, { ...layout, offset: inputs[input].offset + layout.offset });
  });
}
