import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { exportCompiled, loadCompiled, Tensor } from '../../lib/index.js';
import type { ExportOptions } from '../../lib/index.js';
import { scratchFolder } from '../io/scratch.js';
import { assertClose, random, warningsOf } from '../support/compare.js';

export const newPath = () => join(scratchFolder(), 'model.tracefuse');

/** Most tests are about the graph, and need not wait for a compiler. Its absence is warned of. */
export async function withoutCompiler<T>(work: () => Promise<T>): Promise<T> {
  const before = process.env.CXX;
  process.env.CXX = 'no-such-compiler';
  try {
    let result: T | undefined;
    const warnings = await warningsOf(async () => (result = await work()));
    assert.deepEqual(
      warnings.filter((warning) => !warning.includes('no C++ compiler')),
      [],
    );
    return result as T;
  } finally {
    if (before === undefined) delete process.env.CXX;
    else process.env.CXX = before;
  }
}

export async function exported<Args extends unknown[]>(
  fn: (...args: Args) => unknown,
  examples: Args[],
  options: ExportOptions = { targets: [] },
) {
  const path = newPath();
  await exportCompiled(fn, examples, path, options);
  return path;
}

export async function roundTrip<Args extends unknown[], Result>(fn: (...args: Args) => Result, examples: Args[]) {
  return loadCompiled<typeof fn>(await exported(fn, examples));
}

export function assertSameTree(actual: unknown, expected: unknown, tolerance?: number) {
  if (expected instanceof Tensor) return assertClose(actual as Tensor, expected, tolerance);
  if (typeof expected !== 'object' || expected === null) return assert.equal(actual, expected);
  assert.deepEqual(
    [Array.isArray(actual), Object.keys(actual as object)],
    [Array.isArray(expected), Object.keys(expected)],
  );
  for (const [key, item] of Object.entries(expected))
    assertSameTree(Reflect.get(actual as object, key), item, tolerance);
}

export const randoms = (shapes: number[][]) => shapes.map((shape) => random(...shape));

export interface Part {
  dtype: string;
  shape: number[];
  bytes: Buffer;
}

/** A reader and a writer of the container that share nothing with the library's. */
export function readParts(path: string) {
  const file = readFileSync(path);
  const start = 8 + Number(file.readBigUInt64LE());
  const header = JSON.parse(file.toString('utf8', 8, start)) as Record<string, Part & { data_offsets: number[] }>;
  const parts = Object.entries(header).map(([name, { dtype, shape, data_offsets }]): [string, Part] => [
    name,
    { dtype, shape, bytes: file.subarray(start + data_offsets[0], start + data_offsets[1]) },
  ]);
  return new Map(parts.filter(([name]) => name !== 'checksum'));
}

export const partOf = (bytes: Buffer | string): Part => ({
  dtype: 'U8',
  shape: [Buffer.byteLength(bytes)],
  bytes: Buffer.from(bytes),
});

export function withChecksum(file: Buffer) {
  if (file.length >= 4) file.writeUInt32LE(crc32(file.subarray(0, -4)), file.length - 4);
  return file;
}

export function writeParts(parts: Map<string, Part>, path = newPath()) {
  const all = [...parts, ['checksum', partOf('0000')] as const];
  let end = 0;
  const entries = all.map(([name, { dtype, shape, bytes }]) => [
    name,
    { dtype, shape, data_offsets: [end, (end += bytes.length)] },
  ]);
  const header = Buffer.from(JSON.stringify(Object.fromEntries(entries)));
  const length = Buffer.from(BigUint64Array.of(BigInt(header.length)).buffer);
  writeFileSync(path, withChecksum(Buffer.concat([length, header, ...all.map(([, { bytes }]) => bytes)])));
  return path;
}

export interface GraphJson {
  version: unknown;
  sizes: Record<string, unknown>[];
  graphs: { nodes: Record<string, unknown>[]; [field: string]: unknown }[];
  [field: string]: unknown;
}

export const graphIn = (path: string) => JSON.parse(String(readParts(path).get('tracefuse.json')?.bytes)) as GraphJson;

/** A copy with another graph, and a checksum to match. */
export function withGraph(path: string, edit: (graph: GraphJson) => unknown, to?: string) {
  const graph = graphIn(path);
  edit(graph);
  return writeParts(readParts(path).set('tracefuse.json', partOf(JSON.stringify(graph))), to);
}
