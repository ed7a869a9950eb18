/** Results as text. */
import type { CaseResult, ColdResult, Entrant, Machine } from './results.js';

/** The first two columns are names; the others are figures, aligned to the right. */
function table(rows: readonly (readonly string[])[]): string[] {
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  const pad = (cell: string, column: number): string =>
    column < 2 ? cell.padEnd(widths[column]) : cell.padStart(widths[column]);
  return rows.map((row) => `  ${row.map(pad).join('  ')}`);
}

function percent(fraction: number): string {
  return `${(fraction * 100).toFixed(0)}%`;
}

/** A line that compares the subject with the fastest peer, or none if either did not run. */
function ratio<Entry extends Entrant>(entries: readonly Entry[], time: (entry: Entry) => number): string[] {
  const subject = entries.find(({ role }) => role === 'subject');
  const peers = entries.filter(({ role }) => role === 'peer');
  const fastest = peers.toSorted((a, b) => time(a) - time(b)).at(0);
  if (subject === undefined || fastest === undefined) return [];
  const speed = (time(fastest) / time(subject)).toFixed(2);
  return [`  ${subject.contender} is ${speed}x as fast as the fastest peer, ${fastest.contender}`];
}

export function formatMachine({ cpu, node, threads, peakGflops }: Machine): string {
  return `${cpu}, Node ${node}, threads: ${threads}, measured FMA peak: ${peakGflops.toFixed(0)} GFLOP/s`;
}

export function formatCase({ model, case: name, flops, entries }: CaseResult, { peakGflops }: Machine): string {
  const limitMs = flops / peakGflops / 1e6;
  const rows = entries.map(({ contender, version, medianMs, spread, difference }) => [
    contender,
    version,
    medianMs.toFixed(2),
    percent(spread),
    percent(limitMs / medianMs),
    difference?.toExponential(1) ?? '-',
  ]);
  return [
    `${model} ${name}: ${(flops / 1e9).toFixed(2)} GFLOP, ${limitMs.toFixed(2)} ms at the FMA peak`,
    ...table([['contender', 'version', 'median ms', 'spread', 'of peak', 'difference'], ...rows]),
    ...ratio(entries, ({ medianMs }) => medianMs),
  ].join('\n');
}

export function formatCold({ model, case: name, entries }: ColdResult): string {
  const rows = entries.map(({ contender, version, seconds }) => [contender, version, seconds.toFixed(2)]);
  return [
    `${model} ${name}: compiling from an empty cache`,
    ...table([['contender', 'version', 'seconds'], ...rows]),
    ...ratio(entries, ({ seconds }) => seconds),
  ].join('\n');
}
