import assert from 'node:assert/strict';
import { full, matmulInteger, tensor, zeros } from '../../../lib/index.js';
import type { MatmulIntegerOptions, Tensor } from '../../../lib/index.js';
import { inputFor, runEager } from '../../../lib/backend/eager.js';
import { makeGraph, rewrite } from '../../../lib/ir/graph.js';
import { makeNode } from '../../../lib/ir/node.js';
import { byteProduct } from '../../../lib/ops/integer-matmul.js';
import { decomposer } from '../../../lib/passes/decompose.js';
import { range } from '../../../lib/support/collections.js';
import { Tensor as TensorClass } from '../../../lib/tensor/tensor.js';
import { agreesWithEager, assertClose, compileNow } from '../../support/compare.js';
import { columnMajor, noise } from '../numbers.js';

type Byte = 'uint8' | 'int8';

const mixes = [
  ['uint8', 'int8'],
  ['uint8', 'uint8'],
  ['int8', 'int8'],
  ['int8', 'uint8'],
] as const;

function bytes(shape: number[], dtype: Byte, seed = 1): Tensor {
  const values = Array.from(noise(shape, seed).dataSync('float32'), (value) => Math.floor(value * 128));
  return tensor((dtype === 'int8' ? Int8Array : Uint8Array).from(values), { shape });
}

/** In float64, which is exact at these sizes. */
function reference(a: Tensor, b: Tensor, { aZeroPoint = 0, bZeroPoint = 0 }: MatmulIntegerOptions): Tensor {
  const upright = typeof aZeroPoint !== 'number' && aZeroPoint.shape.length === 1 && a.shape.length > 1;
  const left = a.to('float64').sub(upright ? aZeroPoint.unsqueeze(1) : aZeroPoint);
  return left.matmul(b.to('float64').sub(bZeroPoint)).to('int32');
}

/** The first use reads `b` in place, and the second packs it. */
function check(a: Tensor, b: Tensor, options: MatmulIntegerOptions = {}): void {
  const expected = reference(a, b, options);
  for (let use = 0; use < 2; use++) assertClose(matmulInteger(a, b, options), expected);
}

function checkSizes(rows: number, depth: number, columns: number): void {
  check(bytes([rows, depth], 'uint8'), bytes([depth, columns], 'int8', 2));
}

