import { byteLengthOf } from '../ir/shape.js';
import { isFinished, isIdle, waitFor, whenFinished } from '../runtime/queue.js';
import type { Job } from '../runtime/queue.js';
import { allocateBytes, Storage } from '../runtime/storage.js';
import { bytesPerElement } from '../support/dtype.js';
import { errorOf } from '../support/fault.js';
import type { Backend } from './backend.js';
import { Copies } from './copies.js';
import { compileForCpu } from './cpu-compiler.js';
import { runEager } from './eager.js';
import { wholeView } from './view.js';
import type { View } from './view.js';

/** A copy of this size into fresh pages holds the event loop for some milliseconds. */
const queuedCopyFromBytes = 4 << 20;

/** From here on, a copy is worth waking the pool. */
const sharedCopyFromBytes = 2 << 20;

function bytesOf(view: View): Uint8Array {
  const bytes = view.storage.acquire();
  const start = view.offset * bytesPerElement[view.dtype];
  const length = byteLengthOf(view);
  if (length === bytes.byteLength) return bytes;
  return length === 0 ? new Uint8Array() : bytes.subarray(start, start + length);
}

function throwFaultOf(job: Job | undefined): void {
  if (job?.fault !== undefined) throw errorOf(job.fault);
}

async function copyWhenReady(view: View): Promise<Uint8Array> {
  const bytes = bytesOf(view);
  const { storage } = view;
  const { job } = storage;
  if (job !== undefined && !job.finished) {
    // An update that is queued meanwhile could run before this goes on.
    storage.pins++;
    await whenFinished(job);
    storage.pins--;
  }
  throwFaultOf(job);
  return new Uint8Array(bytes);
}

async function copyInQueue(view: View): Promise<Uint8Array> {
  const bytes = bytesOf(view);
  const copy = new Uint8Array(Buffer.allocUnsafeSlow(bytes.byteLength).buffer);
  const copies = new Copies('copy for data()');
  copies.addWhole(bytes, copy);
  const job = copies.submit(view.storage.job);
  if (job !== undefined) await whenFinished(job);
  throwFaultOf(job);
  return copy;
}

function copyNow(bytes: Uint8Array): Uint8Array {
  const copy = allocateBytes(bytes.byteLength);
  // Behind other jobs, the caller would wait for those too.
  if (bytes.byteLength < sharedCopyFromBytes || !isIdle()) {
    copy.set(bytes);
    return copy;
  }
  const copies = new Copies('copy for tensor()');
  copies.addWhole(bytes, copy);
  const job = copies.submit();
  if (job !== undefined) waitFor(job);
  throwFaultOf(job);
  return copy;
}

export const cpu: Backend = {
  adopt: (bytes, type) => wholeView(Storage.adopt(bytes), type),
  copyIn: (bytes, type) => wholeView(Storage.adopt(copyNow(bytes)), type),

  peek(view) {
    const { job, isEvicted } = view.storage;
    const sound = job === undefined || (isFinished(job) && job.fault === undefined);
    return sound && !isEvicted ? bytesOf(view) : undefined;
  },

  readSync(view) {
    const bytes = bytesOf(view);
    const { job } = view.storage;
    if (job !== undefined) waitFor(job);
    throwFaultOf(job);
    return bytes;
  },

  read: (view) => (byteLengthOf(view) < queuedCopyFromBytes ? copyWhenReady(view) : copyInQueue(view)),

  runEager,
  compile: compileForCpu,
};
