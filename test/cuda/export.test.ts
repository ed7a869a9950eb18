import assert from 'node:assert/strict';
import * as tf from '../../lib/index.js';
import type { Device, Tensor } from '../../lib/index.js';
import { exported } from '../export/support.js';
import { assertClose, random } from '../support/compare.js';

const weight = random(8, 6);
const on = (device: Device) => {
  const moved = weight.to(device);
  return (x: Tensor) =>
    x
      .linear(moved)
      .add(tf.arange(x.size(0), { device }).unsqueeze(1))
      .slice(1, -5)
      .softmax(-1);
};
const examplesOn = (device: Device) => [2, 5].map((rows): [Tensor] => [random(rows, 6).to(device)]);

describe('an export on CUDA', () => {
  for (const [from, to] of [
    ['cpu', 'cuda'],
    ['cuda', 'cuda'],
    ['cuda', 'cpu'],
  ] as const) {
    it(`is made on "${from}", and runs compiled on "${to}"`, async () => {
      const f = await tf.loadCompiled(await exported(on(from), examplesOn(from), {}), {
        device: to,
        trustKernels: true,
      });
      await f.ready();
      for (const x of [random(1, 6), random(11, 6)]) {
        const result = f(x.to(to));
        assert.equal(result.device, to);
        assertClose(result, on('cpu')(x));
      }
      assert.deepEqual([f.stats().compiledRuns, f.stats().eagerRuns], [2, 0]);
      assert.throws(
        () => f(random(2, 6).to(to === 'cpu' ? 'cuda' : 'cpu')),
        /arguments\[0\] is on ".*", and the function on/,
      );
    });
  }
});
