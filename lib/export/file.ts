// The container: a safetensors file of vectors, whose last holds a checksum of all bytes before it.
import { crc32 } from 'node:zlib';
import type { Device } from '../backend/devices.js';
import { readFully, withFile } from '../io/files.js';
import { formatHeader, readHeader } from '../io/safetensors/header.js';
import type { Entry } from '../io/safetensors/header.js';
import { writeWhole } from '../io/safetensors/save.js';
import { bytesPerElement } from '../support/dtype.js';
import { tensorFromReader } from '../tensor/from-data.js';
import { bytesReader, normaliseBools, whenComputed } from '../tensor/raw-bytes.js';
import type { Tensor } from '../tensor/tensor.js';

export const graphPart = 'tracefuse.json';
const checksumPart = 'checksum';
const checksumBytes = 4;
const weightPart = /^weights\/(0|[1-9]\d{0,8})$/;

const maxEntries = 2 ** 18;

/** Of each part that is no weight. */
const maxPartBytes = 2 ** 26;

/** A pass over this many bytes holds the event loop for a few milliseconds at most. */
const chunkBytes = 2 << 20;

export interface Contents {
  readonly weights: readonly Tensor[];
  /** The graph, and any programs and kernels. */
  readonly parts: ReadonlyMap<string, Uint8Array>;
}

export async function writeContainer(path: string, { weights, parts }: Contents): Promise<void> {
  for (const [name, { length }] of parts)
    if (length > maxPartBytes)
      throw new RangeError(`${path}: ${name} would have ${length} bytes, over the limit of ${maxPartBytes}`);
  let checksum = 0;
  const bytesType = (length: number): Pick<Entry, 'dtype' | 'shape'> => ({ dtype: 'uint8', shape: [length] });
  const entries = [
    // Wide elements first, so that every weight is aligned for readers that map the file.
    ...weights
      .map((weight, at) => ({ name: `weights/${at}`, type: weight.type, read: bytesReader(weight) }))
      .sort((a, b) => bytesPerElement[b.type.dtype] - bytesPerElement[a.type.dtype]),
    ...[...parts].map(([name, bytes]) => ({ name, type: bytesType(bytes.length), read: () => Promise.resolve(bytes) })),
  ];
  const types = [
    ...entries.map(({ name, type }) => [name, type] as const),
    [checksumPart, bytesType(checksumBytes)] as const,
  ];
  const header = formatHeader(path, types, undefined);
  const summed = [() => Promise.resolve(header), ...entries.map(({ read }) => read)].map((read) => async () => {
    const bytes = await read();
    for (let at = 0; at < bytes.length; at += chunkBytes)
      checksum = crc32(bytes.subarray(at, at + chunkBytes), checksum);
    return bytes;
  });
  await writeWhole(path, [...summed, () => Promise.resolve(new Uint8Array(Uint32Array.of(checksum).buffer))]);
}

function notAnExport(path: string, cause: string): Error {
  return new Error(`${path}: is not a file that exportCompiled or "tracefuse export" wrote: ${cause}`);
}

/** By its first bytes, so that one that is cut short still gets this reader's errors. */
export function isExportedFile(path: string): Promise<boolean> {
  return withFile(path, async (file, size) => {
    const start = Buffer.alloc(Math.min(size, 10));
    await readFully(path, file, start, 0);
    return start.toString('latin1', 4) === '\0\0\0\0{"';
  });
}

/** Each weight is read straight into its tensor. Of the other parts, only the `wanted` are kept. */
export function readContainer(path: string, device: Device, wanted: (part: string) => boolean): Promise<Contents> {
  return withFile(path, async (file, size) => {
    let [position, checksum] = [0, 0];
    const readNext = async (bytes: Uint8Array, isBool = false): Promise<void> => {
      for (let at = 0; at < bytes.length; at += chunkBytes) {
        const chunk = bytes.subarray(at, at + chunkBytes);
        await readFully(path, file, chunk, position);
        position += chunk.length;
        checksum = crc32(chunk, checksum);
        if (isBool) normaliseBools(chunk);
      }
    };
    const { entries, dataStart } = await readHeader(path, file, size);
    await readNext(new Uint8Array(dataStart));
    const last = entries.pop();
    if (entries.length > maxEntries)
      throw new Error(`${path}: ${entries.length} entries are over the limit of ${maxEntries}`);
    if (!entries.some(({ key }) => key === graphPart)) throw notAnExport(path, `it has no ${graphPart}`);
    if (last?.key !== checksumPart || last.end - last.begin !== checksumBytes)
      throw notAnExport(path, 'it ends in no checksum');

    const [weights, parts] = [new Map<number, Tensor>(), new Map<string, Uint8Array>()];
    for (const { key, dtype, shape, begin, end } of entries) {
      const number = weightPart.exec(key)?.[1];
      if (number !== undefined) {
        const weight = await tensorFromReader({ dtype, shape }, device, (bytes) => readNext(bytes, dtype === 'bool'));
        // Uploads that nobody awaits would fill the queue, and then block.
        if (device !== 'cpu') await whenComputed(weight);
        weights.set(Number(number), weight);
        continue;
      }
      if (end - begin > maxPartBytes)
        throw new Error(`${path}: a part of ${end - begin} bytes is over the limit of ${maxPartBytes}`);
      const bytes = new Uint8Array(end - begin);
      await readNext(bytes);
      if (wanted(key)) parts.set(key, bytes);
    }
    const stored = Buffer.alloc(checksumBytes);
    await readFully(path, file, stored, position);
    if (stored.readUInt32LE() !== checksum) throw new Error(`${path}: is damaged: its checksum does not match`);
    const inOrder = Array.from({ length: weights.size }, (_, at) => weights.get(at)).filter(
      (weight) => weight !== undefined,
    );
    if (inOrder.length < weights.size) throw notAnExport(path, 'its weights are not numbered from 0');
    return { weights: inOrder, parts };
  });
}
