// Semaphore generated source into kernels that plans can launch: from this process, from the cache, or by compiling it.
import { tmpdir } from 'node:os';
import { messageOf } from '../support/describe.js';
import { warnOnce } from '../support/log.js';
import { native } from './addon.js';
import { runAsync, runSync } from './io-task.js';
import type { IoTask } from './io-task.js';
import { addToCache, findCached, openForWriting, orWarnOfCache } from './kernel-cache.js';
import { cacheKey, findCompiler, hasCompiler, usableInstructionSets } from './toolchain.js';
import { Semaphore } from './semaphore.js';
import { buildLibrary, withBuildFolder } from './build-folder.js';

export interface KernelSource {
  readonly source: string;
  readonly names: readonly string[];
}

export interface LoadedKernels {
  /** The number of the first kernel. The others follow it. */
  readonly first: number;
  readonly fromCache: boolean;
}

const loaded = new Map<string, number>();
const inBackground = new Map<string, Promise<LoadedKernels>>();
const compilers = new Semaphore(() => native().engine.threads);

function load(key: string, path: string, { names }: KernelSource, fromCache: boolean): LoadedKernels {
  const first = native().engine.loadKernels(path, names);
  loaded.set(key, first);
  return { first, fromCache };
}

function loadFor(instructionSet: string, kernels: KernelSource): LoadedKernels | undefined {
  const key = cacheKey(kernels.source, instructionSet);
  const first = loaded.get(key);
  if (first !== undefined) return { first, fromCache: true };
  const path = findCached(key)?.path;
  if (path === undefined) return undefined;
  try {
    return load(key, path, kernels, true);
  } catch (error) {
    // It was built against another C library, say. Compiling replaces it.
    if (!hasCompiler()) warnOnce(`The kernel cache cannot be used (${messageOf(error).replace(path, 'a file')}).`);
    return undefined;
  }
}

/**
 * A lower set's kernels work with this set's matmul core and packed weights. Only the core reads the panels, and it
 * hands an epilogue plain rows, in blocks that start at multiples of its own vectors, and so of narrower ones.
 */
function loadLower(kernels: KernelSource): LoadedKernels | undefined {
  for (const instructionSet of usableInstructionSets().slice(1)) {
    const found = loadFor(instructionSet, kernels);
    if (found !== undefined) return found;
  }
  return undefined;
}

/** The kernels, if they need no compiler. */
export function loadCached(kernels: KernelSource): LoadedKernels | undefined {
  if (kernels.names.length === 0) return { first: 0, fromCache: false };
  return loadFor(native().instructionSet, kernels) ?? (hasCompiler() ? undefined : loadLower(kernels));
}

function* compile(kernels: KernelSource): IoTask<LoadedKernels> {
  try {
    const compiler = findCompiler();
    const key = cacheKey(kernels.source);
    // Inside the cache where that can be written, so that the result moves by rename.
    const cache = yield* orWarnOfCache(openForWriting());
    return yield* withBuildFolder(cache ?? tmpdir(), function* (folder) {
      const library = yield* buildLibrary(compiler, kernels.source, folder);
      // Before it enters the cache, where another process could evict it.
      const result = load(key, library, kernels, false);
      if (cache !== undefined) yield* orWarnOfCache(addToCache(cache, key, library));
      return result;
    });
  } catch (error) {
    // A compiler that does not work is as good as none.
    const lower = loadLower(kernels);
    if (lower === undefined) throw error;
    return lower;
  }
}

export function compileNow(kernels: KernelSource): LoadedKernels {
  return runSync(compile(kernels));
}

export function compileInBackground(kernels: KernelSource): Promise<LoadedKernels> {
  const key = cacheKey(kernels.source);
  let compiling = inBackground.get(key);
  if (compiling === undefined) {
    compiling = compilers.run(() => runAsync(compile(kernels))).finally(() => inBackground.delete(key));
    inBackground.set(key, compiling);
  }
  return compiling;
}
