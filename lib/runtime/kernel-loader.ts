// Turns generated source into kernels that plans can launch: from this process, from the cache, or by compiling it.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { getSystemErrorName } from 'node:util';
import { native, watch } from './addon.js';
import type { ProcessResult } from './addon.js';
import { findCached, Workbench } from './kernel-cache.js';
import { cacheKey, compilerArguments, findCompiler, NoCompilerError } from './toolchain.js';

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
const workbenches = new Set<Workbench>();
const waitingForTurn: (() => void)[] = [];
let compilersRunning = 0;

function stopCompiling(): void {
  native().engine.stopProcesses();
  for (const workbench of workbenches) workbench.remove();
}

function load(key: string, path: string, { names }: KernelSource, fromCache: boolean): LoadedKernels {
  const first = native().engine.loadKernels(path, names);
  loaded.set(key, first);
  return { first, fromCache };
}

class Compile {
  readonly process: number;
  private readonly compiler = findCompiler();
  private readonly workbench = new Workbench();
  private readonly library = join(this.workbench.folder, 'kernels.so');

  constructor(private readonly kernels: KernelSource) {
    if (workbenches.size === 0) process.once('exit', stopCompiling);
    workbenches.add(this.workbench);
    try {
      const sourcePath = join(this.workbench.folder, 'kernels.cc');
      writeFileSync(sourcePath, kernels.source);
      // The compiler's own temporary files then go when the folder does, even if it is killed.
      const environment = Object.entries({ ...process.env, TMPDIR: this.workbench.folder });
      this.process = native().engine.startProcess(
        [...this.compiler, ...compilerArguments(sourcePath, this.library)],
        environment.map(([name, value]) => `${name}=${value}`),
      );
    } catch (error) {
      this.cleanUp();
      throw error;
    }
  }

  finish({ startError, status, output }: ProcessResult): LoadedKernels {
    try {
      const [program] = this.compiler;
      if (startError !== 0)
        throw new NoCompilerError(`${program} cannot be started (${getSystemErrorName(-startError)})`);
      if (status !== 0) {
        const complaint = /^.*error.*$/m.exec(output)?.[0] ?? output.trim().slice(0, 300);
        throw new Error(`${program} ended with status ${status}: ${complaint.replaceAll(this.workbench.folder, '.')}`);
      }
      const key = cacheKey(this.kernels.source);
      return load(key, this.workbench.publish(key, this.library), this.kernels, false);
    } finally {
      this.cleanUp();
    }
  }

  private cleanUp(): void {
    workbenches.delete(this.workbench);
    if (workbenches.size === 0) process.off('exit', stopCompiling);
    this.workbench.remove();
  }
}

/** The kernels, if they need no compiler. */
export function loadCached(kernels: KernelSource): LoadedKernels | undefined {
  if (kernels.names.length === 0) return { first: 0, fromCache: false };
  const key = cacheKey(kernels.source);
  const first = loaded.get(key);
  if (first !== undefined) return { first, fromCache: true };
  const path = findCached(key);
  try {
    return path === undefined ? undefined : load(key, path, kernels, true);
  } catch {
    // It was built against another C library, say. Compiling replaces it.
    return undefined;
  }
}

export function compileNow(kernels: KernelSource): LoadedKernels {
  const compile = new Compile(kernels);
  return compile.finish(native().engine.processResult(compile.process, true) as ProcessResult);
}

async function compileInTurn(kernels: KernelSource): Promise<LoadedKernels> {
  const { engine } = native();
  if (compilersRunning < engine.threads) compilersRunning++;
  else await new Promise<void>((resolve) => waitingForTurn.push(resolve));
  try {
    const compile = new Compile(kernels);
    const ended = await new Promise<ProcessResult>((resolve) => {
      watch(() => {
        const result = engine.processResult(compile.process, false);
        if (result !== undefined) resolve(result);
        return result !== undefined;
      });
    });
    return compile.finish(ended);
  } finally {
    const next = waitingForTurn.shift();
    if (next) next();
    else compilersRunning--;
  }
}

export function compileInBackground(kernels: KernelSource): Promise<LoadedKernels> {
  const key = cacheKey(kernels.source);
  let compiling = inBackground.get(key);
  if (compiling === undefined) {
    compiling = compileInTurn(kernels).finally(() => inBackground.delete(key));
    inBackground.set(key, compiling);
  }
  return compiling;
}
