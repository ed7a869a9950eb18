import assert from 'node:assert/strict';
import { tensor } from '../../lib/index.js';
import { loadOnnx } from '../../lib/onnx/index.js';
import { declared, modelOf, node, raw, tensorOf } from './write.js';

describe('ONNX arithmetic on 8 bits', () => {
  it('keeps the dtype and wraps, beside a constant of one element', async () => {
    const model = await loadOnnx(
      modelOf({
        nodes: [node('sum = Add(x, c)'), node('rest = Sub(c, x)'), node('product = Mul(x, c)')],
        constants: [tensorOf('c', 'uint8', [], raw(Uint8Array.of(100)))],
        inputs: [declared('x', 'uint8')],
        outputs: ['sum', 'rest', 'product'].map((name) => declared(name, 'uint8')),
      }),
    );
    const results = await model.run({ x: tensor(Uint8Array.of(2, 200)) });
    assert.deepEqual(
      Object.values(results).map((result) => result.dataSync()),
      [Uint8Array.of(102, 44), Uint8Array.of(98, 156), Uint8Array.of(200, 32)],
    );
  });
});
