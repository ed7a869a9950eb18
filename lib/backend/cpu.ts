import { byteLengthOf } from '../ir/shape.js';
import { isFinished, waitFor, whenFinished } from '../runtime/queue.js';
import type { Job } from '../runtime/queue.js';
import { Storage } from '../runtime/storage.js';
import { bytesPerElement } from '../support/dtype.js';
import { errorOf } from '../support/fault.js';
import type { Backend } from './backend.js';
import { compileForCpu } from './cpu-compiler.js';
import { runEager } from './eager.js';
import { wholeView } from './view.js';
import type { View } from './view.js';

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

export const cpu: Backend = {
  adopt: (bytes, type) => wholeView(new Storage(bytes), type),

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

  async read(view) {
    const bytes = bytesOf(view);
    const { job } = view.storage;
    if (job !== undefined) await whenFinished(job);
    throwFaultOf(job);
    return bytes;
  },

  runEager,
  compile: compileForCpu,
};
