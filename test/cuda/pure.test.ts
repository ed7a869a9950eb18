import assert from 'node:assert/strict';
import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { assertClose, compileNow, random } from '../support/compare.js';

describe('a pure call on a GPU', () => {
  it('is replayed with new draws, and follows its module there and back', () => {
    const layer = new tf.nn.Linear(3, 2);
    const body = (x: Tensor) => {
      const { device } = x;
      return layer
        .forward(x)
        .add(tf.rand([2], { device }))
        .mul(tf.tensor([1, 2], { device }));
    };
    let runs = 0;
    const f = compileNow((x: Tensor) => (runs++, body(x)), { pure: true });
    for (const device of ['cpu', 'cuda', 'cpu'] as const) {
      layer.to(device);
      runs = 0;
      for (let seed = 0; seed < 4; seed++) {
        const x = random(4, 3).to(device);
        const [actual, expected] = [f, body].map((call) => (tf.manualSeed(seed), call(x).to('cpu')));
        assertClose(actual, expected);
      }
      assert.equal(runs, 2);
    }
  });
});
