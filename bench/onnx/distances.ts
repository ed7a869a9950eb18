/** How far two runtimes' outputs are apart, and how far they may be. */
import { type Distance, largestDifference } from '../compare.js';
import { fromBase64, type Output } from '../protocol.js';

export interface Agreement {
  readonly distance: Distance;
  readonly limit: number;
}

const valuesOf = ({ base64 }: Output): Float32Array => new Float32Array(fromBase64(base64));

export const withinRounding: Agreement = {
  distance: (left, right) =>
    largestDifference(left, right) / valuesOf(right).reduce((largest, value) => Math.max(largest, Math.abs(value)), 0),
  limit: 1e-3,
};

/** For hidden states of [texts, tokens, features]: each text's sum over its tokens. Logits are rows already. */
export function embeddingsOf(output: Output): Float64Array[] {
  const [texts, tokens, features] = output.shape.length === 2 ? output.shape.toSpliced(1, 0, 1) : output.shape;
  const sums = Array.from({ length: texts }, () => new Float64Array(features));
  valuesOf(output).forEach((value, at) => (sums[Math.floor(at / features / tokens)][at % features] += value));
  return sums;
}

export function cosine(a: Float64Array, b: Float64Array): number {
  return a.reduce((sum, value, at) => sum + value * b[at], 0) / Math.hypot(...a) / Math.hypot(...b);
}

/** Quantising turns a rounding error into a whole step, so only the embeddings' directions are compared. */
export const sameDirections: Agreement = {
  distance(left, right) {
    if (largestDifference(left, right) === Infinity) return Infinity;
    const others = embeddingsOf(right);
    return 1 - Math.min(...embeddingsOf(left).map((embedding, text) => cosine(embedding, others[text])));
  },
  limit: 0.01,
};
