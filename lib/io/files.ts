// Opening and replacing the files that users name.
import { open, rename, rm, stat } from 'node:fs/promises';
import type { FileHandle } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { runAsync } from '../runtime/io-task.js';
import { removeStaleTemporaries, temporaryName } from '../runtime/temporary-files.js';
import { codeOf, messageOf } from '../support/describe.js';

const reasons: Readonly<Record<string, string | undefined>> = {
  ENOENT: 'no such file',
  ENOTDIR: 'no such file',
  EACCES: 'permission denied',
  EROFS: 'the file system is read-only',
  ENOSPC: 'the disk is full',
  EISDIR: 'is a folder, not a file',
};

export function fileError(path: string, cause: unknown): Error {
  return new Error(`${path}: ${reasons[codeOf(cause) ?? ''] ?? messageOf(cause)}`, { cause });
}

/** What is at the path, with links followed. */
export async function kindOf(path: string): Promise<'file' | 'folder' | 'other' | 'absent'> {
  try {
    const found = await stat(path);
    if (found.isDirectory()) return 'folder';
    return found.isFile() ? 'file' : 'other';
  } catch (error) {
    if (['ENOENT', 'ENOTDIR', 'ENAMETOOLONG'].includes(codeOf(error) ?? '')) return 'absent';
    throw fileError(path, error);
  }
}

export async function withFile<T>(path: string, read: (file: FileHandle, size: number) => Promise<T>): Promise<T> {
  const kind = await kindOf(path);
  // Opening a pipe would wait for a writer.
  if (kind === 'other') throw new Error(`${path}: is not a regular file`);
  if (kind === 'folder') throw new Error(`${path}: ${reasons.EISDIR}`);
  const file = await open(path).catch((error: unknown) => {
    throw fileError(path, error);
  });
  try {
    return await read(file, (await file.stat()).size);
  } finally {
    await file.close();
  }
}

/** Node takes a length of 31 bits. */
const maxBytesOfRead = 1 << 30;

export async function readFully(path: string, file: FileHandle, bytes: Uint8Array, position: number): Promise<void> {
  for (let done = 0; done < bytes.length;) {
    const length = Math.min(bytes.length - done, maxBytesOfRead);
    const { bytesRead } = await file.read(bytes, done, length, position + done).catch((error: unknown) => {
      throw fileError(path, error);
    });
    if (bytesRead === 0) throw new Error(`${path}: was cut short while it was being read`);
    done += bytesRead;
  }
}

/** Room for `temporaryName`'s part within the 255 bytes of a name. */
const maxStemLength = 64;

/** What the names of a file's unfinished forms start with. */
export function stemOf(path: string): string {
  return basename(path).slice(0, maxStemLength);
}

/** The file appears by rename, and so whole or not at all. What killed writers left in its folder goes too. */
export async function replaceFile(path: string, create: (temporary: string) => Promise<void>): Promise<void> {
  const temporary = join(dirname(path), temporaryName(stemOf(path)));
  try {
    await create(temporary);
    await rename(temporary, path);
  } catch (error) {
    await rm(temporary, { force: true }).catch(() => {});
    throw error;
  }
  await runAsync(removeStaleTemporaries(dirname(path)));
}

/** A clone made without Git LFS has a few lines of text in place of each large file. */
export function refuseLfsPointer(path: string, start: Buffer): void {
  if (!start.toString('latin1', 0, 64).startsWith('version https://git-lfs')) return;
  throw new Error(`${path}: is a Git LFS pointer, not the file itself: run "git lfs pull" in its repository`);
}

/** Whether a path that a file names stays inside that file's folder. */
export function isPathWithin(path: string): boolean {
  return path.split('/').every((part) => part !== '.' && part !== '..' && /^[^\\\p{Cc}]{1,255}$/u.test(part));
}
