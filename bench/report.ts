/** Results as text. */
import type { CaseEntry, CaseResult, ColdResult, Entrant, Machine, RecordingResult, ScalingResult } from './results.js';
import type { Timing } from './timing.js';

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

export function fastestPeer<Entry extends Entrant>(
  entries: readonly Entry[],
  time: (entry: Entry) => number,
): Entry | undefined {
  const peers = entries.filter(({ role }) => role === 'peer');
  return peers.toSorted((a, b) => time(a) - time(b)).at(0);
}

/** A line for each way to run tracefuse that compares it with the fastest peer, or none if no peer ran. */
function ratio<Entry extends Entrant>(entries: readonly Entry[], time: (entry: Entry) => number): string[] {
  const fastest = fastestPeer(entries, time);
  if (fastest === undefined) return [];
  const speedOf = (entry: Entry): string => (time(fastest) / time(entry)).toFixed(2);
  return entries
    .filter(({ role }) => role !== 'peer')
    .map((entry) => `  ${entry.contender} is ${speedOf(entry)}x as fast as the fastest peer, ${fastest.contender}`);
}

export function formatMachine({ cpu, node, threads, peakGflops }: Machine): string {
  return `${cpu}, Node ${node}, threads: ${threads}, measured FMA peak: ${peakGflops.toFixed(0)} GFLOP/s`;
}

export function formatCase({ model, case: name, flops, entries }: CaseResult, { peakGflops }: Machine): string {
  const limitMs = flops === undefined ? undefined : flops / peakGflops / 1e6;
  const [unit, perMs] = entries.some(({ medianMs }) => medianMs < 0.5) ? ['µs', 1000] : ['ms', 1];
  const rows = entries.map(({ contender, version, threads, medianMs, spread, difference }) => [
    contender,
    version,
    String(threads),
    (medianMs * perMs).toFixed(2),
    percent(spread),
    limitMs === undefined ? '-' : percent(limitMs / medianMs),
    difference?.toExponential(1) ?? '-',
  ]);
  const work = flops && limitMs ? `: ${(flops / 1e9).toFixed(2)} GFLOP, ${limitMs.toFixed(2)} ms at the FMA peak` : '';
  return [
    `${model} ${name}${work}`,
    ...table([['contender', 'version', 'threads', `median ${unit}`, 'spread', 'of peak', 'difference'], ...rows]),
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

/** An op is compared with the fastest three-op call of any peer, where one was measured. */
export function formatRecording({ ops, recording, wholeCall }: RecordingResult, cases: readonly CaseResult[]): string {
  const row = (name: string, { medianMs, spread }: Timing): string[] => [
    name,
    `${ops} ops`,
    (medianMs * 1000).toFixed(1),
    ((medianMs * 1000) / ops).toFixed(3),
    percent(spread),
  ];
  const fastest = fastestPeer(
    cases.flatMap(({ model, entries }) => (model === 'three-op' ? entries : [])),
    ({ medianMs }) => medianMs,
  );
  const comparison = (peer: CaseEntry): string => {
    const share = (peer.medianMs / (recording.medianMs / ops)).toFixed(1);
    const call = `${peer.contender}, ${(peer.medianMs * 1000).toFixed(2)} µs`;
    return `  recording one op costs 1/${share} of the fastest peer's three-op call (${call})`;
  };
  return [
    'recording: a warm trace with changing sizes',
    ...table([
      ['part', 'trace', 'median µs', 'µs an op', 'spread'],
      row('recording', recording),
      row('whole call', wholeCall),
    ]),
    ...(fastest === undefined ? [] : [comparison(fastest)]),
  ].join('\n');
}

export function formatScaling(results: readonly ScalingResult[]): string {
  const rows = results.map(({ graph, small, large }) => [
    graph,
    `${small.ops} to ${large.ops}`,
    ...[small, large].flatMap(({ medianMs, spread }) => [medianMs.toFixed(1), percent(spread)]),
    `${(large.medianMs / small.medianMs).toFixed(1)}x`,
  ]);
  return [
    'scaling: the time in the passes and the code generator',
    ...table([['graph', 'ops', 'small ms', 'spread', 'large ms', 'spread', 'growth'], ...rows]),
  ].join('\n');
}
