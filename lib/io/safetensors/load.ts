import type { FileHandle } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { mapFile } from '../../runtime/mapping.js';
import { describeValue } from '../../support/describe.js';
import { bytesPerElement } from '../../support/dtype.js';
import { checkArity, checkDevice, checkFlag, checkOptions } from '../../tensor/arguments.js';
import { tensorFromReader } from '../../tensor/from-data.js';
import type { Device, Tensor } from '../../tensor/index.js';
import { discard, normaliseBools, tensorOver, whenComputed } from '../../tensor/raw-bytes.js';
import { readFully, withFile } from '../files.js';
import { readHeader } from './header.js';
import type { Entry } from './header.js';
import { readShardIndex } from './shards.js';

export interface LoadSafetensorsOptions {
  device?: Device;
  /** Maps the file in place of reading it. Where the file is another user's, it must not be written to while its tensors live. */
  mmap?: boolean;
}

interface Reading {
  readonly device: Device;
  readonly signal: AbortSignal | undefined;
  readonly mmap: Mapping;
  readonly consume?: Consumer;
}

/** Sees each tensor before the next is read. If it returns true, it is done with the tensor, whose memory is then let go. */
export type Consumer = (key: string, tensor: Tensor) => Promise<boolean>;

/** What the user asked for, or a default: the tensors to map if a lease can guard them against changes of the file. */
type Mapping = boolean | ((entry: Entry) => boolean);

/** A pass over this many bytes holds the event loop for a few milliseconds at most. */
const chunkBytes = 2 << 20;

/** A process has only some 65,000 mappings. */
const mappedFromBytes = 64 << 10;

/** Mapped pages cannot be changed, so neither aligned nor normalised. */
function canBeMapped({ dtype, begin, end }: Entry, position: number): boolean {
  return end - begin >= mappedFromBytes && dtype !== 'bool' && position % bytesPerElement[dtype] === 0;
}

/** Not every file system can map. */
function tryToMap(file: FileHandle, position: number, byteLength: number, needsLease: boolean): Uint8Array | undefined {
  try {
    return mapFile(file.fd, position, byteLength, needsLease);
  } catch {
    return undefined;
  }
}

function readFile(path: string, { device, signal, mmap, consume }: Reading): Promise<Map<string, Tensor>> {
  return withFile(path, async (file, size) => {
    const { entries, dataStart } = await readHeader(path, file, size);
    const tensors = new Map<string, Tensor>();
    const add = async (key: string, tensor: Tensor): Promise<void> => {
      tensors.set(key, tensor);
      if (await consume?.(key, tensor)) return discard(tensor);
      if (device === 'cpu') return;
      // Uploads that nobody awaits would fill the queue, and then block.
      await whenComputed(tensor);
      signal?.throwIfAborted();
    };
    for (const entry of entries) {
      const { key, dtype, shape, begin, end } = entry;
      const wanted = typeof mmap === 'boolean' ? mmap : mmap(entry);
      const mapped =
        wanted &&
        canBeMapped(entry, dataStart + begin) &&
        tryToMap(file, dataStart + begin, end - begin, mmap !== true);
      if (mapped) {
        await add(key, tensorOver(mapped, { shape, dtype }, device));
        continue;
      }
      const fill = async (bytes: Uint8Array): Promise<void> => {
        for (let at = 0; at < bytes.length; at += chunkBytes) {
          signal?.throwIfAborted();
          const chunk = bytes.subarray(at, at + chunkBytes);
          await readFully(path, file, chunk, dataStart + begin + at);
          if (dtype === 'bool') normaliseBools(chunk);
        }
      };
      await add(key, await tensorFromReader({ shape, dtype }, device, fill));
    }
    return tensors;
  });
}

async function readShards(path: string, reading: Reading): Promise<Map<string, Tensor>> {
  const tensors = new Map<string, Tensor>();
  const { consume } = reading;
  for (const [shard, keys] of await readShardIndex(path)) {
    const shardPath = join(dirname(path), shard);
    // A shard may also hold a tensor that the index takes from another.
    const listed: Consumer = async (key, tensor) => keys.includes(key) && (await consume?.(key, tensor)) === true;
    const found = await readFile(shardPath, { ...reading, consume: consume && listed });
    for (const key of keys) {
      const tensor = found.get(key);
      if (tensor === undefined) throw new Error(`${shardPath}: has no tensor "${key}", though ${path} says so`);
      tensors.set(key, tensor);
    }
  }
  return tensors;
}

export async function readSafetensors(
  path: string,
  device: Device,
  signal?: AbortSignal,
  mmap: Mapping = false,
  consume?: Consumer,
): Promise<Record<string, Tensor>> {
  // Unlike assignment, `fromEntries` makes `__proto__` a key like any other.
  return Object.fromEntries(
    await (path.endsWith('.json') ? readShards : readFile)(path, { device, signal, mmap, consume }),
  );
}

/** The tensors of a safetensors file, or of the shards that a `.json` index lists. */
export async function loadSafetensors(path: string, options?: LoadSafetensorsOptions): Promise<Record<string, Tensor>> {
  checkArity('loadSafetensors', arguments, 2);
  const { device = 'cpu', mmap = false } = checkOptions('loadSafetensors', options, ['device', 'mmap']);
  checkFlag('loadSafetensors', 'mmap', mmap);
  if (typeof path !== 'string' || path === '') {
    throw new TypeError(`loadSafetensors: expected a path, not ${describeValue(path)}`);
  }
  return await readSafetensors(path, checkDevice(device), undefined, mmap);
}
