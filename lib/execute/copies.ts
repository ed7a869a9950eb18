// Copies between buffers, as one job. It needs no working memory and checks no data, so it has no fault of its own.
import { contiguousLayout } from '../ir/layout.js';
import type { Layout } from '../ir/layout.js';
import { placeIn } from '../program/place.js';
import type { Place } from '../program/place.js';
import { copyLaunch } from '../program/program.js';
import type { Launch } from '../program/program.js';
import type { Job } from '../runtime/queue.js';
import type { Memory } from '../runtime/storage.js';
import { bytesPerElement } from '../support/dtype.js';
import type { DType } from '../support/dtype.js';
import type { Plan } from './bind.js';
import { dispatcher } from './dispatch.js';
import type { Processor } from './processor.js';

export class Copies {
  private readonly launches: Launch[] = [];
  private readonly buffers: Memory[] = [];
  private bytes = 0;

  /** `purpose` names the launches in a profile. */
  constructor(
    private readonly processor: Processor,
    private readonly purpose: string,
  ) {}

  /** A buffer to copy into, which counts towards the queue's limit. */
  allocate(byteLength: number): Memory {
    this.bytes += byteLength;
    return this.processor.allocate(byteLength);
  }

  /** All of the buffer, unless a layout is given. */
  placeIn(bytes: Memory, dtype: DType, layout?: Layout<number>): Place {
    const length = bytes.byteLength / bytesPerElement[dtype];
    return placeIn({ dtype, length, input: this.buffers.push(bytes) - 1 }, layout ?? contiguousLayout([length]));
  }

  add(from: Place, to: Place): void {
    this.launches.push({ ...copyLaunch(from, to), ops: [this.purpose] });
  }

  addWhole(from: Memory, to: Memory): void {
    const dtype = from.byteLength % 4 === 0 && from.byteOffset % 4 === 0 ? 'int32' : 'uint8';
    this.add(this.placeIn(from, dtype), this.placeIn(to, dtype));
  }

  /** For these buffers, or others of the same layouts. */
  plan(): Plan {
    return this.processor.planCopies(this.launches);
  }

  /** The job takes the fault of `source`. */
  submit(source?: Job): Job | undefined {
    return submitCopies(this.processor, this.plan(), this.buffers, this.bytes, source);
  }
}

/** `placed` are in the order of the calls of `placeIn`. `bytes` count towards the queue's limit. */
export function submitCopies(
  { gpu }: Processor,
  plan: Plan,
  placed: readonly Memory[],
  bytes: number,
  source?: Job,
): Job | undefined {
  const buffers = plan.sources.map(({ input = 0 }) => placed[input]);
  const sources = source === undefined ? [] : [source];
  const { table, small } = plan;
  return dispatcher.submit({ table, gpu, buffers, sources, small, bytes, olderBytes: 0 }, plan, []);
}
