import assert from 'node:assert/strict';
import { tensor, zeros } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { loadOnnx } from '../../lib/onnx/index.js';
import { assertAllClose, compileNow } from '../support/compare.js';
import { declared, floats, modelOf, node, raw, repeated, tensorOf } from './write.js';

type Nested = Parameters<typeof tensor>[0];

const [u8, i8, i32] = (['uint8', 'int8', 'int32'] as const).map(
  (dtype) => (values: Nested) => tensor(values, { dtype }),
);

/** Eagerly and compiled. */
async function check(op: string, attributes: Record<string, number | number[]>, inputs: Tensor[], expected: Tensor[]) {
  const [names, outputs] = [inputs.map((_, at) => `x${at}`), expected.map((_, at) => `y${at}`)];
  const model = await loadOnnx(
    modelOf({
      nodes: [node(`${outputs.join()} = ${op}(${names.join()})`, attributes)],
      inputs: names.map((name, at) => declared(name, inputs[at].dtype)),
      outputs: outputs.map((name, at) => declared(name, expected[at].dtype)),
    }),
  );
  const feeds = Object.fromEntries(names.map((name, at) => [name, inputs[at]]));
  for (const forward of [model.forward.bind(model), compileNow(model.forward.bind(model), { fullgraph: true })])
    assertAllClose(Object.values(forward(feeds)), expected);
}

