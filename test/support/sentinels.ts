// Catches kernels that write outside their buffers, or that read what nothing has written.
import assert from 'node:assert/strict';
import type { Plan } from '../../lib/execute/bind.js';
import { dispatcher, wrapDispatcher } from '../../lib/execute/dispatch.js';
import type { Wrapper } from '../../lib/execute/dispatch.js';
import { arenaBuffer } from '../../lib/runtime/plan.js';
import { waitFor } from '../../lib/runtime/queue.js';
import type { Job, Submission } from '../../lib/runtime/queue.js';
import { allocateBytes } from '../../lib/runtime/storage.js';

/** Four of the widest vectors. */
const guardBytes = 256;

/** Buffers are checked and let go once they add up to this. */
const maxUncheckedBytes = 64 << 20;

/** NaN in every float dtype, and -1 as an index. */
const poison = 0xff;

interface Guarded {
  whole: Uint8Array;
  guard: Uint8Array;
  name: string;
}

/** NaNs too, and different for each buffer, so that copying one's guard over another's is seen. */
const guards = Array.from({ length: 0x7e }, (_, kind) =>
  Uint8Array.from({ length: guardBytes }, (__, at) => (at % 4 === 0 ? 0x81 + kind : poison)),
);

class Sentinels implements Wrapper {
  inner = dispatcher;
  private unchecked: Guarded[] = [];
  private uncheckedBytes = 0;
  private lastJob: Job | undefined;
  private allocated = 0;
  private readonly damage: string[] = [];

  allocate(byteLength: number, name = `a result of ${byteLength} bytes`) {
    const whole = allocateBytes(byteLength + 2 * guardBytes).fill(poison);
    const guard = guards[this.allocated++ % guards.length];
    whole.set(guard);
    whole.set(guard, guardBytes + byteLength);
    this.unchecked.push({ whole, guard, name });
    this.uncheckedBytes += byteLength;
    return whole.subarray(guardBytes, guardBytes + byteLength);
  }

  submit(submission: Submission, plan: Plan, numbers: readonly number[]) {
    if (submission.gpu !== undefined) return this.inner.submit(submission, plan, numbers);
    const job = this.inner.submit(this.withoutArena(submission, plan), plan, numbers);
    this.lastJob = job ?? this.lastJob;
    if (this.uncheckedBytes > maxUncheckedBytes) this.check();
    return job;
  }

  /** What has been overwritten so far. */
  check() {
    if (this.lastJob !== undefined) waitFor(this.lastJob);
    for (const { whole, guard, name } of this.unchecked) {
      if (Buffer.compare(whole.subarray(0, guardBytes), guard) !== 0) this.damage.push(`before ${name}`);
      if (Buffer.compare(whole.subarray(-guardBytes), guard) !== 0) this.damage.push(`after ${name}`);
    }
    this.unchecked = [];
    this.uncheckedBytes = 0;
    return this.damage;
  }

  /** Gives each allocation in the arena a buffer of its own. */
  private withoutArena(submission: Submission, { temporaries, launches }: Plan): Submission {
    const [table, buffers] = [submission.table.slice(), [...submission.buffers]];
    let live: ((typeof temporaries)[number] & { buffer: number })[] = [];
    let next = 0;
    // The layout is that of PlanWriter.
    for (let step = 0, at = 1; at < table.length; step++) {
      live = live.filter(({ last }) => last >= step);
      for (; temporaries[next]?.first === step; next++) {
        const { offset, bytes } = temporaries[next];
        const overlaps = live.some(
          (other) => Math.max(offset, other.offset) < Math.min(offset + bytes, other.offset + other.bytes),
        );
        if (overlaps) this.damage.push(`over another intermediate, in launch ${step}`);
        const name = `an intermediate of ${bytes} bytes, from ${launches[step].ops?.join(' ') ?? launches[step].kernel}`;
        live.push({ ...temporaries[next], buffer: buffers.push(this.allocate(bytes, name)) - 1 });
      }
      const [, operands, sizes, scalars] = table.subarray(at, (at += 4));
      for (let operand = 0; operand < operands; operand++, at += 4 + 2 * table[at + 3]) {
        const start = table[at + 1];
        const home = live.find(({ offset, bytes }) => offset <= start && start < offset + bytes);
        // An empty operand is nowhere, and stays in the arena.
        if (table[at] === arenaBuffer && home !== undefined) table.set([home.buffer, start - home.offset], at);
      }
      at += sizes + scalars;
    }
    return { ...submission, table, buffers };
  }
}

/**
 * Every result and every intermediate of the plans that run meanwhile starts as poison, between guard bytes. Throws if
 * one of those has changed by the end. The work may be async.
 */
export function withSentinels<T>(work: () => T): T {
  const sentinels = new Sentinels();
  const unwrap = wrapDispatcher(sentinels);
  const check = <Result>(result: Result) => {
    const damage = sentinels.check();
    assert.ok(damage.length === 0, `a kernel wrote ${damage.slice(0, 5).join(', and ')}`);
    return result;
  };
  let result: T | undefined;
  try {
    result = work();
    return result instanceof Promise ? (result.then(check).finally(unwrap) as T) : check(result);
  } finally {
    if (!(result instanceof Promise)) unwrap();
  }
}
