// Opening the files that users name. Every error here starts with the path.
import { open, stat } from 'node:fs/promises';
import type { FileHandle } from 'node:fs/promises';
import { codeOf, messageOf } from '../support/describe.js';

const reasons: Readonly<Record<string, string | undefined>> = {
  ENOENT: 'no such file',
  ENOTDIR: 'no such file',
  EACCES: 'permission denied',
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

/** A clone made without Git LFS has a few lines of text in place of each large file. */
export function refuseLfsPointer(path: string, start: Buffer): void {
  if (!start.toString('latin1', 0, 64).startsWith('version https://git-lfs')) return;
  throw new Error(`${path}: is a Git LFS pointer, not the file itself: run "git lfs pull" in its repository`);
}

/** Whether a path that a file names stays inside that file's folder. */
export function isPathWithin(path: string): boolean {
  return path.split('/').every((part) => part !== '.' && part !== '..' && /^[^\\\p{Cc}]{1,255}$/u.test(part));
}
