// Draws a token on the host. No vocabulary is sorted: only the few weights near a cut are.
import { createHash } from 'node:crypto';

export interface Sampling {
  /** `Infinity` keeps all. */
  readonly topK: number;
  readonly topP: number;
  /** The least probability that is kept, as a share of the largest. */
  readonly minP?: number;
  /** The least probability that is kept. */
  readonly epsilonCutoff?: number;
  /** The same, but lower where the entropy is high. */
  readonly etaCutoff?: number;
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

function entropyFrom(weights: Float32Array, least: number, total: number): number {
  let entropy = 0;
  for (const weight of weights)
    if (weight >= least && weight > 0) entropy -= (weight / total) * Math.log(weight / total);
  return entropy;
}

export function notFinite(op: string): RangeError {
  return new RangeError(`${op}: the logits of the model are not finite`);
}

/** The first of the largest, or undefined if a value is NaN. */
export function largestAt(values: Float32Array): number | undefined {
  let best = 0;
  for (let id = 0; id < values.length; id++) {
    if (Number.isNaN(values[id])) return undefined;
    if (values[id] > values[best]) best = id;
  }
  return best;
}

/** Turns logits into weights in place. */
export function toWeights(logits: Float32Array, largest: number, temperature: number): Float32Array {
  for (let id = 0; id < logits.length; id++) logits[id] = Math.exp((logits[id] - largest) / temperature);
  return logits;
}

/**
 * `weights` are in proportion to the probabilities, and the largest is 1. Each cut works on what the one before it
 * keeps, in transformers' order, and ties stay together.
 */
export function sample(weights: Float32Array, sampling: Sampling, draw: number): number {
  const { topK, topP, minP = 0, epsilonCutoff = 0, etaCutoff = 0 } = sampling;
  let least = topK < weights.length ? cutAt(weights, topK, true) : 0;
  let total = sumFrom(weights, least);
  if (!(total > 0 && total < Infinity)) throw notFinite('generate');
  const cut = (weight: number): void => {
    least = Math.max(least, weight);
    total = sumFrom(weights, least);
  };
  if (topP < 1) cut(cutAt(weights, topP * total, false));
  if (minP > 0) cut(minP);
  if (epsilonCutoff > 0) cut(Math.min(epsilonCutoff * total, 1));
  if (etaCutoff > 0) {
    const eta = Math.min(etaCutoff, Math.sqrt(etaCutoff) * Math.exp(-entropyFrom(weights, least, total)));
    cut(Math.min(eta * total, 1));
  }
  let left = draw * total;
  let chosen = 0;
  for (let id = 0; id < weights.length && left >= 0; id++) {
    if (weights[id] >= least && weights[id] > 0) left -= weights[(chosen = id)];
  }
  return chosen;
}
