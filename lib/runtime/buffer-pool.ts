// V8 counts each new ArrayBuffer towards a full collection, so a stream of large tensors would have it mark the whole heap
// every few calls. Their buffers are therefore pooled, and used again once the tensor is disposed, or a young
// collection has found it gone.
import { native } from './addon.js';
import type { WeakHandle } from './addon.js';
import { collectYoung, mayForceCollections } from './collect.js';
import { hasHighChurn, largeBytes } from './heap.js';
import { allocateBytes, movableBytes } from './storage.js';

/** V8 itself collects young objects after this much in new buffers. It is also the largest buffer that is pooled. */
const bytesPerCollection = 32 << 20;

/** Past this, the buffers that were handed out longest ago are left to V8. */
const maxPoolBytes = 128 << 20;

/** Below this, a copy costs less than keeping track of what could be handed over. */
const movableFromBytes = 64 << 10;

/** A buffer serves a tensor that is smaller by up to this factor. */
const maxSlack = 1.25;

/** A buffer leaves the pool after one to two periods in which it was not handed out. */
const trimPeriodMs = 1000;

/** It and its parts keep the buffer in use. A view that is made from its `buffer` does not, so it must not outlive them. */
class PooledBytes extends Uint8Array {
  owner: object | undefined;

  override subarray(start?: number, end?: number): PooledBytes {
    const part = super.subarray(start, end) as PooledBytes;
    part.owner = this.owner;
    return part;
  }
}

interface Entry {
  readonly bytes: Uint8Array;
  /** Empty while the buffer is free. */
  readonly owner: WeakHandle;
  wasUsed: boolean;
}

/** In the order of their last use. */
let pool: Entry[] = [];
let bytesSinceCollection = 0;
let trimTimer: NodeJS.Timeout | undefined;

/** The latest, which is the likeliest to be in the cache. */
function takeFree(byteLength: number): Entry | undefined {
  const at = pool.findLastIndex(
    ({ bytes, owner }) =>
      bytes.byteLength >= byteLength && bytes.byteLength <= byteLength * maxSlack && owner.isEmpty(),
  );
  return at < 0 ? undefined : pool.splice(at, 1)[0];
}

function takeAfterCollection(byteLength: number): Entry | undefined {
  if (bytesSinceCollection < bytesPerCollection || !mayForceCollections()) return undefined;
  bytesSinceCollection = 0;
  collectYoung();
  return takeFree(byteLength);
}

function makeEntry(byteLength: number): Entry {
  let total = pool.reduce((sum, { bytes }) => sum + bytes.byteLength, byteLength);
  while (total > maxPoolBytes) total -= (pool.shift() as Entry).bytes.byteLength;
  return { bytes: allocateBytes(byteLength), owner: new (native().addon.WeakHandle)(), wasUsed: true };
}

function trim(): void {
  const unused = pool.filter(({ wasUsed }) => !wasUsed);
  pool = pool.filter(({ wasUsed }) => wasUsed);
  if (unused.some(({ owner }) => !owner.isEmpty()) && mayForceCollections()) collectYoung();
  // The buffers are old by now, and a quiet process may never see the full collection that frees those.
  for (const { bytes, owner } of unused) if (owner.isEmpty()) native().addon.freeBuffer(bytes.buffer);
  for (const entry of pool) entry.wasUsed = false;
  trimTimer = pool.length > 0 ? trimTimer?.refresh() : undefined;
}

function takeFromPool(byteLength: number): Uint8Array {
  const entry = takeFree(byteLength) ?? takeAfterCollection(byteLength) ?? makeEntry(byteLength);
  const bytes = new PooledBytes(entry.bytes.buffer as ArrayBuffer, entry.bytes.byteOffset, byteLength);
  entry.owner.hold((bytes.owner = {}));
  entry.wasUsed = true;
  pool.push(entry);
  bytesSinceCollection += byteLength;
  trimTimer ??= setTimeout(trim, trimPeriodMs).unref();
  return bytes;
}

/** Uninitialised memory for a call's input or result. */
export function allocateForCall(byteLength: number): Uint8Array {
  if (byteLength < movableFromBytes) return allocateBytes(byteLength);
  const isPooled = byteLength >= largeBytes && byteLength <= bytesPerCollection && hasHighChurn();
  const bytes = isPooled ? takeFromPool(byteLength) : allocateBytes(byteLength);
  movableBytes.add(bytes);
  return bytes;
}

/** What comes back by itself gives a collection nothing to find. */
function noteReturned({ buffer, byteLength }: Uint8Array): Entry | undefined {
  const entry = pool.find(({ bytes }) => bytes.buffer === buffer);
  if (entry !== undefined) bytesSinceCollection = Math.max(0, bytesSinceCollection - byteLength);
  return entry;
}

/** For bytes that nothing will use again. */
export function returnToPool(bytes: Uint8Array): void {
  noteReturned(bytes)?.owner.clear();
}

/** For bytes that become the user's. */
export function leavePool(bytes: Uint8Array): void {
  const leaving = noteReturned(bytes);
  pool = pool.filter((entry) => entry !== leaving);
}
