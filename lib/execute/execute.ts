import type { PackedMatrix } from '../program/place.js';
import { noteAllocated } from '../runtime/heap.js';
import type { Job } from '../runtime/queue.js';
import { Storage } from '../runtime/storage.js';
import type { Memory } from '../runtime/storage.js';
import { bytesPerElement } from '../support/dtype.js';
import type { Plan } from './bind.js';
import { dispatcher } from './dispatch.js';
import { host } from './processor.js';
import type { Processor } from './processor.js';
import type { Standing } from './standing.js';
import { prepareUpdates } from './takeover.js';
import type { View } from './view.js';

export interface RunOptions {
  /** By default, the CPU. */
  readonly processor?: Processor;
  /** Gives the packed form of a matrix in a view, which is among a plan's inputs. */
  readonly pack?: (view: View, matrix: PackedMatrix, plan: Plan, inputs: readonly View[]) => View;
  /** It works on weights, and its results stay for good, so waiting for it would free nothing. */
  readonly kept?: boolean;
}

function noteSource({ job }: Storage, sources: Job[]): void {
  if (job !== undefined && (!job.finished || job.fault !== undefined)) sources.push(job);
}

/** Queues one run. Its results can be used at once: whatever reads them is queued behind it, or waits. */
export function execute(
  plan: Plan,
  inputs: readonly View[],
  numbers: readonly number[],
  options: RunOptions,
  standing?: Standing,
): View[] {
  const { table, resultBytes, small, openEnded, updates } = plan;
  const { processor = host, pack, kept = false } = options;
  const { gpu } = processor;
  // oxlint-disable-next-line unicorn/no-new-array -- the argument is the length
  const buffers = (standing?.buffers.slice() ?? new Array(resultBytes.length + plan.sources.length)) as Memory[];
  const sources: Job[] = [];
  let bytes = 0;
  let olderBytes = 0;
  for (let at = 0, count = (standing?.changing ?? plan.sources).length; at < count; at++) {
    const position = standing === undefined ? at : standing.changing[at];
    const { input = 0, packedFrom, constant } = plan.sources[position];
    const { storage, offset, dtype } =
      packedFrom && pack ? pack(inputs[input], packedFrom, plan, inputs) : inputs[input];
    const whole = storage.acquire();
    buffers[resultBytes.length + position] = offset === 0 ? whole : whole.subarray(offset * bytesPerElement[dtype]);
    noteSource(storage, sources);
    // Only a new input can pile up in the queue: weights are held anyway, and a pending job has counted its results.
    if (storage.wasRead) continue;
    storage.wasRead = true;
    if (constant === true || packedFrom !== undefined || storage.job?.finished === false) continue;
    if (storage.isFresh) bytes += storage.byteLength;
    else olderBytes += storage.byteLength;
  }

  const finishUpdates = updates.length > 0 ? prepareUpdates(processor, plan, inputs, buffers) : undefined;
  for (const { input } of updates) noteSource(inputs[input].storage, sources);
  for (let result = 0; result < resultBytes.length; result++) {
    if (buffers[result] !== undefined) continue;
    buffers[result] = processor.allocate(resultBytes[result]);
    bytes += resultBytes[result];
  }
  for (const { position, slot } of plan.scalars) table[position] = numbers[slot];

  if (kept) bytes = olderBytes = 0;
  if (gpu === undefined) noteAllocated(bytes);
  const job =
    resultBytes.length > 0 || plan.launches.length > 0
      ? dispatcher.submit(
          { table, gpu, buffers, sources, small, openEnded, bytes, olderBytes, kept: standing?.kept },
          plan,
          numbers,
        )
      : undefined;
  const results = resultBytes.map((_, result) => new Storage(buffers[result], job));
  finishUpdates?.(results);

  return plan.outputs.map(({ layout: { shape, strides, offset }, contiguous, dtype, input, result }) =>
    input === undefined
      ? { storage: results[result], dtype, shape, strides, offset, contiguous }
      : { storage: inputs[input].storage, dtype, shape, strides, offset: inputs[input].offset + offset, contiguous },
  );
}
