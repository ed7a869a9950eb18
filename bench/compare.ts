/** Checks that the contenders compute the same thing. */
import type { Output } from './protocol.js';

export const tolerance = 1e-3;

function decode({ base64 }: Output): Float32Array {
  // The copy is aligned, which a pooled Buffer need not be.
  return new Float32Array(new Uint8Array(Buffer.from(base64, 'base64')).buffer);
}

/** The largest absolute difference. Infinite where the shapes differ or either side has a value that is not finite. */
export function largestDifference(left: Output, right: Output): number {
  const [a, b] = [decode(left), decode(right)];
  if (left.shape.join() !== right.shape.join() || a.length !== b.length) return Infinity;
  let largest = 0;
  for (let index = 0; index < a.length; index++) largest = Math.max(largest, Math.abs(a[index] - b[index]));
  return Number.isNaN(largest) ? Infinity : largest;
}
