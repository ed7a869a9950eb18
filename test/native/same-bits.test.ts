import assert from 'node:assert/strict';
import { arange, cat, compile, embedding, nn } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { random } from '../support/compare.js';

describe("a row's product", () => {
  const assertSameBits = (input: Tensor, multiply: (rows: Tensor) => Tensor, what: string) => {
    const all = multiply(input).dataSync('float32');
    for (const rows of [2, 1, 3, 4, 6, 7, 8, 9]) {
      const some = multiply(input.slice(0, 0, rows)).dataSync('float32');
      assert.deepEqual(some, all.subarray(0, some.length), `${what}, ${rows} rows`);
    }
  };

  it('has the same bits beside any number of others, with scaled int8 weights', () => {
    for (const [outputs, inputs] of [
      [1100, 96],
      [75, 1101],
    ]) {
      const [input, values] = [random(20, inputs), random(outputs, inputs)];
      const levels = values.mul(30).clamp({ min: -127, max: 127 }).to('int8');
      for (const groups of [1, 3]) {
        const scales = random(outputs, groups).abs();
        assertSameBits(input, (rows) => rows.quantizedLinear(levels, scales), `${groups} groups of ${inputs}`);
      }
    }
  });

  it('has them with a large table that is also looked up, compiled or not', () => {
    const ids = arange(40, { dtype: 'int64' });
    const tables = (['float32', 'bfloat16'] as const).map((dtype) => random(21_001, 100).to(dtype));
    const head = (rows: Tensor) =>
      cat(
        tables.map((table) => embedding(rows, table).float().linear(table)),
        1,
      );
    for (const backend of ['native', 'eager'] as const)
      assertSameBits(ids, compile(head, { backend, dynamic: true, background: false }), backend);
  });

  it('has them with weights in blocks', () => {
    for (const kind of ['w8a8', 'w4a8'] as const) {
      const layer = new nn.Linear(160, 70);
      nn.quantize(layer, kind);
      assertSameBits(random(40, 160), (rows) => layer.forward(rows), kind);
    }
  });
});
