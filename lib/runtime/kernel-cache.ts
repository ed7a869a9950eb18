// Compiled kernels, and the programs that launch them, on disk. Every file is disposable: one that is missing or damaged is built again.
import { createHash } from 'node:crypto';
import { accessSync, constants, readdirSync, readFileSync, statSync, utimesSync } from 'node:fs';
import type { Stats } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { codeOf, messageOf } from '../support/describe.js';
import { warnOnce } from '../support/log.js';
import { withBuildFolder } from './build-folder.js';
import { disk, ignoreErrors } from './io-task.js';
import type { IoTask } from './io-task.js';
import { parseSize } from './settings.js';

const digestBytes = 32;
const defaultLimit = 256e6;

/** A file's time is that of its last use, to within this. So a start-up rarely writes. */
const useRecordedAfterMs = 60 * 60 * 1000;

const entryPattern = /^([a-z0-9]+)-[0-9a-f]{40}\.(?:so|cubin|jsonl)$/;

/** In place of an instruction set, for the programs of the cache by graph. */
export const programKind = 'program';

export interface CacheEntry {
  readonly path: string;
  readonly instructionSet: string;
  readonly bytes: number;
  readonly usedAt: number;
}

export function cacheFolder(): string {
  const { TRACEFUSE_CACHE, XDG_CACHE_HOME } = process.env;
  if (TRACEFUSE_CACHE) return resolve(TRACEFUSE_CACHE);
  return join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'tracefuse');
}

/** In bytes. */
export function cacheLimit(): number {
  return parseSize('TRACEFUSE_CACHE_SIZE') ?? defaultLimit;
}

/** Whoever can write here can run code in this process. Root may own it, for a cache that is shipped in an image. */
export function checkPrivate(path: string, { uid, mode }: Stats): void {
  if (uid !== 0 && uid !== process.geteuid?.()) {
    throw new Error(`${path} belongs to another user: give it to this one or to root`);
  }
  if (mode & 0o002) throw new Error(`every user can write to ${path}: run "chmod -R o-w" on the cache`);
}

/** Root could write to a folder that has no write permission, but is not meant to. */
export function isWritable(folder: string, { mode }: Stats): boolean {
  try {
    accessSync(folder, constants.W_OK);
    return (mode & 0o222) !== 0;
  } catch {
    return false;
  }
}

export function describeCacheFailure(error: unknown): string {
  const { syscall, path } = error as NodeJS.ErrnoException;
  if (codeOf(error) === 'EACCES' && (syscall === 'open' || syscall === 'stat' || syscall === 'scandir')) {
    return `this user cannot read ${cacheFolder()}: run "chmod -R a+rX" on a cache that is shipped`;
  }
  // Without the file's name, one cause makes one warning.
  return path === undefined ? messageOf(error) : `${cacheFolder()}: ${messageOf(error).split(`, ${syscall}`)[0]}`;
}

function warnOfCache(error: unknown): void {
  warnOnce(`The kernel cache cannot be used (${describeCacheFailure(error)}). TRACEFUSE_CACHE names its folder.`);
}

export function* orWarnOfCache<T>(task: IoTask<T>): IoTask<T | undefined> {
  try {
    return yield* task;
  } catch (error) {
    warnOfCache(error);
    return undefined;
  }
}

/** Covers the key, so that a file under the wrong name fails too. */
function digestOf(key: string, library: Uint8Array): Buffer {
  return createHash('sha256').update(key).update(library).digest();
}

/** A key starts with the instruction set, which for a GPU is its architecture. */
function pathOf(folder: string, key: string): string {
  return join(folder, `${key}.${key.startsWith(programKind) ? 'jsonl' : /^sm\d/.test(key) ? 'cubin' : 'so'}`);
}

function recordUse(path: string): void {
  try {
    const now = new Date();
    utimesSync(path, now, now);
  } catch {
    // The file is another user's, or has just been evicted.
  }
}

export function keysStartingWith(prefix: string): string[] {
  try {
    return readdirSync(cacheFolder()).flatMap((name) => (name.startsWith(prefix) ? name.split('.')[0] : []));
  } catch {
    // The look for the kernels themselves comes next, and warns.
    return [];
  }
}

/** The bytes of a file that is whole. */
export function findCached(key: string): Uint8Array | undefined {
  try {
    const folder = cacheFolder();
    const ofFolder = statSync(folder);
    checkPrivate(folder, ofFolder);
    const path = pathOf(folder, key);
    const ofFile = statSync(path);
    checkPrivate(`a file in ${folder}`, ofFile);
    const file = readFileSync(path);
    const bytes = file.subarray(0, -digestBytes);
    if (!digestOf(key, bytes).equals(file.subarray(-digestBytes))) return undefined;
    if (Date.now() - ofFile.mtimeMs > useRecordedAfterMs && isWritable(folder, ofFolder)) recordUse(path);
    return bytes;
  } catch (error) {
    if (codeOf(error) !== 'ENOENT' && codeOf(error) !== 'ENOTDIR') warnOfCache(error);
    return undefined;
  }
}

/** The folder, made if need be. Throws unless kernels can be added to it. */
export function* openForWriting(): IoTask<string> {
  const folder = cacheFolder();
  yield* disk.mkdir(folder, { recursive: true, mode: 0o700 });
  const found = yield* disk.stat(folder);
  checkPrivate(folder, found);
  if (!isWritable(folder, found)) throw new Error(`${folder} is read-only, and lacks kernels that are needed`);
  return folder;
}

/** Our own files in the folder, the least recently used first. */
export function* listEntries(folder: string): IoTask<CacheEntry[]> {
  const entries: CacheEntry[] = [];
  for (const name of yield* disk.list(folder)) {
    const [, instructionSet] = entryPattern.exec(name) ?? [];
    if (instructionSet === undefined) continue;
    const path = join(folder, name);
    const found = yield* ignoreErrors(disk.stat(path));
    if (found?.isFile()) entries.push({ path, instructionSet, bytes: found.size, usedAt: found.mtimeMs });
  }
  return entries.sort((a, b) => a.usedAt - b.usedAt);
}

export function totalBytes(entries: readonly CacheEntry[]): number {
  return entries.reduce((sum, { bytes }) => sum + bytes, 0);
}

function* evict(folder: string, limit: number): IoTask {
  const entries = yield* listEntries(folder);
  let excess = totalBytes(entries) - limit;
  for (const { path, bytes } of entries) {
    if (excess <= 0) return;
    yield* ignoreErrors(disk.remove(path));
    excess -= bytes;
  }
}

/** The file appears by rename, so no reader sees a part of it. */
export function* addToCache(key: string, library: Uint8Array): IoTask {
  const limit = cacheLimit();
  const cache = yield* openForWriting();
  yield* withBuildFolder(cache, function* (folder) {
    const draft = pathOf(folder, key);
    yield* disk.write(draft, Buffer.concat([library, digestOf(key, library)]));
    yield* disk.chmod(draft, 0o755);
    yield* disk.rename(draft, pathOf(cache, key));
  });
  yield* evict(cache, limit);
}
