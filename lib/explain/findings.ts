// What one call under `explain` has shown, and the summaries that the text and the page share.
import type { Lowering } from '../backend/backend.js';
import type { Graph } from '../ir/graph.js';
import { originOf } from '../ir/node.js';
import type { Node } from '../ir/node.js';
import { regionsOf } from '../ir/region.js';
import { getOrAdd } from '../support/collections.js';
import type { GraphBreak } from '../capture/reasons.js';
import { formatSite } from '../support/site.js';
import type { Site } from '../support/site.js';

export type CompiledGraph = Pick<Lowering, 'graph' | 'groups' | 'kernels' | 'passes'> & { readonly source: string };

export interface FoundGuard {
  readonly condition: string;
  readonly site: Site;
}

export interface FoundGraph {
  readonly traced: Graph;
  readonly guards: readonly FoundGuard[];
  /** None if it could not be compiled. */
  readonly compiled: CompiledGraph | undefined;
}

export interface Findings {
  /** The function's. */
  readonly name: string;
  readonly graphs: readonly FoundGraph[];
  readonly breaks: readonly GraphBreak[];
  readonly fallbacks: readonly string[];
}

function allNodesOf({ nodes }: Graph): Node[] {
  return nodes.flatMap((node) => [node, ...regionsOf(node).flatMap(({ graph }) => allNodesOf(graph))]);
}

export function opsOf(graph: Graph): string[] {
  const origins = allNodesOf(graph)
    .filter(({ kind }) => kind !== 'input' && kind !== 'scalar')
    .map(originOf);
  return [...new Set(origins)].map(({ label }) => label);
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** Each distinct item once, in order, with how often it came. */
export function tally<Item>(items: readonly Item[], keyOf: (item: Item) => string): { item: Item; count: number }[] {
  const entries = new Map<string, { item: Item; count: number }>();
  for (const item of items) getOrAdd(entries, keyOf(item), () => ({ item, count: 0 })).count++;
  return [...entries.values()];
}

export function times(count: number): string {
  return count > 1 ? ` ×${count}` : '';
}

/** For after a sentence that may end in a number. */
export function timesInWords(count: number): string {
  return count > 1 ? ` (${count} times)` : '';
}

/** As in "mul ×2, add". */
export function formatTally(names: readonly string[]): string {
  return tally(names, (name) => name)
    .map(({ item, count }) => item + times(count))
    .join(', ');
}

export function summary({ graphs, breaks, fallbacks }: Findings): string {
  const parts = [counted(graphs.length, 'graph'), counted(breaks.length, 'break')];
  return [...parts, ...(fallbacks.length > 0 ? [counted(fallbacks.length, 'fallback')] : [])].join(', ');
}

export function graphSummary({ traced, guards, compiled }: FoundGraph): string {
  const ops = counted(opsOf(traced).length, 'op');
  if (compiled === undefined) return `${ops}, not compiled`;
  return `${ops} in ${counted(compiled.kernels.length, 'kernel')}, under ${counted(guards.length, 'guard')}`;
}

export function distinctBreaks(breaks: readonly GraphBreak[]): { item: GraphBreak; count: number }[] {
  return tally(breaks, (found) => `${formatSite(found)} ${found.reason}`);
}

export function distinctKernels({ kernels }: CompiledGraph): { item: (typeof kernels)[number]; count: number }[] {
  return tally(kernels, ({ name, description }) => `${name} ${description}`);
}

/** The passes that changed something. */
export function activePasses({ passes }: CompiledGraph): [name: string, rewrites: number][] {
  return Object.entries(passes).filter(([, rewrites]) => rewrites > 0);
}

/** The distinct conditions of each source line. A loop over layers has the same ones many times. */
export function guardsBySite(guards: readonly FoundGuard[]): [site: string, conditions: string[]][] {
  const sites = new Map<string, string[]>();
  for (const { condition, site } of guards) getOrAdd(sites, formatSite(site), () => []).push(condition);
  return [...sites].map(([site, conditions]) => [
    site,
    tally(conditions, (condition) => condition).map(({ item, count }) => item + timesInWords(count)),
  ]);
}
