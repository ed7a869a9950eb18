import assert from 'node:assert/strict';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { loadSafetensors, saveSafetensors, zeros } from '../../lib/index.js';
import { bytesReader } from '../../lib/tensor/raw-bytes.js';
import { safetensorsBytes, withHeader } from './safetensors-bytes.js';
import type { StoredTensor } from './safetensors-bytes.js';
import { scratchFolder } from './scratch.js';

const folder = scratchFolder();

function saved(contents: Uint8Array | string, name = 'weights.safetensors'): string {
  writeFileSync(join(folder, name), contents);
  return join(folder, name);
}

const f32 = (...values: number[]): StoredTensor => ({
  dtype: 'F32',
  shape: [values.length],
  data: Float32Array.from(values),
});
const entry = (fields: object): object => ({ dtype: 'U8', shape: [2], data_offsets: [0, 2], ...fields });

describe('loadSafetensors', () => {
  it('reads every dtype, scalars and empty tensors, at any alignment', async () => {
    const stored: [string, StoredTensor][] = [
      ['uint8', { dtype: 'U8', shape: [1], data: Uint8Array.of(255) }],
      ['float32', { dtype: 'F32', shape: [2, 1], data: Float32Array.of(1.5, -2) }],
      ['float64', { dtype: 'F64', shape: [], data: Float64Array.of(0.1) }],
      ['float16', { dtype: 'F16', shape: [2], data: Uint16Array.of(0x3c00, 0xc100) }],
      ['bfloat16', { dtype: 'BF16', shape: [2], data: Uint16Array.of(0x3f80, 0xc020) }],
      ['int64', { dtype: 'I64', shape: [1], data: BigInt64Array.of(-(2n ** 40n)) }],
      ['int32', { dtype: 'I32', shape: [2, 0], data: new Int32Array() }],
      ['int8', { dtype: 'I8', shape: [1], data: Int8Array.of(-3) }],
      ['bool', { dtype: 'BOOL', shape: [4], data: Uint8Array.of(0, 1, 2, 255) }],
    ];
    const expected = [[255], [[1.5], [-2]], 0.1, [1, -2.5], [1, -2.5], [-(2 ** 40)], [[], []], [-3], [0, 1, 1, 1]];
    for (let padding = 0; padding < 8; padding++) {
      const loaded = await loadSafetensors(saved(safetensorsBytes(stored, padding)));
      assert.deepEqual(
        Object.entries(loaded).map(([key, value]) => [key, value.dtype, value.toArray()]),
        stored.map(([dtype], index) => [dtype, dtype, expected[index]]),
      );
    }
  });

  it('reads a tensor that takes several reads, and keeps it when the file changes', async () => {
    const data = Int32Array.from({ length: 1_200_001 }, (_, index) => index);
    const { large } = await loadSafetensors(
      saved(safetensorsBytes([['large', { dtype: 'I32', shape: [data.length], data }]])),
    );
    saved('');
    assert.deepEqual(await large.data(), data);
  });

  it('maps on request what is large and aligned, and reads the rest', async () => {
    const data = Int32Array.from({ length: 1 << 18 }, (_, index) => index);
    const stored = Object.entries({
      large: { dtype: 'I32', shape: [data.length], data },
      flags: { dtype: 'BOOL', shape: [1 << 16], data: new Uint8Array(1 << 16).fill(7) },
      small: f32(1),
    });
    const mappings: number[] = [];
    for (let padding = 0; padding < 4; padding++) {
      const path = saved(safetensorsBytes(stored, padding), `mapped-${padding}`);
      const { large, flags, small } = await loadSafetensors(path, { mmap: true });
      if (existsSync('/proc/self/maps')) mappings.push(readFileSync('/proc/self/maps', 'utf8').split(path).length - 1);
      const updated = large.sliceScatter(zeros([2], { dtype: 'int32' }), { start: 4, end: 6 });
      await saveSafetensors(path, { small });
      assert.deepEqual(updated.slice(0, 3, 7).toArray(), [3, 0, 0, 6]);
      assert.deepEqual([await large.data(), flags.sum().item(), small.item()], [data, 1 << 16, 1]);
    }
    if (mappings.length > 0)
      assert.deepEqual(
        mappings.sort((a, b) => a - b),
        [0, 0, 0, 1],
      );
  });

  it('skips the metadata, and takes __proto__ as any other key', async () => {
    assert.deepEqual(await loadSafetensors(saved(withHeader({ __metadata__: { format: 'pt' } }))), {});
    const loaded = await loadSafetensors(saved(safetensorsBytes([['__proto__', f32(1)]])));
    assert.deepEqual(Object.keys(loaded), ['__proto__']);
    assert.equal(Object.getPrototypeOf(loaded), Object.prototype);
  });

  const two = new Uint8Array(2);
  const damaged: [string, Uint8Array | string, RegExp][] = [
    ['an empty file', '', /too short .* 0 bytes/],
    ['a Git LFS pointer', 'version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n', /Git LFS pointer/],
    ["PyTorch's own format", 'PK\x03\x04\0\0\x08\x08\0\0', /zip archive/],
    ['a web page', '<!DOCTYPE html>', /not a safetensors file: .* over the limit of 100000000/],
    ['a cut header', withHeader({ a: entry({}) }).subarray(0, 20), /cut short/],
    ['cut data', withHeader({ a: entry({}) }, new Uint8Array(1)), /cut short: it has 1 of 2 bytes/],
    ['bytes after the data', withHeader({ a: entry({}) }, new Uint8Array(5)), /3 bytes after/],
    ['a header that is not JSON', withHeader('{"a":'), /not valid JSON/],
    ['a header that is a list', withHeader([]), /header is an array/],
    ['a tensor that is null', withHeader({ a: null }), /"a" is described by null/],
    ['an unsupported dtype', withHeader({ a: entry({ dtype: 'F8_E4M3' }) }, two), /"a" .* dtype "F8_E4M3"/],
    ['a negative size', withHeader({ a: entry({ shape: [-1, -2] }) }, two), /"a" has a shape/],
    ['too many dimensions', withHeader({ a: entry({ shape: Array(17).fill(1) }) }), /17 dimensions/],
    ['sizes that overflow', withHeader({ a: entry({ shape: [2 ** 40, 2 ** 40, 0] }) }), /too many elements/],
    ['a huge tensor', withHeader({ a: entry({ shape: [2 ** 33], data_offsets: [0, 2 ** 33] }) }), /4 GiB/],
    ['offsets that do not fit', withHeader({ a: entry({ shape: [3] }) }, two), /spans 2 bytes, but uint8\[3\] takes 3/],
    ['an overlap', withHeader({ a: entry({}), b: entry({}) }, two), /"b" overlaps/],
    ['a gap', withHeader({ a: entry({ data_offsets: [1, 3] }) }, new Uint8Array(3)), /gap of 1/],
  ];
  for (const [name, contents, message] of damaged) {
    it(`names the file and the cause for ${name}`, async () => {
      const path = saved(contents);
      await assert.rejects(loadSafetensors(path), (error: Error) => error.message.startsWith(`${path}: `));
      await assert.rejects(loadSafetensors(path), message);
    });
  }

  it('names a missing file, a folder and bad arguments', async () => {
    await assert.rejects(loadSafetensors(join(folder, 'absent')), /absent: no such file/);
    await assert.rejects(loadSafetensors(folder), /is a folder/);
    await assert.rejects(loadSafetensors(3 as never), /expected a path, not 3/);
    await assert.rejects(loadSafetensors(folder, { mapped: true } as never), /no option "mapped"/);
  });

  it('either loads a damaged file or names it', async () => {
    const intact = safetensorsBytes(Object.entries({ a: f32(1, 2), b: f32(), c: f32(3) }));
    const change = fc.tuple(fc.nat(intact.length - 1), fc.constantFrom(...Buffer.from('\0\xff019-,"[]{}e', 'latin1')));
    const property = fc.asyncProperty(fc.array(change, { maxLength: 3 }), fc.nat(3), async (changes, cut) => {
      const bytes = Buffer.from(intact.subarray(0, intact.length - Math.max(cut - 2, 0)));
      for (const [at, byte] of changes) bytes[at] = byte;
      const path = saved(bytes);
      await loadSafetensors(path).then(
        (loaded) => Object.values(loaded).forEach((value) => value.dataSync()),
        (error: Error) => assert.ok(error.message.startsWith(`${path}: `), error),
      );
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });

  it('loads exactly the bytes of any header that it accepts, and names the file for any other', async () => {
    const widths: Record<string, number> = { U8: 1, F16: 2, I32: 4, F64: 8 };
    const sound = fc.record({
      dtype: fc.constantFrom(...Object.keys(widths)),
      shape: fc.array(fc.nat(3), { maxLength: 3 }),
    });
    const number = fc.constantFrom(-1, -0, 0, 0.5, 1, 2, 8, 2 ** 31, 2 ** 32, 2 ** 53, 2 ** 64, 1e308);
    const value = fc.oneof(fc.array(number, { maxLength: 3 }), fc.constantFrom('I8', 'constructor'), fc.jsonValue());
    const change = fc.tuple(fc.nat(), fc.constantFrom('dtype', 'shape', 'data_offsets', '__proto__'), value);
    const outcomes = { loaded: 0, refused: 0 };
    const property = fc.asyncProperty(
      fc.array(sound, { minLength: 1, maxLength: 4 }),
      fc.array(change, { maxLength: 2 }),
      async (tensors, changes) => {
        let end = 0;
        const entries: object[] = tensors.map(({ dtype, shape }) => ({
          dtype,
          shape,
          data_offsets: [end, (end += shape.reduce((bytes, size) => bytes * size, widths[dtype]))],
        }));
        for (const [at, field, to] of changes)
          entries[at % entries.length] = { ...entries[at % entries.length], [field]: to };
        const data = Buffer.from(Array.from({ length: end }, (_, at) => at));
        const path = saved(withHeader(Object.fromEntries(entries.map((fields, at) => [`t${at}`, fields])), data));
        const loaded = await loadSafetensors(path).catch((error: Error) => {
          assert.ok(changes.length > 0 && error.message.startsWith(`${path}: `), error);
        });
        outcomes[loaded ? 'loaded' : 'refused']++;
        const parts = await Promise.all(Object.values(loaded ?? {}).map((each) => bytesReader(each)()));
        if (loaded) assert.deepEqual(Buffer.concat(parts), data);
      },
    );
    await fc.assert(property, { seed: Number(process.env.FUZZ_SEED ?? 1), numRuns: 500 });
    assert.ok(outcomes.loaded > 50 && outcomes.refused > 50, JSON.stringify(outcomes));
  });

  describe('with an index of shards', () => {
    const index = (weightMap: unknown): string => saved(JSON.stringify({ weight_map: weightMap }), 'index.json');
    before(() => {
      saved(safetensorsBytes(Object.entries({ a: f32(1), c: f32(3) })), 'one.safetensors');
      saved(safetensorsBytes(Object.entries({ b: f32(2) })), 'two.safetensors');
    });

    it('joins them', async () => {
      const { a, b, c } = await loadSafetensors(
        index({ a: 'one.safetensors', b: 'two.safetensors', c: 'one.safetensors' }),
      );
      assert.deepEqual([a.item(), b.item(), c.item()], [1, 2, 3]);
    });

    it('names a missing shard, a missing tensor and a path that leaves the folder', async () => {
      await assert.rejects(loadSafetensors(index({ a: 'three.safetensors' })), /three.safetensors: no such file/);
      await assert.rejects(loadSafetensors(index({ a: 'two.safetensors' })), /two.safetensors: has no tensor "a"/);
      await assert.rejects(loadSafetensors(index({ a: '../one.safetensors' })), /not a file in the index's folder/);
      await assert.rejects(loadSafetensors(index(undefined)), /no weight_map/);
    });
  });
});
