// Parts of files, mapped into memory in place of being read.
import { native } from './addon.js';

const mappings = new WeakSet<ArrayBufferLike>();

/**
 * `byteLength` bytes of an open file, which may be closed afterwards. They are unmapped when they are collected. Only
 * for `Backend.adopt`: writing to them ends the process. `position` must be a multiple of the size of an element.
 *
 * A lease on the file keeps the bytes as they are when it is overwritten or cut short. With `needsLease`, this throws
 * where none can be had.
 */
export function mapFile(descriptor: number, position: number, byteLength: number, needsLease: boolean): Uint8Array {
  if (byteLength === 0) return new Uint8Array(0);
  const buffer = native().engine.mapFile(descriptor, position, byteLength, needsLease);
  mappings.add(buffer);
  return new Uint8Array(buffer);
}

export function isMapped(bytes: Uint8Array): boolean {
  return mappings.has(bytes.buffer);
}
