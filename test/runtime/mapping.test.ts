import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { closeSync, openSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cpu } from '../../lib/backend/cpu.js';
import { releaseIfMapped } from '../../lib/execute/release.js';
import { ones, saveSafetensors, Tensor, tensor } from '../../lib/index.js';
import { readSafetensors } from '../../lib/io/safetensors/load.js';
import { isMapped, mapFile } from '../../lib/runtime/mapping.js';
import { packageUrl, resultOfChild, scratchFolder } from '../support/child.js';
import { assertClose, random } from '../support/compare.js';

describe('mapped files', () => {
  const type = { shape: [256, 128], dtype: 'float32' } as const;
  const values = Float32Array.from({ length: 256 * 128 }, (_, at) => at % 7);
  const position = 5000;
  const contents = Buffer.concat([Buffer.alloc(position), Buffer.from(values.buffer)]);
  let path: string;
  beforeEach(() => writeFileSync((path = join(scratchFolder(), 'weights')), contents));

  function map(from = position, byteLength = values.byteLength, flags = 'r') {
    const descriptor = openSync(path, flags);
    try {
      return mapFile(descriptor, from, byteLength, false);
    } finally {
      closeSync(descriptor);
    }
  }

  const mapped = () => new Tensor(type, 'cpu', cpu.adopt(map(), type));

  it('are copied by an update, never written', () => {
    const weight = mapped();
    const updated = weight.sliceScatter(ones([1, 128]), { end: 1 });
    assert.deepEqual(updated.dataSync(), values.slice().fill(1, 0, 128));
    assert.deepEqual([weight.view?.storage.isEvicted, weight.dataSync()], [false, values]);
    assert.deepEqual(readFileSync(path), contents);
  });

  it('can be packed, and read afterwards', async () => {
    const [weight, x] = [mapped(), random(3, 128)];
    for (let round = 0; round < 3; round++) assertClose(x.linear(weight), x.linear(tensor(values, type)));
    assert.deepEqual(await weight.data(), values);
  });

  for (const [how, change] of Object.entries({
    'cut short': () => truncateSync(path, 0),
    overwritten: () => writeFileSync(path, Buffer.alloc(contents.length, 1), { flag: 'r+' }),
    'overwritten by another process': () => execFileSync('cp', ['/dev/null', path]),
  })) {
    it(`keep their values when the file is ${how} under a kernel`, async function () {
      if (process.platform !== 'linux') this.skip();
      const [first, second] = [mapped(), mapped()];
      const running = first.expand([64, 256, 128]).amax(0).data();
      change();
      assert.notDeepEqual(readFileSync(path), contents);
      releaseIfMapped(second.materialise('hostRead').storage);
      assert.deepEqual([await running, second.add(0).dataSync()], [values, values]);
    });
  }

  it('are read by default where no lease can guard them, and mapped on request', async () => {
    await saveSafetensors(path, { weight: ones([25_000]) });
    const isMappedBy = async (mmap: Parameters<typeof readSafetensors>[3]) => {
      const { weight } = await readSafetensors(path, 'cpu', undefined, mmap);
      return isMapped(weight.materialise('hostRead').storage.acquire() as Uint8Array);
    };
    const writer = openSync(path, 'r+');
    assert.deepEqual([await isMappedBy(() => true), await isMappedBy(true)], [false, true]);
    closeSync(writer);
    assert.equal(await isMappedBy(() => true), process.platform === 'linux');
  });

  it('outlast the kernels of a thread that ends, however it ends', async () => {
    await saveSafetensors(path, { w: ones([1024, 1024]) });
    const start = `
      await tf.randn([256, 256]).tanh().data();
      const { w } = await tf.loadSafetensors(${JSON.stringify(path)}, { mmap: true });
      for (let i = 0; i < 8; i++) w.sin();`;
    const file = join(scratchFolder(), 'worker.mjs');
    writeFileSync(
      file,
      `import * as tf from ${JSON.stringify(packageUrl)}; import { parentPort, workerData } from 'node:worker_threads'; ${start}
      if (workerData === 'exit') process.exit(0);
      if (workerData === 'throw') throw new Error('planted');
      if (workerData === 'terminate') for (parentPort.postMessage(0); ; w.sin());`,
    );
    const { mapped: left } = await resultOfChild<{ mapped: number }>(`
      const { Worker } = await import('node:worker_threads');
      for (const workerData of ['exit', 'throw', 'terminate', 'return']) {
        const worker = new Worker(${JSON.stringify(file)}, { execArgv: [], workerData });
        await new Promise((done) => worker.on('message', () => worker.terminate()).on('error', () => {}).on('exit', done));
      }
      console.log(JSON.stringify(tf.metrics().bytes)); ${start}`);
    assert.equal(left, 0);
  });

  it('refuse what cannot be mapped', () => {
    assert.equal(map(0, 0).length, 0);
    assert.throws(() => map(position + 1), /past the end of the file/);
    assert.throws(() => map(0, 8, 'a'), /cannot map the file: Permission denied/);
    assert.throws(() => mapFile(1 << 30, 0, 8, false), /cannot map the file: Bad file descriptor/);
    for (const wrong of [-1, 0.5, NaN]) assert.throws(() => map(wrong), TypeError);
    assert.throws(() => map(0, 2 ** 32), TypeError);
  });

  it('are unmapped when they are collected', async () => {
    const file = join(scratchFolder(), 'weights.safetensors');
    await saveSafetensors(file, { weight: ones([25_000]) });
    const { held, left } = await resultOfChild<{ held: number; left: number }>(`
      globalThis.weights = await tf.loadSafetensors(${JSON.stringify(file)}, { mmap: true });
      const afterCollecting = async () => {
        for (let i = 0; i < 3; i++) gc(), await new Promise((done) => setTimeout(done, 10));
        return tf.metrics().bytes.mapped;
      };
      const held = await afterCollecting();
      delete globalThis.weights;
      console.log(JSON.stringify({ held, left: await afterCollecting() }));`);
    assert.deepEqual([held, left], [100_000, 0]);
  });
});