describe('matmulInteger', () => {
  it('takes the zero points off', () => {
    const a = tensor(Uint8Array.of(11, 7, 3, 10, 6, 2), { shape: [2, 3] });
    const b = tensor(Int8Array.of(1, -4, 2, 5, 3, 6), { shape: [3, 2] });
    assert.deepEqual(matmulInteger(a, b, { aZeroPoint: 12, bZeroPoint: 1 }).toArray(), [
      [-23, -60],
      [-26, -64],
    ]);
  });

  it('takes every tail of rows, depth and columns', () => {
    for (const rows of range(10)) checkSizes(rows, 19, 50);
    for (const depth of [0, 1, 2, 3, 4, 5, 63, 64, 65, 513, 1030, 2051]) checkSizes(9, depth, 17);
    for (const columns of [0, 1, 15, 48, 193, 401]) checkSizes(7, 33, columns);
    checkSizes(391, 130, 210);
  });

  for (const [left, right] of mixes) {
    it(`multiplies ${left} by ${right}, with each form of zero point`, () => {
      const [a, b] = [bytes([2, 5, 37], left), bytes([37, 21], right, 2)];
      check(a, b);
      check(a, b, { aZeroPoint: 3 });
      check(a, b, { bZeroPoint: 127 });
      check(a, b, { aZeroPoint: bytes([], left, 3), bZeroPoint: bytes([1], right, 4) });
      check(a, b, { aZeroPoint: bytes([5], left, 3), bZeroPoint: bytes([21], right, 4) });
      const batched = { aZeroPoint: bytes([2, 5, 1], left, 3), bZeroPoint: bytes([3, 1, 1, 21], right, 4) };
      check(a, bytes([3, 1, 37, 21], right, 2), batched);
    });

    it(`does not saturate at the extremes of ${left} and ${right}`, () => {
      const extremes = (dtype: Byte): number[] => (dtype === 'int8' ? [-128, 127] : [0, 255]);
      const [xs, ys] = [extremes(left), extremes(right)];
      const a = tensor(xs, { dtype: left }).unsqueeze(1).expand([2, 1500]);
      const b = tensor(ys, { dtype: right }).expand([1500, 2]);
      assert.deepEqual(
        matmulInteger(a, b).toArray(),
        xs.map((x) => ys.map((y) => 1500 * x * y + 0)),
      );
    });
  }

  it('is exact where most values lie near the zero point, and some far from it', () => {
    for (const [aZeroPoint, spread, weightSpread] of [
      [0, 20, 127],
      [131, 45, 60],
      [255, 64, 20],
      [100, 70, 128],
    ]) {
      const steps = noise([37, 200], 1)
        .mul(spread)
        .add(
          noise([37, 200], 2)
            .gt(0.99)
            .mul(noise([37, 200], 3))
            .mul(255),
        );
      const a = steps.add(aZeroPoint).clamp({ min: 0, max: 255 }).to('uint8');
      check(a, noise([200, 50], 4).mul(weightSpread).to('int8'), { aZeroPoint });
    }
  });

  it('is exact on either side of what 16 bits can sum', () => {
    const levels = tensor(range(256), { dtype: 'uint8' }).unsqueeze(1).expand([256, 64]);
    for (const weight of [-128, -33, -32, 16, 17, 31, 32, 45, 127])
      for (const aZeroPoint of [0, 128, 255]) check(levels, full([64, 2], weight, { dtype: 'int8' }), { aZeroPoint });
  });

  it('wraps sums that int32 cannot hold', () => {
    const [a, b] = [full([1, 70_000], 255, { dtype: 'uint8' }), full([70_000, 1], -128, { dtype: 'int8' })];
    assert.equal(matmulInteger(a, b).item(), (70_000 * 255 * -128) | 0);
  });

  it('takes vectors and strided operands', () => {
    const [a, b] = [bytes([9, 70], 'uint8'), bytes([70, 20], 'int8', 2)];
    const zeroPoints = { aZeroPoint: bytes([1], 'uint8'), bZeroPoint: bytes([1], 'int8') };
    check(a.select(0, 1), b, zeroPoints);
    check(a, b.select(1, 1), zeroPoints);
    check(a.select(0, 1), b.select(1, 1), zeroPoints);
    check(a.select(0, 1), bytes([3, 70, 4], 'int8'), zeroPoints);
    check(columnMajor(a), columnMajor(b));
    check(a.slice(1, 0, 70, 2), b.slice(0, 1, 70, 2).slice(1, 0, 20, 3));
  });

  it('has a definition for a backend with no kernel', () => {
    const operands = [bytes([2, 5, 37], 'uint8'), bytes([2, 37, 21], 'int8', 2), bytes([], 'uint8', 3)];
    const views = operands.map((operand) => operand.materialise('eagerUse'));
    const inputs = views.map(inputFor);
    const graph = rewrite(
      makeGraph(inputs, [makeNode(byteProduct, inputs, {})]),
      decomposer(() => false),
    );
    assert.ok(graph.nodes.every(({ op }) => op !== byteProduct));
    const [result] = runEager(graph, views).outputs;
    assertClose(
      new TensorClass(result, 'cpu', result),
      reference(operands[0], operands[1], { aZeroPoint: operands[2] }),
    );
  });

  it('names what does not fit', () => {
    const [a, b] = [bytes([2, 3], 'uint8'), bytes([3, 4], 'int8')];
    assert.throws(
      () => matmulInteger(zeros([2, 3]), b),
      /TypeError: matmulInteger: a must be uint8 or int8, not float32/,
    );
    assert.throws(() => matmulInteger(a, a), /RangeError: matmulInteger: cannot multiply \[2, 3\] by \[2, 3\]/);
    for (const [options, error] of [
      [{ aZeroPoint: -1 }, /RangeError: matmulInteger: aZeroPoint is -1, which is no uint8/],
      [{ bZeroPoint: 0.5 }, /RangeError: matmulInteger: bZeroPoint is 0.5, which is no int8/],
      [{ bZeroPoint: bytes([], 'uint8') }, /TypeError: matmulInteger: bZeroPoint must be int8/],
      [{ aZeroPoint: bytes([3], 'uint8') }, /RangeError: .* aZeroPoint of \[3\] .* each row of \[2, 3\]/],
      [{ bZeroPoint: bytes([3, 1], 'int8') }, /RangeError: .* bZeroPoint of \[3, 1\] .* each column of \[3, 4\]/],
    ] as const) {
      assert.throws(() => matmulInteger(a, b, options), error);
    }
  });
});

describe('compiled matmulInteger', () => {
  const [weight, scales, bias] = [bytes([70, 50], 'int8', 2), noise([50], 3).div(1e4), noise([50], 4)];

  it('has its zero point, scale, bias and GELU in the epilogue', () =>
    agreesWithEager(
      (x, aZeroPoint) => matmulInteger(x, weight, { aZeroPoint }).float().mul(scales).add(bias).gelu(),
      [bytes([2, 9, 70], 'uint8'), bytes([], 'uint8')],
      { kernels: 1 },
    ));

  it("sums the rows ahead of the product, for a weight's zero points", () => {
    const bZeroPoint = bytes([50], 'int8', 3);
    const layer = (x: Tensor): Tensor => matmulInteger(x, weight, { aZeroPoint: 3, bZeroPoint }).float().mul(scales);
    agreesWithEager(layer, [bytes([9, 70], 'uint8')], { kernels: 2 });
  });

  it('serves any number of rows and any zero point with one graph', () => {
    const [unsigned, bZeroPoint] = [bytes([70, 50], 'uint8', 2), bytes([50], 'uint8', 3)];
    const product = (x: Tensor, aZeroPoint: number): Tensor => matmulInteger(x, unsigned, { aZeroPoint, bZeroPoint });
    const f = compileNow(product, { fullgraph: true, dynamic: true });
    for (const rows of [2, 7, 200, 31]) {
      const x = bytes([rows, 70], 'int8', rows);
      assertClose(f(x, -rows >> 1), reference(x, unsigned, { aZeroPoint: -rows >> 1, bZeroPoint }));
    }
    assert.ok(f.stats().compiles <= 2);
  });
});
