import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import {
  chmodSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { arange, compile, loadSafetensors, ones, saveSafetensors, tensor, zeros } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { dtypes } from '../../lib/support/dtype.js';
import { safetensorsBytes } from './safetensors-bytes.js';
import { scratchFolder } from './scratch.js';

const newPath = () => join(scratchFolder(), 'weights.safetensors');

const samples = () => {
  const grid = (dtype: (typeof dtypes)[number]) => arange(15).reshape([3, 5]).to(dtype);
  return Object.fromEntries(
    dtypes.flatMap((dtype) => [
      [dtype, grid(dtype)],
      [`${dtype}.strided`, grid(dtype).transpose(0, 1).slice(0, 1, 5, 2)],
      [`${dtype}.broadcast`, grid(dtype).slice(0, 2).expand([2, 5])],
      [`${dtype}.scalar`, ones([], { dtype })],
      [`${dtype}.empty é`, zeros([2, 0], { dtype })],
    ]),
  );
};

describe('saveSafetensors', () => {
  it('writes every dtype and layout so that it loads again', async () => {
    const [path, tensors] = [newPath(), samples()];
    await saveSafetensors(path, tensors);
    const loaded = await loadSafetensors(path);
    assert.deepEqual(Object.keys(loaded).sort(), Object.keys(tensors).sort());
    for (const [key, { dtype, shape }] of Object.entries(tensors)) {
      assert.deepEqual(
        [loaded[key].dtype, loaded[key].shape, loaded[key].toArray()],
        [dtype, shape, tensors[key].toArray()],
      );
    }
  });

  it("writes what Python's safetensors reads", async function () {
    const python = process.env.PYTHON ?? 'python3';
    if (spawnSync(python, ['-c', 'import safetensors']).status !== 0) this.skip();
    const script = `
import json, sys, safetensors
tensors = safetensors.deserialize(open(sys.argv[1], "rb").read())
print(json.dumps({key: [fields["dtype"], fields["shape"], bytes(fields["data"]).hex()] for key, fields in tensors}))`;
    const path = newPath();
    await saveSafetensors(path, samples(), { metadata: { format: 'pt' } });
    const { stdout, stderr } = spawnSync(python, ['-c', script, path], { encoding: 'utf8' });
    assert.equal(stderr, '');
    const read = JSON.parse(stdout);
    assert.equal(Object.keys(read).length, 5 * dtypes.length);
    assert.deepEqual(read['int8.strided'], ['I8', [2, 3], '01060b03080d']);
    assert.deepEqual(read['bfloat16.scalar'], ['BF16', [], '803f']);
  });

  it('keeps any key, metadata and bits, those of NaNs too', async () => {
    const keys = fc.oneof(fc.string({ unit: 'binary' }), fc.constantFrom('__proto__', '0', '"\\'));
    const dtype = fc.constantFrom(['F16', 2], ['BF16', 2], ['F32', 4], ['F64', 8], ['I64', 8]);
    const bytes = fc.array(fc.constantFrom(0, 1, 0x7c, 0x7f, 0x80, 0xf0, 0xff), { minLength: 64, maxLength: 64 });
    const path = newPath();
    const property = fc.asyncProperty(keys, keys, dtype, bytes, async (key, note, [name, width], elements) => {
      const data = Buffer.from(elements);
      writeFileSync(path, safetensorsBytes([[key, { dtype: name, shape: [64 / width], data }]]));
      await saveSafetensors(path, await loadSafetensors(path), { metadata: { [key]: note } });
      const saved = readFileSync(path);
      assert.deepEqual([saved.length % 8, saved.subarray(-64)], [0, data]);
      assert.deepEqual(JSON.parse(saved.subarray(8, -64).toString()), {
        __metadata__: { [key]: note },
        [key]: { dtype: name, shape: [64 / width], data_offsets: [0, 64] },
      });
    });
    await fc.assert(property, { seed: 1, numRuns: 60 });
  });

  it('saves the values that it was called with', async () => {
    const path = newPath();
    const tensors = { pending: ones([1 << 20]).add(1), other: tensor([7]) };
    const saving = saveSafetensors(path, tensors);
    tensors.pending.sliceScatter(zeros([1024]), { end: 1024 });
    tensors.pending.dispose();
    tensors.other = tensor([8]);
    await saving;
    const { pending, other } = await loadSafetensors(path);
    assert.deepEqual([pending.mean().item(), other.item()], [2, 7]);
  });

  it('replaces a file whole and keeps its permissions, however many save at once', async () => {
    const path = newPath();
    writeFileSync(path, 'old');
    chmodSync(path, 0o600);
    await Promise.all([1, 2, 3].map((value) => saveSafetensors(path, { a: ones([1 << 19]).mul(value) })));
    assert.equal(new Set((await loadSafetensors(path)).a.dataSync('float32')).size, 1);
    assert.deepEqual([statSync(path).mode & 0o777, readdirSync(join(path, '..')).length], [0o600, 1]);
  });

  it('keeps the old file, and leaves no other, when a tensor turns out to be faulty', async () => {
    const path = newPath();
    writeFileSync(path, 'old');
    const index = ones([1 << 20], { dtype: 'int64' }).mul(9);
    const faulty = compile((x: Tensor, at: Tensor) => x.indexSelect(0, at.add(1)))(ones([2]), index);
    await assert.rejects(saveSafetensors(path, { fine: ones([3]), faulty }), RangeError);
    assert.deepEqual([readFileSync(path, 'utf8'), readdirSync(join(path, '..')).length], ['old', 1]);
  });

  it('names what is wrong with its arguments, and writes nothing', async () => {
    const [folder, a] = [scratchFolder(), ones([1])];
    const path = join(folder, 'a.safetensors');
    const wrong: [unknown[], RegExp][] = [
      [[join(folder, 'absent', 'a'), { a }], /absent\/a: its folder does not exist/],
      [[folder, { a }], /is not a regular file/],
      [[join(folder, 'index.json'), { a }], /does not end in .json/],
      [[{ a }, path], /expected a path/],
      [[path, new Map([['a', a]])], /tensors must be a plain object, not an instance of a class/],
      [[path, [a]], /tensors must be a plain object, not an array/],
      [[path, { a: [1] }], /tensors\["a"\] must be a tensor, not an array/],
      [[path, { __metadata__: a }], /cannot be named "__metadata__"/],
      [[path, { '\ud800': a }], /half of a surrogate pair/],
      [[path, { a }, { metadata: { step: 3 } }], /metadata\["step"\] must be a string, not 3/],
      [[path, { a }, { format: 'pt' }], /no option "format"/],
    ];
    for (const [args, message] of wrong) await assert.rejects(Reflect.apply(saveSafetensors, undefined, args), message);
    assert.deepEqual(readdirSync(folder), []);
  });
});

describe('saveSafetensors through a link', () => {
  const save = (path: string, value: number) => saveSafetensors(path, { a: tensor([value]) });
  const valueIn = async (path: string) => (await loadSafetensors(path)).a.item();

  it('writes the file at the end of a chain, whether or not it exists, and keeps its mode', async () => {
    const [near, far] = [scratchFolder(), scratchFolder()];
    mkdirSync(join(far, 'inner'));
    symlinkSync(join(far, 'inner'), join(near, 'folder'));
    symlinkSync('folder/../second', join(near, 'first'));
    symlinkSync('real', join(far, 'second'));
    const [link, real] = [join(near, 'first'), join(far, 'real')];
    await save(link, 1);
    assert.equal(await valueIn(real), 1);
    chmodSync(real, 0o640);
    await save(link, 2);
    assert.deepEqual([await valueIn(real), statSync(real).mode & 0o777], [2, 0o640]);
    assert.deepEqual([readlinkSync(link), readlinkSync(join(far, 'second'))], ['folder/../second', 'real']);
  });

  it("refuses a circle, a missing folder and a file of the hub's cache, and changes nothing", async () => {
    const folder = scratchFolder();
    const blob = join(folder, 'models--a--b/blobs/1');
    mkdirSync(join(blob, '..'), { recursive: true });
    writeFileSync(blob, 'shared');
    for (const [name, target, cause] of [
      ['circle', 'circle', /too many symbolic links/],
      ['lost', 'absent/weights', /its folder does not exist/],
      ['cached', blob, /belongs to the hub's cache/],
    ] as const) {
      symlinkSync(target, join(folder, name));
      await assert.rejects(save(join(folder, name), 1), cause);
      assert.equal(readlinkSync(join(folder, name)), target);
    }
    assert.equal(readFileSync(blob, 'utf8'), 'shared');
  });
});
