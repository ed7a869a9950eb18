// The findings for a terminal.
import { formatBreak } from '../capture/reasons.js';
import {
  activePasses,
  distinctBreaks,
  distinctKernels,
  formatTally,
  graphSummary,
  guardsBySite,
  opsOf,
  summary,
  times,
  timesInWords,
} from './findings.js';
import type { Findings, FoundGraph } from './findings.js';

/** The data and the page have them all. */
const maxGuardsOfLine = 3;

function section(title: string, lines: readonly string[]): string[] {
  return lines.length === 0 ? [] : [title, ...lines.map((line) => `  ${line}`)];
}

function guardLine([site, conditions]: readonly [string, readonly string[]]): string {
  const left = conditions.length - maxGuardsOfLine;
  return `${site}: ${[...conditions.slice(0, maxGuardsOfLine), ...(left > 0 ? [`and ${left} more`] : [])].join('; ')}`;
}

function graphLines(graph: FoundGraph, position: number): string[] {
  const { traced, guards, compiled } = graph;
  const passes = (compiled ? activePasses(compiled) : []).map(([name, rewrites]) => `${name} ${rewrites}`);
  const kernels = (compiled ? distinctKernels(compiled) : []).map(({ item: { name, description, ops }, count }) =>
    [name + times(count), description, formatTally(ops)].filter(Boolean).join(': '),
  );
  return section(`graph ${position}: ${graphSummary(graph)}`, [
    `ops: ${formatTally(opsOf(traced))}`,
    ...(passes.length > 0 ? [`rewrites: ${passes.join(', ')}`] : []),
    ...section('kernels:', kernels),
    ...section('guards:', guardsBySite(guards).map(guardLine)),
  ]);
}

export function formatText(findings: Findings): string {
  const { graphs, breaks, fallbacks } = findings;
  // What the reader can act on comes last, where a terminal leaves it in view.
  const paragraphs = [
    [summary(findings)],
    ...graphs.map(graphLines),
    distinctBreaks(breaks).map(({ item, count }) => formatBreak(item) + timesInWords(count)),
    fallbacks.map((reason) => `fallback to the prebuilt kernels: ${reason}`),
  ];
  return paragraphs.flatMap((lines) => (lines.length > 0 ? [lines.join('\n')] : [])).join('\n\n');
}
