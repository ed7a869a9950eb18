import assert from 'node:assert/strict';
import { join } from 'node:path';
import * as tf from '../../../lib/index.js';
import { arange, Generator, nn, ones, rand, tensor, zeros } from '../../../lib/index.js';
import { dtypes } from '../../../lib/support/dtype.js';
import { scratchFolder } from '../../support/child.js';
import { assertClose, random } from '../../support/compare.js';
import { describeOnStandIns } from '../support.js';

const device = 'cuda';

describe('tensors on a GPU', () => {
  it('takes an array by transfer, and reads by transfer or into an array', async () => {
    const array = Float32Array.of(1, 2, 3);
    const x = tensor(array, { device: 'cuda', transfer: true });
    const reads = [
      await x.data({ into: new Float32Array(3) }),
      x.dataSync({ into: new Float32Array(3) }),
      await x.data({ transfer: true }),
    ];
    assert.deepEqual([array.length, ...reads.map((read) => read.join())], [0, '1,2,3', '1,2,3', '1,2,3']);
  });

  it('go there and back in every dtype', () => {
    for (const dtype of dtypes) {
      const original = arange(6).reshape([2, 3]).to(dtype);
      for (const moved of [
        original.to(device),
        tensor(
          [
            [0, 1, 2],
            [3, 4, 5],
          ],
          { dtype, device },
        ),
      ]) {
        assert.deepEqual([moved.device, moved.dtype, moved.shape], [device, dtype, [2, 3]]);
        assert.deepEqual(moved.to('cpu').dataSync(), original.dataSync());
      }
    }
  });

  it('move views, empty tensors, and more than the pinned memory holds', async () => {
    const grid = arange(12).reshape([3, 4]);
    assert.deepEqual(grid.transpose(0, 1).to(device).toArray(), grid.transpose(0, 1).toArray());
    assert.deepEqual(grid.to(device).slice(0, 1, 2).toArray(), [[4, 5, 6, 7]]);
    assert.deepEqual(grid.to(device).slice(1, 3).to('cpu').toArray(), [[3], [7], [11]]);
    assert.deepEqual(await zeros([0, 3]).to(device).data(), new Float32Array());
    const large = Int32Array.from({ length: 2_500_001 }, (_, at) => at);
    const moved = tensor(large, { device });
    assert.deepEqual([await moved.data(), moved.dataSync()], [large, large]);
  });

  it('have the data as it was at the call', async () => {
    const data = new Float32Array(1 << 16).fill(1);
    const moved = tensor(data, { device });
    data.fill(2);
    (await moved.data('float32')).fill(3);
    assert.deepEqual(new Set(await moved.data('float32')), new Set([1]));
  });

  it('are made where they are asked for, with the values of the CPU', () => {
    const makers = [
      (on: tf.Device) => tf.full([2], 2n ** 60n + 1n, { device: on }),
      (on: tf.Device) => arange(1, 8, 2, { device: on }),
      (on: tf.Device) => tf.onesLike(zeros([3], { device: on })),
      (on: tf.Device) => rand([5], { device: on, generator: new Generator(3) }),
      (on: tf.Device) => arange(3, { device: on }).add(2n ** 60n),
      (on: tf.Device) => tf.where(tensor([true, false], { device: on }), 1.5, 2),
    ];
    for (const make of makers) {
      assert.equal(make('cuda:0').device, device);
      assertClose(make(device), make('cpu'), 0);
    }
  });

  it('print their device', () => {
    assert.equal(String(tensor([1, 2], { device })), "tensor([1., 2.], device='cuda')");
  });

  it('refuse to meet a tensor of another device, eager or compiled', () => {
    const [here, there] = [ones([2]), ones([2]).to(device)];
    const twice = tf.customOp<Float32Array[]>({ name: 'twice', meta: (first) => first, run: (first) => first });
    const calls = {
      add: () => there.add(here),
      cat: () => tf.cat([there, there, here]),
      mul: () => tf.compile(() => there.mul(here))(),
      embedding: () => tf.embedding(zeros([1], { dtype: 'int64' }), there.reshape([2, 1])),
      twice: () => twice(there, here),
    };
    for (const [op, call] of Object.entries(calls)) {
      const message = new RegExp(`^${op}: the tensors are on different devices, "c\\w+" and "c\\w+".* to\\(\\)`);
      assert.throws(call, { name: 'TypeError', message });
    }
  });

  it('carry a fault across devices, and leave the GPU usable', async () => {
    const [table, index] = [ones([3, 2]), tensor([1n, 2n ** 40n])];
    const bad = table.to(device).indexSelect(0, index.to(device));
    const message = /indexSelect: index 1099511627776 is out of range for a dimension of size 3/;
    assert.throws(() => bad.add(1).to('cpu').sum().item(), message);
    await assert.rejects(bad.data(), message);
    const onCpu = tf.compile(() => table.indexSelect(0, index.add(0)), { backend: 'eager' })();
    await assert.rejects(onCpu.to(device).data(), message);
    assert.deepEqual(table.to(device).add(1).toArray(), table.add(1).toArray());
  });

  it('can be disposed of while a run needs them', async () => {
    const input = tensor([1, 2], { device });
    const result = input.add(1);
    input.dispose();
    assert.deepEqual([...(await result.data())], [2, 3]);
    assert.throws(() => input.to('cpu'), /after dispose/);
  });

  it('are saved and loaded', async () => {
    const [path, weight] = [join(scratchFolder(), 'weights.safetensors'), random(200, 100)];
    await tf.saveSafetensors(path, { weight: weight.to(device) });
    for (const mmap of [false, true]) {
      const loaded = await tf.loadSafetensors(path, { device: 'cuda:0', mmap });
      assert.equal(loaded.weight.device, device);
      assertClose(loaded.weight, weight, 0);
    }
  });
});

