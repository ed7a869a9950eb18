// Products with up to 8 rows stream their weights, and a plain matrix of 65,536 elements or more goes by dot products.
import assert from 'node:assert/strict';
import { hasPackedForm } from '../../../lib/execute/packed.js';
import { embedding, linear, matmul, quantizedLinear, tensor, zeros } from '../../../lib/index.js';
import type { DType, Tensor } from '../../../lib/index.js';
import { range } from '../../../lib/support/collections.js';
import { agreesWithEager, assertAllClose, compileNow } from '../../support/compare.js';
import { assertClose, columnMajor, noise, spacedOut } from '../numbers.js';

function weights(outputs: number, inputs: number, dtype: DType, seed = 2): Tensor {
  if (dtype !== 'int8') return noise([outputs, inputs], seed, dtype);
  const values = Int8Array.from(noise([outputs, inputs], seed).dataSync('float32'), (value) => Math.floor(value * 128));
  return tensor(values, { shape: [outputs, inputs] });
}

const scalesOf = (...shape: number[]): Tensor => noise(shape, 3).div(128);

function reference(input: Tensor, weight: Tensor, scales?: Tensor, bias?: Tensor): Float64Array {
  const [x, w] = [input.dataSync('float64'), weight.dataSync('float64')];
  const [s, b] = [scales, bias].map((operand) => operand?.dataSync('float64'));
  const [outputs, inputs] = weight.shape;
  const groups = scales?.shape[1] ?? 1;
  return Float64Array.from(range(input.size(0) * outputs), (at) => {
    const [row, output] = [Math.floor(at / outputs), at % outputs];
    let sum = b?.[output] ?? 0;
    for (let level = 0; level < inputs; level++) {
      const scale = s?.[output * groups + Math.floor((level * groups) / inputs)] ?? 1;
      sum += x[row * inputs + level] * w[output * inputs + level] * scale;
    }
    return sum;
  });
}

/** The first use reads the weight in place, and the second packs it. */
function check(input: Tensor, weight: Tensor, scales?: Tensor, bias?: Tensor): void {
  const expected = reference(input, weight, scales, bias);
  for (const use of [1, 2]) {
    const result = scales ? quantizedLinear(input, weight, scales, bias) : linear(input, weight, bias);
    const what = `use ${use} of [${input.shape.join()}] by [${weight.shape.join()}]`;
    assertClose(result, expected, (input.size(1) + 4) * 2 ** -23, what);
  }
}

describe('a product with few rows', () => {
  for (const dtype of ['float32', 'float16', 'bfloat16', 'int8'] as const) {
    const checkSizes = (rows: number, depth: number, columns: number, arrange = (matrix: Tensor) => matrix): void => {
      const scales = dtype === 'int8' ? scalesOf(columns) : undefined;
      check(noise([rows, depth], 1), arrange(weights(columns, depth, dtype)), scales, noise([columns], 4));
    };

    it(`takes each number of rows and of streams, with ${dtype} weights`, () => {
      for (const rows of range(9, 1)) {
        for (const columns of [1, 17, 48, 101, 150, 211]) checkSizes(rows, 19, columns);
        checkSizes(rows, 19, 211, columnMajor);
      }
      for (const depth of [0, 1, 1027]) checkSizes(2, depth, 53);
    });

    it(`reads a large plain ${dtype} weight by dot products`, () => {
      for (const rows of [1, 2, 3, 7]) checkSizes(rows, 259, 255);
      checkSizes(1, 3, 22_001);
      checkSizes(2, 33_000, 2);
      checkSizes(1, 271, 262, (matrix) =>
        tensor(matrix.pad([1, 2]).dataSync(), { shape: [262, 274], dtype }).slice(1, 1, 272),
      );
    });
  }

  it('widens every 16-bit float exactly', () => {
    for (const [dtype, values] of [
      ['float16', [2 ** -24, -(2 ** -15), 65504, Infinity, -Infinity, NaN]],
      ['bfloat16', [2 ** -126, -1.5, 2 ** 127, Infinity, -Infinity, NaN]],
    ] as const) {
      const weight = tensor(
        values.map((value) => [value]),
        { dtype },
      );
      for (let use = 0; use < 2; use++) assert.deepEqual([...linear(tensor([[1]]), weight).dataSync()], values);
    }
  });

  it('gives a row of a packed product the bits that it has among many', () => {
    const [input, weight] = [noise([20, 1100], 1), noise([200, 1100], 2)];
    const all = linear(input, weight);
    for (const rows of [1, 3, 8])
      assert.deepEqual(linear(input.slice(0, 0, rows), weight).dataSync(), all.slice(0, 0, rows).dataSync());
  });

  it('reads strided inputs, and batches of plain matrices', () => {
    check(spacedOut(noise([2, 300], 1)), weights(250, 300, 'float32'));
    for (const [rows, depth, columns, arrange] of [
      [16, 32, 64, (matrix: Tensor) => matrix],
      [2, 20, 112, (matrix: Tensor) => matrix],
      [1, 256, 256, columnMajor],
    ] as const) {
      const [left, right] = [noise([3, rows, depth], 1), arrange(noise([3, depth, columns], 2))];
      const expected = range(3).flatMap((at) => [
        ...reference(left.select(0, at), right.select(0, at).transpose(0, 1)),
      ]);
      assertClose(matmul(left, right), expected, 1e-4);
    }
  });

  it('leaves a large table that is also looked up as it is', () => {
    const table = noise([4100, 256], 1);
    const input = embedding(tensor([4099], { dtype: 'int64' }), table);
    check(input, table);
    assert.equal(table.view && hasPackedForm(table.view.storage), false);
  });
});

