// The format: a little-endian 64-bit length, that many bytes of JSON, then the data, which the tensors cover exactly.
import type { FileHandle } from 'node:fs/promises';
import { describeValue, messageOf } from '../../support/describe.js';
import { bytesPerElement } from '../../support/dtype.js';
import type { DType } from '../../support/dtype.js';
import { maxRank, maxTensorBytes } from '../../support/limits.js';
import { readFully, refuseLfsPointer } from '../files.js';
import { isJsonObject } from '../json.js';

const lengthBytes = 8;

/** Enough to tell what a file is instead. */
const startBytes = 64;

export const metadataKey = '__metadata__';

/** The format's own limit. */
const maxHeaderBytes = 100_000_000;

const dtypeByName = new Map<unknown, DType>([
  ['F32', 'float32'],
  ['F64', 'float64'],
  ['F16', 'float16'],
  ['BF16', 'bfloat16'],
  ['I64', 'int64'],
  ['I32', 'int32'],
  ['I8', 'int8'],
  ['U8', 'uint8'],
  ['BOOL', 'bool'],
]);

const nameByDType = new Map([...dtypeByName].map(([name, dtype]) => [dtype, name]));

export interface Entry {
  readonly key: string;
  readonly dtype: DType;
  readonly shape: number[];
  /** Counted from the start of the data. */
  readonly begin: number;
  readonly end: number;
}

/** `start` is the first bytes of the file. */
function headerLength(path: string, start: Buffer, fileSize: number): number {
  refuseLfsPointer(path, start);
  if (fileSize < lengthBytes) throw new Error(`${path}: is too short for a safetensors file: ${fileSize} bytes`);
  const length = start.readBigUInt64LE();
  if (length > maxHeaderBytes) {
    const isZip = start.toString('latin1', 0, 4) === 'PK\x03\x04';
    const cause = isZip
      ? 'it is a zip archive, as PyTorch saves them'
      : `its header would have ${length} bytes, over the limit of ${maxHeaderBytes}`;
    throw new Error(`${path}: is not a safetensors file: ${cause}`);
  }
  if (length > fileSize - lengthBytes) {
    throw new Error(`${path}: is cut short: it has ${fileSize} bytes, and its header alone needs ${length}`);
  }
  return Number(length);
}

function isSizes(value: unknown): value is number[] {
  return Array.isArray(value) && value.every((size) => Number.isSafeInteger(size) && size >= 0);
}

function parseEntry(path: string, key: string, fields: unknown): Entry {
  const error = (problem: string): Error => new Error(`${path}: tensor ${JSON.stringify(key)} ${problem}`);
  if (!isJsonObject(fields)) throw error(`is described by ${describeValue(fields)}, not an object`);
  const { shape, data_offsets: offsets } = fields;
  const dtype = dtypeByName.get(fields.dtype);
  if (dtype === undefined) {
    const supported = [...dtypeByName.keys()].join(', ');
    throw error(`has the unsupported dtype ${describeValue(fields.dtype)}: only ${supported} can be loaded`);
  }
  if (!isSizes(shape)) throw error('has a shape that is no list of sizes');
  if (shape.length > maxRank) throw error(`has ${shape.length} dimensions, over the limit of ${maxRank}`);
  if (!Number.isSafeInteger(shape.reduce((count, size) => count * (size || 1), 1)))
    throw error('has too many elements');
  if (!isSizes(offsets) || offsets.length !== 2) throw error('has data_offsets that are no pair of positions');

  const [begin, end] = offsets;
  const bytes = shape.reduce((count, size) => count * size, bytesPerElement[dtype]);
  if (end - begin !== bytes) {
    throw error(`spans ${end - begin} bytes, but ${dtype}[${shape.join(', ')}] takes ${bytes}`);
  }
  if (bytes > maxTensorBytes) throw error(`has ${bytes} bytes, over the limit of 4 GiB`);
  // Adding 0 turns -0 into 0.
  return { key, dtype, shape: shape.map((size) => size + 0), begin, end };
}

function checkCoverage(path: string, entries: readonly Entry[], dataBytes: number): void {
  let covered = 0;
  for (const { key, begin, end } of entries) {
    if (begin !== covered) {
      const problem = begin < covered ? 'overlaps another' : `comes after a gap of ${begin - covered} bytes`;
      throw new Error(`${path}: tensor ${JSON.stringify(key)} ${problem}`);
    }
    covered = end;
  }
  if (covered > dataBytes) throw new Error(`${path}: is cut short: it has ${dataBytes} of ${covered} bytes of data`);
  if (covered < dataBytes) throw new Error(`${path}: has ${dataBytes - covered} bytes after its last tensor`);
}

/** The tensors, in the order of their data. */
function parseHeader(path: string, bytes: Uint8Array, dataBytes: number): Entry[] {
  let header: unknown;
  try {
    header = JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes));
  } catch (cause) {
    throw new Error(`${path}: its header is not valid JSON: ${messageOf(cause)}`, { cause });
  }
  if (!isJsonObject(header)) throw new Error(`${path}: its header is ${describeValue(header)}, not an object`);
  const entries = Object.entries(header)
    .filter(([key]) => key !== metadataKey)
    .map(([key, fields]) => parseEntry(path, key, fields))
    .sort((a, b) => a.begin - b.begin || a.end - b.end);
  checkCoverage(path, entries, dataBytes);
  return entries;
}

/** All that comes before the data of these tensors, in this order. */
export function formatHeader(
  path: string,
  tensors: readonly (readonly [string, { readonly dtype: DType; readonly shape: readonly number[] }])[],
  metadata: readonly (readonly [string, string])[] | undefined,
): Buffer {
  const fields: [string, unknown][] = metadata === undefined ? [] : [[metadataKey, Object.fromEntries(metadata)]];
  let end = 0;
  for (const [key, { dtype, shape }] of tensors) {
    const begin = end;
    end += shape.reduce((count, size) => count * size, bytesPerElement[dtype]);
    fields.push([key, { dtype: nameByDType.get(dtype), shape, data_offsets: [begin, end] }]);
  }
  const json = JSON.stringify(Object.fromEntries(fields));
  // Spaces align the data.
  const length = Math.ceil(Buffer.byteLength(json) / lengthBytes) * lengthBytes;
  if (length > maxHeaderBytes) {
    throw new RangeError(`${path}: its header would have ${length} bytes, over the limit of ${maxHeaderBytes}`);
  }
  const header = Buffer.alloc(lengthBytes + length, ' ');
  header.writeBigUInt64LE(BigInt(length));
  header.write(json, lengthBytes);
  return header;
}

/** Throws unless the tensors cover the file's data exactly. */
export async function readHeader(
  path: string,
  file: FileHandle,
  size: number,
): Promise<{ entries: Entry[]; dataStart: number }> {
  const start = Buffer.alloc(Math.min(startBytes, size));
  await readFully(path, file, start, 0);
  const header = new Uint8Array(headerLength(path, start, size));
  await readFully(path, file, header, lengthBytes);
  const dataStart = lengthBytes + header.length;
  return { entries: parseHeader(path, header, size - dataStart), dataStart };
}