describe('modules on a GPU', () => {
  class Tied extends nn.Module {
    table = new nn.Embedding(4, 3);
    head = new nn.Linear(3, 4);
    constructor() {
      super();
      this.head.weight = this.table.weight;
    }
  }
  const devicesOf = (module: nn.Module) => [...new Set(Object.values(module.stateDict()).map((value) => value.device))];

  it('move as a whole, and tied weights stay tied', () => {
    const [module, ids] = [new Tied(), tensor([2n, 0n])];
    const expected = module.head.forward(module.table.forward(ids));
    assert.equal(module.to(device), module);
    assert.deepEqual(devicesOf(module), [device]);
    assert.equal(module.head.weight, module.table.weight);
    assertClose(module.head.forward(module.table.forward(ids.to(device))), expected);
    assert.deepEqual(devicesOf(module.to('cpu')), ['cpu']);
  });

  it('stay there when they load weights from the CPU', () => {
    const [module, other] = [new Tied().to(device), new Tied()];
    module.loadStateDict(other.stateDict());
    assert.deepEqual(devicesOf(module), [device]);
    assert.equal(module.head.weight, module.table.weight);
    assertClose(module.head.weight, other.head.weight, 0);
  });
});

describeOnStandIns('two GPUs', () => {
  it('each run their own ops, and exchange tensors', () => {
    const [first, second] = [tensor([1, 2], { device }), tensor([10, 20], { device: 'cuda:1' })];
    assert.throws(() => first.add(second), /different devices, "cuda" and "cuda:1"/);
    const sum = first.add(1).to('cuda:1').add(second);
    assert.deepEqual([sum.device, sum.toArray()], ['cuda:1', [12, 23]]);
  });

  it('are all that there are', () => {
    assert.throws(() => ones([1], { device: 'cuda:2' }), /device "cuda:2" is not available: .* "cuda:0" to "cuda:1"/);
  });
});
