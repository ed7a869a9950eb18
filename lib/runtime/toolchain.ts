// How generated C++ is compiled: by which program, with which flags, and under which key the result is cached.
import { createHash } from 'node:crypto';
import { accessSync, constants, readdirSync, readFileSync, statSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { getOrAdd } from '../support/collections.js';
import { native, packageRoot } from './addon.js';

export class NoCompilerError extends Error {
  override readonly name = 'NoCompilerError';

  constructor(cause: string) {
    super(`no C++ compiler: ${cause}. Install g++ or clang++, or set CXX to one`);
  }
}

interface BuildDescription {
  readonly kernelFlags: readonly string[];
  readonly isaFlags: Readonly<Record<string, readonly string[]>>;
}

interface Settings {
  readonly flags: readonly string[];
  /** Of all that a kernel depends on besides its source. The headers hold the ABI. */
  readonly fingerprint: string;
}

const headerFolder = join(packageRoot, 'native', 'kernels');
const settingsBySet = new Map<string, Settings>();

function readSettings(instructionSet: string): Settings {
  const { sanitizers } = native().addon;
  const build = JSON.parse(readFileSync(join(packageRoot, 'native', 'build.json'), 'utf8')) as BuildDescription;
  const flags = [...build.kernelFlags, ...build.isaFlags[instructionSet], '-shared', '-fPIC', '-pipe'];
  if (sanitizers) flags.push(`-fsanitize=${sanitizers}`, '-fno-sanitize-recover=all', '-DTF_SANITIZE', '-O1');
  const hash = createHash('sha256').update(JSON.stringify([process.platform, process.arch, flags]));
  for (const name of readdirSync(headerFolder).toSorted()) hash.update(readFileSync(join(headerFolder, name)));
  return { flags, fingerprint: hash.digest('hex') };
}

function settingsFor(instructionSet: string): Settings {
  return getOrAdd(settingsBySet, instructionSet, () => readSettings(instructionSet));
}

/** The running set, then those below it. */
export function usableInstructionSets(): readonly string[] {
  const { addon, instructionSet } = native();
  return addon.instructionSets.slice(addon.instructionSets.indexOf(instructionSet));
}

/** Those that this machine's compiler can build for, whether or not its CPU has them. */
export function buildableInstructionSets(): readonly string[] {
  return [...({ x64: ['avx512', 'avx2'], arm64: ['neon'] }[process.arch as string] ?? []), 'baseline'];
}

/** The compiler is no part of the key, so that a machine without one can use a cache that was made elsewhere. */
export function cacheKey(source: string, instructionSet: string = native().instructionSet): string {
  const digest = createHash('sha256').update(settingsFor(instructionSet).fingerprint).update(source).digest('hex');
  return `${instructionSet}-${digest.slice(0, 40)}`;
}

let sourceHash: string | undefined;

/** Of the compiler itself. A program that another build has lowered may mean something else to this one. */
export function buildHash(): string {
  return (sourceHash ??= readFileSync(join(packageRoot, 'dist', 'source-hash'), 'utf8'));
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

export function findProgram(name: string): string | undefined {
  const folders = name.includes('/') ? ['.'] : (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  return folders.map((folder) => resolve(folder, name)).find(isProgram);
}

/** The program, with any arguments that CXX gives it, as in "ccache g++". */
export function findCompiler(): string[] {
  const asked = process.env.CXX?.trim();
  if (!asked) {
    const found = findProgram('g++') ?? findProgram('clang++') ?? findProgram('c++');
    if (found === undefined) throw new NoCompilerError('none of g++, clang++ and c++ is on the PATH');
    return [found];
  }
  const [name, ...rest] = findProgram(asked) ? [asked] : asked.split(/\s+/);
  const found = findProgram(name);
  if (found === undefined) throw new NoCompilerError(`CXX is "${asked}", which is not a program`);
  return [found, ...rest];
}

export function hasCompiler(): boolean {
  try {
    findCompiler();
    return true;
  } catch {
    return false;
  }
}

export function compilerArguments(sourcePath: string, libraryPath: string, instructionSet: string): string[] {
  return [...settingsFor(instructionSet).flags, '-I', headerFolder, sourcePath, '-o', libraryPath];
}
