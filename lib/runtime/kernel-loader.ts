// Turns generated source into kernels that plans can launch: from this process, from the cache, or by compiling it.
import { tmpdir } from 'node:os';
import { messageOf } from '../support/describe.js';
import { warnOnce } from '../support/log.js';
import { native } from './addon.js';
import { buildLibrary, CompileError, CompileTimeoutError } from './compiler-process.js';
import { runAsync, runSync, sleep } from './io-task.js';
import type { IoTask } from './io-task.js';
import { addToCache, findCached, openForWriting, orWarnOfCache } from './kernel-cache.js';
import { cacheKey, findCompiler, hasCompiler, NoCompilerError, usableInstructionSets } from './toolchain.js';
import { Semaphore } from './semaphore.js';
import { compileTimeoutMs } from './settings.js';

export interface KernelSource {
  readonly source: string;
  readonly names: readonly string[];
}

export interface LoadedKernels {
  /** The number of the first kernel. The others follow it. */
  readonly first: number;
  readonly fromCache: boolean;
}

/** The waits between the tries of one compile. */
const retryDelaysMs = [100, 1000];

/** The waits between compiles of one source. Each has twice the time limit of the one before. */
const recompileDelaysMs = [10_000, 60_000, 300_000, 1_800_000];

/** The compile failed for a reason that may pass, such as a lack of memory. */
export class TransientCompileError extends Error {
  constructor(
    cause: unknown,
    readonly retryInMs: number,
  ) {
    super(`${messageOf(cause)}. It will be tried again`, { cause });
  }
}

const failedCompiles = new Map<string, number>();
const loaded = new Map<string, number>();
const inBackground = new Map<string, Promise<LoadedKernels>>();
const compilers = new Semaphore(() => native().engine.threads);

function load(key: string, library: Uint8Array, { names }: KernelSource, fromCache: boolean): LoadedKernels {
  const first = native().engine.loadKernels(key, library, names);
  loaded.set(key, first);
  return { first, fromCache };
}

function loadFor(instructionSet: string, kernels: KernelSource): LoadedKernels | undefined {
  const key = cacheKey(kernels.source, instructionSet);
  const first = loaded.get(key);
  if (first !== undefined) return { first, fromCache: true };
  const library = findCached(key);
  if (library === undefined) return undefined;
  try {
    return load(key, library, kernels, true);
  } catch (error) {
    // It was built against another C library, say. Compiling replaces it.
    if (!hasCompiler())
      warnOnce(`The kernel cache cannot be used (${messageOf(error).replace(/\/\S*tracefuse-\w+/, 'a file')}).`);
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

function* compileOnce(key: string, kernels: KernelSource, timeoutMs: number): IoTask<LoadedKernels> {
  const compiler = findCompiler();
  // A container may have no other place to write to.
  const cache = yield* orWarnOfCache(openForWriting());
  const library = yield* buildLibrary(compiler, kernels.source, cache ?? tmpdir(), timeoutMs);
  const result = load(key, library, kernels, false);
  if (cache !== undefined) yield* orWarnOfCache(addToCache(key, library));
  return result;
}

function* compileWithRetries(kernels: KernelSource): IoTask<LoadedKernels> {
  const key = cacheKey(kernels.source);
  const failures = failedCompiles.get(key) ?? 0;
  const timeoutMs = compileTimeoutMs() * 2 ** Math.min(failures, recompileDelaysMs.length);
  for (let retries = 0; ; retries++) {
    try {
      return yield* compileOnce(key, kernels, timeoutMs);
    } catch (error) {
      if (error instanceof NoCompilerError || error instanceof CompileError) throw error;
      if (retries === retryDelaysMs.length || error instanceof CompileTimeoutError) {
        failedCompiles.set(key, failures + 1);
        throw failures < recompileDelaysMs.length
          ? new TransientCompileError(error, recompileDelaysMs[failures])
          : error;
      }
      yield* sleep(retryDelaysMs[retries]);
    }
  }
}

function* compile(kernels: KernelSource): IoTask<LoadedKernels> {
  try {
    return yield* compileWithRetries(kernels);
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

function* findOrBuild({ source }: KernelSource, instructionSet: string): IoTask<Uint8Array> {
  const key = cacheKey(source, instructionSet);
  const cached = findCached(key);
  if (cached !== undefined) return cached;
  const cache = yield* orWarnOfCache(openForWriting());
  const library = yield* buildLibrary(findCompiler(), source, cache ?? tmpdir(), compileTimeoutMs(), instructionSet);
  if (cache !== undefined) yield* orWarnOfCache(addToCache(key, library));
  return library;
}

/** A library's bytes, for another machine. It is not loaded here. */
export function libraryFor(kernels: KernelSource, instructionSet: string): Promise<Uint8Array> {
  return compilers.run(() => runAsync(findOrBuild(kernels, instructionSet)));
}

/** Takes a library that was built elsewhere, for any usable instruction set, in place of compiling its source. */
export function adoptLibrary(kernels: KernelSource, library: Uint8Array): void {
  const key = cacheKey(kernels.source);
  if (!loaded.has(key)) load(key, library, kernels, true);
}
