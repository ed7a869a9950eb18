import type { Stats } from 'node:fs';
import { open, readlink, realpath, stat } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join } from 'node:path';
import { codeOf, describeValue } from '../../support/describe.js';
import { bytesPerElement } from '../../support/dtype.js';
import { checkArity, checkOptions } from '../../tensor/arguments.js';
import { bytesReader } from '../../tensor/raw-bytes.js';
import { Tensor } from '../../tensor/tensor.js';
import { fileError, kindOf, replaceFile } from '../files.js';
import { placeInCache } from '../hub/layout.js';
import { formatHeader, metadataKey } from './header.js';

export interface SaveSafetensorsOptions {
  metadata?: Readonly<Record<string, string>>;
}

/** A Map or a module would pass for an object with no keys, and make an empty file. */
function entriesOf<T>(
  name: string,
  record: unknown,
  kind: string,
  fits: (value: unknown) => value is T,
): [string, T][] {
  const prototype: unknown = typeof record === 'object' && record !== null ? Object.getPrototypeOf(record) : undefined;
  if (prototype === undefined || (prototype !== null && Object.getPrototypeOf(prototype) !== null)) {
    const given = prototype === undefined || Array.isArray(record) ? describeValue(record) : 'an instance of a class';
    throw new TypeError(`saveSafetensors: ${name} must be a plain object, not ${given}`);
  }
  return Object.entries(record as object).map(([key, value]: [string, unknown]) => {
    const place = `${name}[${describeValue(key)}]`;
    if (!fits(value)) throw new TypeError(`saveSafetensors: ${place} must be ${kind}, not ${describeValue(value)}`);
    if ([key, value].some((text) => typeof text === 'string' && /\p{Surrogate}/u.test(text))) {
      throw new TypeError(`saveSafetensors: ${place} has half of a surrogate pair, which UTF-8 cannot hold`);
    }
    return [key, value];
  });
}

/** Where links lead, even to a file that does not exist yet, and the file that is there now. */
async function destinationOf(path: string): Promise<{ target: string; old: Stats | undefined }> {
  // This also refuses links that go round in a circle.
  const kind = await kindOf(path);
  if (kind === 'folder' || kind === 'other' || path.endsWith('/')) throw new Error(`${path}: is not a regular file`);
  if ((await kindOf(dirname(path))) !== 'folder') throw new Error(`${path}: its folder does not exist`);
  const folder = await realpath(dirname(path));
  const target = join(folder, basename(path));
  const link = await readlink(target).catch(() => undefined);
  // `join` would take a `..` off before the links ahead of it are followed.
  if (link !== undefined) return destinationOf(isAbsolute(link) ? link : `${folder}/${link}`);
  if (placeInCache(target)?.isBlob)
    throw new Error(`${path}: belongs to the hub's cache, where other models may share it: save to another folder`);
  return { target, old: kind === 'file' ? await stat(target) : undefined };
}

/** Writes the tensors to a safetensors file, which appears whole or not at all. */
export async function saveSafetensors(
  path: string,
  tensors: Readonly<Record<string, Tensor>>,
  options?: SaveSafetensorsOptions,
): Promise<void> {
  checkArity('saveSafetensors', arguments, 3);
  const { metadata } = checkOptions('saveSafetensors', options, ['metadata']);
  if (typeof path !== 'string' || path === '' || path.endsWith('.json')) {
    throw new TypeError(`saveSafetensors: expected a path that does not end in .json, not ${describeValue(path)}`);
  }
  const entries = entriesOf('tensors', tensors, 'a tensor', (value) => Tensor.is(value));
  if (entries.some(([key]) => key === metadataKey)) {
    throw new TypeError(`saveSafetensors: a tensor cannot be named "${metadataKey}"`);
  }
  const notes =
    metadata === undefined
      ? undefined
      : entriesOf('metadata', metadata, 'a string', (value) => typeof value === 'string');
  // Wide elements first, so that every tensor is aligned for readers that map the file.
  entries.sort(([, a], [, b]) => bytesPerElement[b.dtype] - bytesPerElement[a.dtype]);
  const header = formatHeader(path, entries, notes);
  const readers = entries.map(([, tensor]) => bytesReader(tensor));
  await writeWhole(path, [() => Promise.resolve(header), ...readers]);
}

/** @internal Each part is read when its turn comes. */
export async function writeWhole(path: string, readers: readonly (() => Promise<Uint8Array>)[]): Promise<void> {
  const { target, old } = await destinationOf(path);
  const mode = old && old.mode & 0o777;
  await replaceFile(target, async (temporary) => {
    const file = await open(temporary, 'wx', mode);
    try {
      // A private file stays private, and its readers keep it. Only root may give a file away.
      if (old !== undefined) await file.chown(old.uid, old.gid).catch(() => file.chown(-1, old.gid).catch(() => {}));
      if (mode !== undefined) await file.chmod(mode);
      for (const read of readers) await file.appendFile(await read());
      // Otherwise a crash could leave the final name on a short file.
      await file.sync();
    } finally {
      await file.close();
    }
  }).catch((error: unknown) => {
    throw codeOf(error) === undefined ? error : fileError(path, error);
  });
}
