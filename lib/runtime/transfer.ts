// Memory that changes owner between the user and a tensor, with no copy. At any time only one of them can reach it.
import { types } from 'node:util';
import { leavePool, returnToPool } from './buffer-pool.js';
import { largeBytes } from './heap.js';
import { movableBytes } from './storage.js';
import type { Restorer, Storage } from './storage.js';

/** A result starts at a cache line, inside a larger buffer that nothing else uses. */
const handedOver = new WeakMap<ArrayBufferLike, { byteOffset: number; byteLength: number }>();

/** Detaching any other buffer would take the memory of other arrays with it, as in the pool of small Buffers. */
function ownsItsBuffer({ buffer, byteOffset, byteLength }: NodeJS.TypedArray): boolean {
  if (!types.isArrayBuffer(buffer) || (buffer as { resizable?: boolean }).resizable === true) return false;
  const whole = handedOver.get(buffer) ?? { byteOffset: 0, byteLength: buffer.byteLength };
  return byteOffset === whole.byteOffset && byteLength === whole.byteLength;
}

/** Detaches the array's buffer, and returns its memory. Gives nothing, and leaves the array alone, if that is not safe. */
export function takeOver(array: NodeJS.TypedArray): Uint8Array | undefined {
  if (!ownsItsBuffer(array)) return undefined;
  const { byteOffset, byteLength } = array;
  const buffer = array.buffer as ArrayBuffer;
  try {
    // Of a buffer that cannot be detached, such as WebAssembly's or an addon's, Node 20 makes a copy. Later ones throw.
    const bytes = new Uint8Array(structuredClone(buffer, { transfer: [buffer] }), byteOffset, byteLength);
    movableBytes.add(bytes);
    return bytes;
  } catch {
    return undefined;
  }
}

/** No tensor or read needs its memory, though a job still may. */
export function isUnclaimed(storage: Storage): boolean {
  return storage.holders === 0 && storage.readers === 0 && !storage.isPinned && storage.isMovable;
}

const gone: Restorer = {
  restore() {
    throw new Error('memory that nothing held is needed after all');
  },
};

function takeBytesOf(storage: Storage): Uint8Array {
  const bytes = storage.acquire() as Uint8Array;
  storage.evict(gone);
  return bytes;
}

/** A result that was only ever read by JavaScript can serve the next call at once, with no collection. */
export function recycleIfUnclaimed(storage: Storage): void {
  const { byteLength, wasRead, wasUsed, job } = storage;
  if (byteLength < largeBytes || wasRead || wasUsed || job?.finished === false || !isUnclaimed(storage)) return;
  returnToPool(takeBytesOf(storage));
}

/** For a storage that is unclaimed, and that no job needs any more. */
export function handOver(storage: Storage): Uint8Array {
  const bytes = takeBytesOf(storage);
  const { buffer, byteOffset, byteLength } = bytes;
  leavePool(bytes);
  // The rest may hold an earlier tensor's elements.
  new Uint8Array(buffer).fill(0, 0, byteOffset).fill(0, byteOffset + byteLength);
  handedOver.set(buffer, { byteOffset, byteLength });
  return bytes;
}

export function isDetached(array: NodeJS.TypedArray): boolean {
  if (array.length > 0) return false;
  try {
    return new Uint8Array(array.buffer, 0, 0).length > 0;
  } catch {
    return true;
  }
}
