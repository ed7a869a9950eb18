import { rm, stat } from 'node:fs/promises';
import { runAsync } from '../runtime/io-task.js';
import { cacheFolder, cacheLimit, describeCacheFailure, isWritable } from '../runtime/kernel-cache.js';
import { listEntries, programKind, totalBytes } from '../runtime/kernel-cache.js';
import type { CacheEntry } from '../runtime/kernel-cache.js';
import { removeStaleTemporaries } from '../runtime/temporary-files.js';
import { codeOf } from '../support/describe.js';
import { parseCommandLine, UsageError } from './command.js';
import type { Command } from './command.js';
import { megabytes, printLine } from './output.js';

const usage = `Usage: tracefuse cache [clear]

Shows the kernel cache. "clear" removes its kernels, and no other file in the folder.
TRACEFUSE_CACHE names the folder, and TRACEFUSE_CACHE_SIZE limits its size.`;

export interface CacheState {
  readonly folder: string;
  readonly entries: readonly CacheEntry[];
  readonly access: 'writable' | 'read-only' | 'not made yet';
}

export async function readCacheState(): Promise<CacheState> {
  const folder = cacheFolder();
  try {
    const entries = await runAsync(listEntries(folder));
    return { folder, entries, access: isWritable(folder, await stat(folder)) ? 'writable' : 'read-only' };
  } catch (cause) {
    if (codeOf(cause) === 'ENOENT') return { folder, entries: [], access: 'not made yet' };
    throw new Error(describeCacheFailure(cause), { cause });
  }
}

export function describeEntries(entries: readonly CacheEntry[]): string {
  const { length } = entries.filter(({ instructionSet }) => instructionSet !== programKind);
  return `${length} ${length === 1 ? 'graph' : 'graphs'}, ${megabytes(totalBytes(entries))} MB`;
}

async function show({ folder, entries, access }: CacheState): Promise<void> {
  const sets = [...new Set(entries.map(({ instructionSet }) => instructionSet))]
    .filter((set) => set !== programKind)
    .sort();
  const rows = [
    ['Folder', `${folder} (${access})`],
    ['Holds', `${describeEntries(entries)} of at most ${megabytes(cacheLimit())} MB`],
    ...sets.map((set) => [set, describeEntries(entries.filter(({ instructionSet }) => instructionSet === set))]),
  ];
  await printLine(rows.map(([name, text]) => name.padEnd(10) + text).join('\n'));
}

async function clear({ folder, entries, access }: CacheState): Promise<void> {
  if (access === 'read-only') throw new Error(`${folder} is read-only`);
  for (const { path } of entries) await rm(path, { force: true });
  await runAsync(removeStaleTemporaries(folder));
  await printLine(`Removed ${describeEntries(entries)}, from ${folder}`);
}

export const cache: Command = {
  summary: 'Show or clear the kernel cache',
  async run(args) {
    const { values, positionals } = parseCommandLine(args, { help: { type: 'boolean', short: 'h' } });
    if (values.help) return printLine(usage);
    const action = positionals.join(' ');
    if (action !== '' && action !== 'clear') throw new UsageError(`expected "clear" or nothing, not "${action}"`);
    return (action === 'clear' ? clear : show)(await readCacheState());
  },
};
