/** Summaries and verdicts, as text. */
export function quantile(values: readonly number[], fraction: number): number {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * fraction))];
}

export function median(values: readonly number[]): number {
  return quantile(values, 0.5);
}

export function mean(values: readonly number[]): number {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}

export function megabytes(bytes: number): string {
  return `${(bytes / 1e6).toFixed(0)} MB`;
}

export function change(value: number, base: number): string {
  return `${value >= base ? '+' : ''}${((value / base - 1) * 100).toFixed(1)}%`;
}

/** A target that is missed makes the exit status 1. */
export function verdict(met: boolean, finding: string, target: string): void {
  console.log(`${met ? 'met   ' : 'MISSED'}  ${finding} (target: ${target})`);
  if (!met) process.exitCode = 1;
}
