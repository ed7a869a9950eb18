// V8 counts each new ArrayBuffer towards a full collection, so a stream of large tensors would have it mark the whole heap
// every few calls. Their buffers are therefore lent, and lent again once a young collection has found the tensor gone.
import { native } from './addon.js';
import type { WeakHandle } from './addon.js';
import { canCollect, collectYoung } from './collect.js';
import { hasHighChurn, largeBytes } from './heap.js';
import { allocateBytes } from './storage.js';

/** V8 itself collects young objects after this much in new buffers. It is also the largest buffer that is lent. */
const bytesPerCollection = 32 << 20;

/** Past this, the buffers that were lent longest ago are left to V8. */
const maxTrackedBytes = 128 << 20;

/** A buffer serves a tensor that is smaller by up to this factor. */
const maxSlack = 1.25;

const idleMs = 2000;

/** It and its parts keep the loan alive. A view that is made from its `buffer` does not, so it must not outlive them. */
class LentBytes extends Uint8Array {
  loan: object | undefined;

  override subarray(start?: number, end?: number): LentBytes {
    const part = super.subarray(start, end) as LentBytes;
    part.loan = this.loan;
    return part;
  }
}

interface Lendable {
  readonly bytes: Uint8Array;
  readonly loan: WeakHandle;
}

/** In the order of their last loans. */
let tracked: Lendable[] = [];
let lentSinceCollection = 0;
let idleTimer: NodeJS.Timeout | undefined;

/** The latest, which is the likeliest to be in the cache. */
function takeReturned(byteLength: number): Lendable | undefined {
  const at = tracked.findLastIndex(
    ({ bytes, loan }) => bytes.byteLength >= byteLength && bytes.byteLength <= byteLength * maxSlack && loan.isEmpty(),
  );
  return at < 0 ? undefined : tracked.splice(at, 1)[0];
}

function takeAfterCollection(byteLength: number): Lendable | undefined {
  if (lentSinceCollection < bytesPerCollection) return undefined;
  lentSinceCollection = 0;
  collectYoung();
  return takeReturned(byteLength);
}

function makeLendable(byteLength: number): Lendable {
  let total = tracked.reduce((sum, { bytes }) => sum + bytes.byteLength, byteLength);
  while (total > maxTrackedBytes) total -= (tracked.shift() as Lendable).bytes.byteLength;
  return { bytes: allocateBytes(byteLength), loan: new (native().addon.WeakHandle)() };
}

function forgetWhenIdle(): void {
  idleTimer ??= setTimeout(() => (tracked = []), idleMs).unref();
  idleTimer.refresh();
}

/** Uninitialised memory for a call's input or result. */
export function allocateForCall(byteLength: number): Uint8Array {
  if (byteLength < largeBytes || byteLength > bytesPerCollection || !hasHighChurn() || !canCollect()) {
    return allocateBytes(byteLength);
  }
  const lendable = takeReturned(byteLength) ?? takeAfterCollection(byteLength) ?? makeLendable(byteLength);
  const lent = new LentBytes(lendable.bytes.buffer as ArrayBuffer, lendable.bytes.byteOffset, byteLength);
  lendable.loan.hold((lent.loan = {}));
  tracked.push(lendable);
  lentSinceCollection += byteLength;
  forgetWhenIdle();
  return lent;
}