describe('quantizedLinear', () => {
  it('takes many rows', () => {
    check(noise([197, 35], 1), weights(101, 35, 'int8'), scalesOf(101), noise([101], 4));
    check(noise([11, 1030], 1), weights(50, 1030, 'int8'), scalesOf(50, 1));
  });

  it('takes scales for groups of inputs', () => {
    for (const [rows, outputs, inputs, groups] of [
      [1, 701, 96, 3],
      [7, 301, 256, 4],
      [2, 301, 250, 50],
      [1, 5, 6, 6],
      [20, 53, 1120, 35],
    ]) {
      const [input, weight, scales] = [
        noise([rows, inputs], 1),
        weights(outputs, inputs, 'int8'),
        scalesOf(outputs, groups),
      ];
      check(input, weight, scales, noise([outputs], 4));
      check(input, weight, columnMajor(scales));
      check(input, columnMajor(weight), scales);
    }
  });

  it('keeps the leading dimensions and the dtype of its input', () => {
    for (const scales of [scalesOf(5), scalesOf(5, 2).to('float16')]) {
      const [input, weight] = [noise([2, 3, 8], 1, 'bfloat16'), weights(5, 8, 'int8')];
      const result = quantizedLinear(input, weight, scales);
      assert.deepEqual([result.shape, result.dtype], [[2, 3, 5], 'bfloat16']);
      assertClose(result, reference(input.reshape([6, 8]), weight, scales), 2 ** -6);
      assert.deepEqual(quantizedLinear(noise([8], 1), weight, scales).shape, [5]);
      assert.deepEqual(quantizedLinear(zeros([0, 8]), weight, scales).shape, [0, 5]);
    }
  });

  it('keeps a weight only in packed form, and reads it back the same', () => {
    const weight = weights(301, 259, 'int8');
    const values = weight.dataSync();
    check(noise([1, 259], 1), weight, scalesOf(301));
    assert.equal(weight.view?.storage.isEvicted, true);
    assert.deepEqual(weight.dataSync(), values);
  });

  it('names what does not fit', () => {
    const [input, weight, scales] = [zeros([2, 8]), weights(5, 8, 'int8'), scalesOf(5)];
    const refuses = (operands: Parameters<typeof quantizedLinear>, error: RegExp): void =>
      assert.throws(() => quantizedLinear(...operands), error);
    refuses([input, weight.float(), scales], /TypeError: quantizedLinear: the weight must be int8, not float32/);
    refuses([input.to('float64'), weight, scales], /TypeError: .* the input must be float32 .* not float64/);
    refuses([input, weight, scales.to('int32')], /TypeError: .* the scales must be float32/);
    refuses([input, weight.flatten(), scales], /RangeError: .* \[outputs, inputs\], not \[40\]/);
    refuses([zeros([2, 7]), weight, scales], /RangeError: quantizedLinear: an input of \[2, 7\]/);
    refuses([input, weight, scales, zeros([4])], /RangeError: quantizedLinear: a bias of \[4\]/);
    for (const shape of [[], [4], [5, 3], [5, 0], [5, 16], [5, 2, 2]])
      refuses([input, weight, zeros(shape)], /RangeError: quantizedLinear: scales of .* a weight of \[5, 8\]/);
    assert.throws(() => linear(input, weight), /TypeError: linear: cannot multiply/);
  });
});

describe('compiled tied embeddings', () => {
  it('are not packed', () => {
    const [table, ids] = [noise([4100, 256], 1), tensor([4099, 0], { dtype: 'int64' })];
    const logits = compileNow((tokens: Tensor) => linear(embedding(tokens, table), table), { fullgraph: true });
    assertClose(logits(ids), reference(embedding(ids, table), table), 1e-4);
    assert.equal(table.view && hasPackedForm(table.view.storage), false);
  });
});

describe('compiled quantizedLinear', () => {
  it('joins its siblings, with their scales and biases in the epilogue', () => {
    const layers = [64, 32, 32].map((outputs, at) => [
      weights(outputs, 40, 'int8', at),
      scalesOf(outputs),
      noise([outputs], at),
    ]);
    const project = (x: Tensor): Tensor[] =>
      layers.map(([weight, scales, bias]) => quantizedLinear(x, weight, scales, bias));
    agreesWithEager(project, [[1, 1, 40]], { kernels: 1 });
  });

  it('fuses what follows scales for groups, for any number of rows', () => {
    const [weight, scales] = [weights(1100, 64, 'int8'), scalesOf(1100, 2)];
    const layer = (x: Tensor): Tensor => quantizedLinear(x, weight, scales).relu();
    const f = compileNow(layer, { fullgraph: true, dynamic: true });
    for (const rows of [2, 5, 30]) assertAllClose(f(noise([rows, 64], 1)), layer(noise([rows, 64], 1)));
    assert.equal(f.stats().kernelLaunches, 3);
  });
});
