// Draws a token on the host. No vocabulary is sorted: only the few weights near a cut are.
import { createHash } from 'node:crypto';

export interface Sampling {
  /** `Infinity` keeps all. */
  readonly topK: number;
  readonly topP: number;
}

/** A float's sign, exponent and first four bits of mantissa. Those of weights from 0 to 1 order as the weights do. */
const bucketShift = 19;
const bucketCount = 1 << (32 - bucketShift);

/** The draw from 0 up to 1 for one token of a stream. It depends on nothing else, so streams cannot disturb it. */
export function uniformDraw(seed: number, index: number): number {
  return createHash('sha256').update(`${seed} ${index}`).digest().readUIntBE(0, 6) / 2 ** 48;
}

/** The least weight among the fewest largest ones that reach `goal`: in their number, or else in their sum. */
function cutAt(weights: Float32Array, goal: number, byNumber: boolean): number {
  const bits = new Uint32Array(weights.buffer, weights.byteOffset, weights.length);
  const amounts = new Float64Array(bucketCount);
  for (let id = 0; id < bits.length; id++) amounts[bits[id] >>> bucketShift] += byNumber ? 1 : weights[id];
  let [bucket, reached] = [bucketCount - 1, 0];
  while (bucket > 0 && reached + amounts[bucket] < goal) reached += amounts[bucket--];
  if (bucket === 0) return 0;
  const near: number[] = [];
  for (let id = 0; id < bits.length; id++) if (bits[id] >>> bucketShift === bucket) near.push(weights[id]);
  const ascending = Float32Array.from(near).sort();
  let at = ascending.length - 1;
  while (at > 0 && (reached += byNumber ? 1 : ascending[at]) < goal) at--;
  return ascending[at];
}

/** NaN if any weight is. */
function sumFrom(weights: Float32Array, least: number): number {
  let sum = 0;
  for (let id = 0; id < weights.length; id++) if (!(weights[id] < least)) sum += weights[id];
  return sum;
}

/** `weights` are in proportion to the probabilities. `topP` is a share of what `topK` keeps, and ties stay together. */
export function sample(weights: Float32Array, { topK, topP }: Sampling, draw: number): number {
  let least = topK < weights.length ? cutAt(weights, topK, true) : 0;
  let total = sumFrom(weights, least);
  if (!(total > 0 && total < Infinity)) throw new RangeError('generate: the logits of the model are not finite');
  if (topP < 1) {
    least = Math.max(least, cutAt(weights, topP * total, false));
    total = sumFrom(weights, least);
  }
  let left = draw * total;
  let chosen = 0;
  for (let id = 0; id < weights.length && left >= 0; id++) {
    if (weights[id] >= least && weights[id] > 0) left -= weights[(chosen = id)];
  }
  return chosen;
}