describe('quantised ONNX operators', () => {
  it('QuantizeLinear rounds halves to even, and saturates', async () => {
    const x = tensor([1, 3, 5, -1000, Infinity]);
    await check('QuantizeLinear', {}, [x, tensor(2)], [u8([0, 2, 2, 0, 255])]);
    await check('QuantizeLinear', {}, [x, tensor([2]), i8([1])], [i8([1, 3, 3, -128, 127])]);
    await check('QuantizeLinear', { output_dtype: 3 }, [x, tensor(2)], [i8([0, 2, 2, -128, 127])]);
  });

  it('takes a scale for each position, or each block, along an axis', async () => {
    const x = tensor([
      [2, 4, 6],
      [10, 20, 30],
    ]);
    const cases = [
      [
        { axis: -2 },
        tensor([2, 10]),
        u8([0, 5]),
        u8([
          [1, 2, 3],
          [6, 7, 8],
        ]),
      ],
      [
        { block_size: 2 },
        tensor([
          [1, 3],
          [10, 5],
        ]),
        u8([
          [0, 1],
          [2, 3],
        ]),
        u8([
          [2, 4, 3],
          [3, 4, 9],
        ]),
      ],
    ] as const;
    for (const [attributes, scale, zeroPoint, bytes] of cases) {
      await check('QuantizeLinear', attributes, [x, scale, zeroPoint], [bytes]);
      await check('DequantizeLinear', attributes, [bytes, scale, zeroPoint], [x]);
    }
  });

  it('DequantizeLinear does not wrap below the zero point, and takes int32', async () => {
    await check('DequantizeLinear', {}, [u8([0, 255]), tensor(0.5), u8(200)], [tensor([-100, 27.5])]);
    await check('DequantizeLinear', {}, [i32([-70_000]), tensor(2)], [tensor([-140_000])]);
  });

  it('DynamicQuantizeLinear covers a range that includes 0', async () => {
    await check('DynamicQuantizeLinear', {}, [tensor([-110, 3, 400])], [u8([0, 57, 255]), tensor(2), u8(55)]);
    await check('DynamicQuantizeLinear', {}, [tensor([-510, -4])], [u8([0, 253]), tensor(2), u8(255)]);
    await check('DynamicQuantizeLinear', {}, [zeros([2])], [u8([0, 0]), tensor(1), u8(0)]);
    await check('DynamicQuantizeLinear', {}, [zeros([0])], [u8([]), tensor(1), u8(0)]);
  });

  it("MatMulInteger takes off a weight's constant zero points, unless all are 0", async () => {
    for (const [zeroPoints, sums, sumsRows] of [
      [[0, 0], [7, 10], false],
      [[0, 1], [7, 7], true],
    ] as const) {
      const model = await loadOnnx(
        modelOf({
          nodes: [node('y = MatMulInteger(a, b, x, z)')],
          constants: [
            tensorOf('b', 'int8', [2, 2], raw(Int8Array.of(1, 2, 3, 4))),
            tensorOf('z', 'int8', [2], raw(Int8Array.from(zeroPoints))),
          ],
          inputs: [declared('a', 'uint8'), declared('x', 'uint8')],
          outputs: [declared('y', 'int32')],
        }),
      );
      const forward = compileNow(model.forward.bind(model));
      assert.deepEqual(
        forward({
          a: u8([
            [11, 12],
            [10, 10],
          ]),
          x: u8(10),
        }).y.toArray(),
        [sums, [0, 0]],
      );
      assert.equal(forward.stats().kernelLaunches > 1, sumsRows);
    }
  });

  it('ConvInteger pads with the zero point, and is exact past 2^24', async () => {
    const inputs = [u8([[[[2, 3, 4]]]]), i8([[[[1, 2]]], [[[5, 7]]]]), u8(1), i8([0, 6])];
    await check('ConvInteger', { pads: [0, 1, 0, 0] }, inputs, [i32([[[[2, 5, 8]], [[1, 1, 1]]]])]);
    const full = u8(255).expand([1, 301, 1, 1]);
    await check('ConvInteger', {}, [full, full], [i32([[[[301 * 255 * 255]]]])]);
  });

  it('reads 4-bit constants, and saturates to their range', async () => {
    const nodes = [
      'table = DequantizeLinear(levels, two)',
      'alias = Identity(zero)',
      'q = QuantizeLinear(x, two, alias)',
      'y = DequantizeLinear(q, two, zero)',
    ].map((text) => node(text));
    nodes.push(node('u = QuantizeLinear(x, two)', { output_dtype: 21 }), node('z = DequantizeLinear(u, two)'));
    const constants = [
      floats('two', [], [2]),
      tensorOf('levels', 'int4', [3], ...repeated(5, [0x87n, 0x0fn])),
      tensorOf('zero', 'int4', [], raw(Uint8Array.of(0x01))),
    ];
    const model = await loadOnnx(modelOf({ nodes, constants, inputs: ['x'], outputs: ['table', 'y', 'z'] }));
    assertAllClose(Object.values(model.forward({ x: tensor([-100, 3, 100]) })), [
      tensor([14, -16, -2]),
      tensor([-18, 4, 12]),
      tensor([0, 4, 30]),
    ]);
  });

  it('gives a product of dequantised values its meaning, whichever way the scales run', async () => {
    const levels = Int8Array.from({ length: 12 }, (_, at) => 19 * at - 100);
    const x = tensor([[1, -2, 3.5]]);
    for (const [attributes, shape] of [
      [{ axis: 0 }, [3]],
      [{ axis: -1 }, [4]],
      [{ axis: 0, block_size: 2 }, [2, 4]],
      [{ axis: 1, block_size: 2 }, [3, 2]],
    ] as const) {
      const counting = Array.from({ length: shape[0] * (shape.at(1) ?? 1) }, (_, at) => at + 1);
      const constants = [
        tensorOf('levels', 'int8', [3, 4], raw(levels)),
        floats('scales', shape, counting),
        tensorOf('zeros', 'int8', shape, raw(Int8Array.from(counting))),
        floats('half', [], [0.5]),
        tensorOf('nine', 'uint8', [], raw(Uint8Array.of(9))),
      ];
      const nodes = [
        node('w = DequantizeLinear(levels, scales, zeros)', attributes),
        node('q = QuantizeLinear(x, half, nine)'),
        node('rounded = DequantizeLinear(q, half, nine)'),
        node('y = MatMul(x, w)'),
        node('z = Gemm(rounded, w)'),
        node('rows = Gather(w, at)'),
      ];
      const inputs = ['x', declared('at', 'int64')];
      const model = await loadOnnx(modelOf({ nodes, constants, inputs, outputs: ['w', 'y', 'z', 'rows'] }));
      const { w, y, z, rows } = model.forward({ x, at: tensor([-1n, 0n]) });
      assertAllClose([y, z, rows], [x.matmul(w), x.matmul(w), w.indexSelect(0, tensor([2n, 0n]))]);
    }
  });

  it('names a scale or a dtype that does not fit', async () => {
    const [x, unused] = [zeros([2, 3]), [u8(0)]];
    await assert.rejects(check('QuantizeLinear', {}, [x, tensor([1, 2])], unused), /has shape \[2\], not \[3\]/);
    await assert.rejects(check('QuantizeLinear', {}, [x, tensor(1), i32(0)], unused), /uint8 or int8, not int32/);
  });
});
