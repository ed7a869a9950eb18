/** A run has a fixed cost, about that of this many tokens, so this much padding is cheaper than another batch. */
const freePadding = 32;

const maxPaddingShare = 1 / 8;

/**
 * Groups the indices of `lengths`, longest first, so that little is padding. A padded batch has at most `maxTokens`,
 * unless it is a single text.
 */
export function batchByLength(lengths: readonly number[], maxTokens: number): number[][] {
  const batches: number[][] = [];
  let batch: number[] = [];
  let tokens = 0;
  for (const index of [...lengths.keys()].sort((a, b) => lengths[b] - lengths[a])) {
    tokens += lengths[index];
    const padded = (batch.length + 1) * lengths[batch[0] ?? index];
    if (batch.length > 0 && (padded > maxTokens || padded - tokens > freePadding + maxPaddingShare * tokens)) {
      batches.push(batch);
      batch = [];
      tokens = lengths[index];
    }
    batch.push(index);
  }
  return batch.length === 0 ? batches : [...batches, batch];
}
