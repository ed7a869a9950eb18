/** What is made of a list of samples. */

export interface Timing {
  readonly medianMs: number;
  /** The interquartile range over the median. */
  readonly spread: number;
  readonly samplesMs: readonly number[];
}

function quantile(sorted: readonly number[], fraction: number): number {
  const position = (sorted.length - 1) * fraction;
  const below = sorted[Math.floor(position)];
  return below + (sorted[Math.ceil(position)] - below) * (position % 1);
}

export function summarise(samplesMs: readonly number[]): Timing {
  const sorted = samplesMs.toSorted((a, b) => a - b);
  const medianMs = quantile(sorted, 0.5);
  return { medianMs, spread: (quantile(sorted, 0.75) - quantile(sorted, 0.25)) / medianMs, samplesMs };
}
