// Compiled kernels on disk. Every file is disposable: one that is missing or damaged is built again.
import { createHash } from 'node:crypto';
import { appendFileSync, chmodSync, mkdirSync, mkdtempSync, readdirSync, readFileSync } from 'node:fs';
import { renameSync, rmSync, statSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { messageOf } from '../support/describe.js';
import { warnOnce } from '../support/log.js';

const digestBytes = 32;
const workPrefix = 'tracefuse-build-';
const abandonedAfterMs = 60 * 60 * 1000;

export function cacheFolder(): string {
  const { TRACEFUSE_CACHE, XDG_CACHE_HOME } = process.env;
  if (TRACEFUSE_CACHE) return resolve(TRACEFUSE_CACHE);
  return join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'tracefuse');
}

/** Whoever can write here can run code in this process. Root may own it, for a cache that is shipped in an image. */
function checkPrivate(path: string): void {
  const { uid, mode } = statSync(path);
  if (uid !== 0 && uid !== process.geteuid?.()) throw new Error(`${path} belongs to another user`);
  if (mode & 0o002) throw new Error(`every user can write to ${path}`);
}

/** Covers the key, so that a file under the wrong name fails too. */
function digestOf(key: string, library: Uint8Array): Buffer {
  return createHash('sha256').update(key).update(library).digest();
}

function pathOf(folder: string, key: string): string {
  return join(folder, `${key}.so`);
}

/** The path of a library that is whole. The loader would crash the process on a truncated one. */
export function findCached(key: string): string | undefined {
  try {
    const folder = cacheFolder();
    const path = pathOf(folder, key);
    checkPrivate(folder);
    checkPrivate(path);
    const bytes = readFileSync(path);
    return digestOf(key, bytes.subarray(0, -digestBytes)).equals(bytes.subarray(-digestBytes)) ? path : undefined;
  } catch {
    return undefined;
  }
}

function removeAbandoned(folder: string): void {
  for (const name of readdirSync(folder)) {
    if (!name.startsWith(workPrefix)) continue;
    const changed = statSync(join(folder, name), { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
    if (Date.now() - changed > abandonedAfterMs) rmSync(join(folder, name), { recursive: true, force: true });
  }
}

/** A folder to compile in. It is inside the cache where that can be written, so that the result moves by rename. */
export class Workbench {
  readonly folder: string;
  private readonly cache: string | undefined;

  constructor() {
    try {
      const cache = cacheFolder();
      mkdirSync(cache, { recursive: true, mode: 0o700 });
      checkPrivate(cache);
      removeAbandoned(cache);
      this.folder = mkdtempSync(join(cache, workPrefix));
      this.cache = cache;
    } catch (error) {
      const cause = messageOf(error).replace(/, mkdtemp .*/, '');
      warnOnce(`Kernels will not be cached (${cause}). Set TRACEFUSE_CACHE to a private folder that can be written.`);
      this.folder = mkdtempSync(join(tmpdir(), workPrefix));
    }
  }

  /** Returns where the library is now. */
  publish(key: string, library: string): string {
    if (this.cache === undefined) return library;
    appendFileSync(library, digestOf(key, readFileSync(library)));
    chmodSync(library, 0o755);
    const path = pathOf(this.cache, key);
    renameSync(library, path);
    return path;
  }

  remove(): void {
    rmSync(this.folder, { recursive: true, force: true });
  }
}
