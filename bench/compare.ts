/** Checks that the contenders compute the same thing. */
import { fromBase64, type Output } from './protocol.js';

export const tolerance = 1e-3;

export type Distance = (left: Output, right: Output) => number;

/** The largest absolute difference. Infinite where the shapes differ or either side has a value that is not finite. */
export function largestDifference(left: Output, right: Output): number {
  const [a, b] = [left, right].map(({ base64 }) => new Float32Array(fromBase64(base64)));
  if (left.shape.join() !== right.shape.join() || a.length !== b.length) return Infinity;
  let largest = 0;
  for (let index = 0; index < a.length; index++) largest = Math.max(largest, Math.abs(a[index] - b[index]));
  return Number.isNaN(largest) ? Infinity : largest;
}
