import { maxTensorBytes } from '../support/limits.js';
import { native } from './addon.js';
import type { Job } from './queue.js';

const cacheLine = 64;

/** Below this, aligning a buffer costs more than the loads that straddle two cache lines. */
const alignedFromBytes = 2048;

/**
 * Uninitialised memory that V8 owns. It frees such buffers under pressure even in a synchronous loop, where external
 * ones wait for a turn of the event loop.
 */
export function allocateBytes(byteLength: number): Uint8Array {
  if (byteLength > maxTensorBytes) {
    throw new RangeError(`a tensor of ${byteLength} bytes is over the limit of ${maxTensorBytes}`);
  }
  if (byteLength < alignedFromBytes) return new Uint8Array(new ArrayBuffer(byteLength));
  const padded = Buffer.allocUnsafeSlow(byteLength + cacheLine);
  return new Uint8Array(padded.buffer, native().addon.prepareBuffer(padded), byteLength);
}

/** A buffer that is written once, by the host or by `job`. */
export class Storage {
  readonly byteLength: number;
  /** The job that fills it. It stays, finished, to carry its fault. */
  job: Job | undefined = undefined;
  /** A job has read it. */
  wasRead = false;
  /** The bytes were dropped, and then needed again. */
  wasRestored = false;
  private contents: Uint8Array | (() => Storage);

  constructor(bytes: Uint8Array) {
    this.byteLength = bytes.byteLength;
    this.contents = bytes;
  }

  get isEvicted(): boolean {
    return typeof this.contents === 'function';
  }

  /** May queue a job to bring the bytes back, so look at `job` afterwards. */
  acquire(): Uint8Array {
    if (typeof this.contents !== 'function') return this.contents;
    const restored = this.contents();
    this.contents = restored.acquire();
    this.job = restored.job;
    this.wasRestored = true;
    return this.contents;
  }

  /** Lets go of bytes that can be made again from another form. */
  evict(restore: () => Storage): void {
    this.contents = restore;
  }
}
