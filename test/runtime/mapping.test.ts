import assert from 'node:assert/strict';
import { closeSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cpu } from '../../lib/backend/cpu.js';
import { ones, saveSafetensors, Tensor, tensor } from '../../lib/index.js';
import { mapFile } from '../../lib/runtime/mapping.js';
import { resultOfChild, scratchFolder } from '../support/child.js';
import { assertClose, random } from '../support/compare.js';

describe('mapped files', () => {
  const type = { shape: [256, 128], dtype: 'float32' } as const;
  const values = Float32Array.from({ length: 256 * 128 }, (_, at) => at % 7);
  const position = 5000;
  const contents = Buffer.concat([Buffer.alloc(position), Buffer.from(values.buffer)]);
  let path: string;
  before(() => writeFileSync((path = join(scratchFolder(), 'weights')), contents));

  function map(from = position, byteLength = values.byteLength, flags = 'r') {
    const descriptor = openSync(path, flags);
    try {
      return mapFile(descriptor, from, byteLength);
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

  it('refuse what cannot be mapped', () => {
    assert.equal(map(0, 0).length, 0);
    assert.throws(() => map(position + 1), /past the end of the file/);
    assert.throws(() => map(0, 8, 'a'), /cannot map the file: Permission denied/);
    assert.throws(() => mapFile(1 << 30, 0, 8), /cannot map the file: Bad file descriptor/);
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
