// Only the whole huge pages inside a buffer can be mapped as such, so weights of a few megabytes each would get none.
// In a virtual machine, looking up their small pages takes up to an eighth of a matmul's time.
import { allocateBytes } from '../runtime/storage.js';

const cacheLine = 64;

/** A smaller one might hold no huge page. */
const minSlabBytes = 4 << 20;

/** Each of a slab's buffers keeps all of it alive. */
const fullSlabBytes = 48 << 20;

/** Buffers of these lengths, cut from as few allocations as is worth it. None where one of its own would do as well. */
export function sharedBuffers(byteLengths: readonly number[]): (Uint8Array | undefined)[] {
  const buffers: (Uint8Array | undefined)[] = byteLengths.map(() => undefined);
  let pieces: { index: number; start: number }[] = [];
  let used = 0;
  byteLengths.forEach((byteLength, index) => {
    if (byteLength < fullSlabBytes) {
      pieces.push({ index, start: used });
      used += Math.ceil(byteLength / cacheLine) * cacheLine;
    }
    if (used < (index === byteLengths.length - 1 ? minSlabBytes : fullSlabBytes)) return;
    const slab = allocateBytes(used);
    for (const { index: at, start } of pieces) buffers[at] = slab.subarray(start, start + byteLengths[at]);
    [pieces, used] = [[], 0];
  });
  return buffers;
}
