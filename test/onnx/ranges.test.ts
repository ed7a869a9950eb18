// Values that a careless order or width of arithmetic would lose.
import assert from 'node:assert/strict';
import { arange, explain, tensor } from '../../lib/index.js';
import type { DType, Tensor } from '../../lib/index.js';
import { loadOnnx } from '../../lib/onnx/index.js';
import type { NamedTensors } from '../../lib/onnx/index.js';
import { bytesReader } from '../../lib/tensor/raw-bytes.js';
import { assertClose, compileNow, random } from '../support/compare.js';
import { declared, floats, ints, modelOf, node, raw, tensorOf } from './write.js';

async function load(dtype: DType, nodes: Uint8Array[], tensors: NamedTensors = {}, result = dtype) {
  const constants = Object.entries(tensors).map(async ([name, value]) =>
    tensorOf(name, value.dtype, value.shape, raw(await bytesReader(value)())),
  );
  const [inputs, outputs] = [[declared('x', dtype)], [declared('y', result)]];
  const model = await loadOnnx(modelOf({ nodes, constants: await Promise.all(constants), inputs, outputs }));
  return (x: Tensor) => model.forward({ x }).y;
}

const half = (values: number | number[]) => tensor(values, { dtype: 'float16' });

describe('an ONNX graph of 16-bit floats', () => {
  it('keeps the steps of a spelled-out norm in float32, and reads its weights as they are stored', async () => {
    const nodes = [
      node('squares = Pow(x, two)'),
      node('moved = Identity(squares)'),
      node('mean = ReduceMean(moved, last)'),
      node('padded = Add(mean, eps)'),
      node('root = Sqrt(padded)'),
      node('normed = Div(x, root)'),
      node('y = MatMul(normed, w)'),
    ];
    const w = random(4, 32).to('float16');
    const forward = await load('float16', nodes, { two: half(2), eps: half(1e-5), last: tensor([-1n]), w });
    const x = half([420, -3, 11, -390, 1, 2, -3, 0.5]).reshape([2, 4]);
    const expected = x.float().rmsNorm([4], { eps: 1e-5 }).matmul(w.float()).to('float16');
    for (const run of [forward, compileNow(forward)]) assertClose(run(x), expected, 2e-3);
    const report = String(await explain(forward, x));
    assert.match(report, /recognise-norm/);
  });

  it('finds an overflow of 16 bits with IsInf, and none in what was cast to float32', async () => {
    const body = { nodes: [node('inner = Mul(x, x)')], inputs: [], outputs: [declared('inner', 'float16')] };
    const wide = node('wide = Cast(x)', { to: 1 });
    const cases: [Uint8Array[], number][] = [
      [[node('square = Mul(x, x)')], 1],
      [[node('product = Mul(hundred, hundred)'), node('square = Mul(product, x)')], 1],
      [
        [node('product = Mul(x, x)'), node('large = Greater(x, hundred)'), node('square = Where(large, product, x)')],
        1,
      ],
      [[node('square = If(yes)', { then_branch: body, else_branch: body })], 1],
      [[wide, node('square = Mul(wide, wide)')], 0],
      [
        [
          wide,
          node('shape = Shape(x)'),
          node('zeros = ConstantOfShape(shape)'),
          node('product = Mul(wide, wide)'),
          node('square = Add(zeros, product)'),
        ],
        0,
      ],
    ];
    for (const [nodes, expected] of cases) {
      const constants = { hundred: half(100), yes: tensor(true) };
      const forward = await load('float16', [...nodes, node('y = IsInf(square)')], constants, 'bool');
      assert.deepEqual(forward(half([300, 2])).toArray(), [expected, 0]);
    }
  });

  it('rounds at a Cast and at an output, and not between other nodes', async () => {
    const x = half([300, 2]);
    const square = node('square = Mul(x, x)');
    const body = {
      nodes: [node('next = Mul(carried, x)')],
      inputs: [declared('round', 'int64'), declared('goes', 'bool'), declared('carried', 'float16')],
      outputs: [declared('goes', 'bool'), declared('next', 'float16')],
    };
    const cases: [Uint8Array[], number[], DType?][] = [
      [[node('y = Mul(x, x)')], [Infinity, 4]],
      [[square, node('y = Cast(square)', { to: 1 })], [90000, 4], 'float32'],
      [
        [square, node('cast = Cast(square)', { to: 10 }), node('y = Sqrt(cast)')],
        [Infinity, 2],
      ],
      [
        [square, node('both = Concat(square, x)', { axis: 0 }), node('y = Div(both, ten)')],
        [9000, 0.4, 30, 0.2],
      ],
      [
        [node('total = ReduceSumSquare(x)', { keepdims: 0 }), node('y = Div(total, hundreds)')],
        [900, 450],
      ],
      [
        [node('power = Loop(once, , x)', { body }), node('y = Sqrt(power)')],
        [300, 2],
      ],
    ];
    for (const [nodes, expected, dtype = 'float16'] of cases) {
      const forward = await load(
        'float16',
        nodes,
        { ten: half(10), hundreds: half([100, 200]), once: tensor(1n) },
        dtype,
      );
      assert.deepEqual([forward(x).dtype, forward(x).toArray()], [dtype, tensor(expected, { dtype }).toArray()]);
    }
  });
});

describe('the length of a vector in an ONNX graph', () => {
  for (const [dtype, exponents] of [
    ['float16', [-24, 0, 13]],
    ['float32', [-149, -80, -43, -42, 0, 38, 39, 80, 125]],
    ['float64', [-1074, -600, 0, 600, 1021]],
  ] as const) {
    it(`is right for tiny and huge ${dtype}`, async () => {
      const scales = exponents.map((exponent) => 2 ** exponent);
      const rows = (row: number[]) => tensor([...scales.map(() => row), [0, 0]], { dtype });
      const x = tensor([...scales.map((scale) => [3 * scale, -4 * scale]), [0, 0]], { dtype });
      const [first, second, length] = await Promise.all([
        load(dtype, [node('y = LpNormalization(x)', { p: 1 })]),
        load(dtype, [node('y = LpNormalization(x)')]),
        load(dtype, [node('y = ReduceL2(x, last)', { keepdims: 0 })], { last: tensor([-1n]) }),
      ]);
      const all = (input: Tensor) => [first(input), second(input), length(input)];
      const expected = [
        rows([3 / 7, -4 / 7]),
        rows([0.6, -0.8]),
        tensor([...scales.map((scale) => 5 * scale), 0], { dtype }),
      ];
      for (const run of dtype === 'float32' ? [all, compileNow(all)] : [all])
        assert.deepEqual(
          run(x).map((each) => each.toArray()),
          expected.map((each) => each.toArray()),
        );
    });
  }
});

describe("ONNX's nearest Resize", () => {
  /** Each source coordinate as a fraction of whole numbers. */
  const fractions: Record<string, (at: number, size: number, length: number) => [number, number]> = {
    asymmetric: (at, size, length) => [at * size, length],
    half_pixel: (at, size, length) => [(2 * at + 1) * size - length, 2 * length],
    half_pixel_symmetric: (at, size, length) => [(2 * at + 1) * size - length, 2 * length],
    align_corners: (at, size, length) => [at * (size - 1), length - 1],
  };
  const roundings: Record<string, (above: number, below: number) => number> = {
    floor: (above, below) => Math.floor(above / below),
    ceil: (above, below) => Math.ceil(above / below),
    round_prefer_floor: (above, below) => Math.ceil((2 * above - below) / (2 * below)),
    round_prefer_ceil: (above, below) => Math.floor((2 * above + below) / (2 * below)),
  };

  it('takes the right pixel where a coordinate lies on or next to an edge', async () => {
    const pairs = [
      [14, 46],
      [26, 22],
      [14, 2],
      [7, 39],
      [3, 11],
      [36, 21],
      [2, 82],
      [5, 10],
      [4999, 5000],
      [5000, 4999],
    ];
    for (const [coordinates, fraction] of Object.entries(fractions)) {
      for (const [rounding, round] of Object.entries(roundings)) {
        const nodes = [
          node('y = Resize(x, , , sizes)', { coordinate_transformation_mode: coordinates, nearest_mode: rounding }),
        ];
        for (const [size, length] of pairs) {
          const constants = [ints('sizes', [1, 1, 2, length])];
          const model = await loadOnnx(modelOf({ nodes, constants, inputs: ['x'], outputs: ['y'] }));
          const { y } = model.forward({ x: arange(size).float().expand([1, 1, 2, size]) });
          const expected = Array.from({ length }, (_, at) =>
            Math.min(Math.max(round(...fraction(at, size, length)), 0), size - 1),
          );
          assert.deepEqual(
            [...y.dataSync()].slice(length),
            expected,
            `${coordinates}, ${rounding}, ${size} to ${length}`,
          );
        }
      }
    }
  });

  it("agrees with onnxruntime and ONNX's evaluator where both round a coordinate over an edge", async () => {
    const cases: [string, string, size: number, lengthOrScale: number, at: number, pixel: number][] = [
      ['half_pixel', 'round_prefer_floor', 244, 69, 34, 122],
      ['half_pixel', 'round_prefer_ceil', 222, 73, 36, 110],
      ['asymmetric', 'floor', 18, 78, 65, 14],
      ['half_pixel_symmetric', 'round_prefer_floor', 58, 0.7, 2, 3],
    ];
    for (const [coordinates, rounding, size, to, at, pixel] of cases) {
      const settings = { coordinate_transformation_mode: coordinates, nearest_mode: rounding };
      const isLength = Number.isInteger(to);
      const constant = isLength ? ints('to', [to]) : floats('to', [1], [to]);
      const nodes = [node(isLength ? 'y = Resize(x, , , to)' : 'y = Resize(x, , to)', settings)];
      const model = await loadOnnx(modelOf({ nodes, constants: [constant], inputs: ['x'], outputs: ['y'] }));
      assert.equal(model.forward({ x: arange(size).float() }).y.dataSync()[at], pixel, `${coordinates}, ${size}`);
    }
  });

  it('takes a scale for the decimal that its float32 stands for', async () => {
    const nodes = [
      node('y = Resize(x, , scales)', { coordinate_transformation_mode: 'asymmetric', nearest_mode: 'floor' }),
    ];
    const constants = [floats('scales', [1], [1.1])];
    const model = await loadOnnx(modelOf({ nodes, constants, inputs: ['x'], outputs: ['y'] }));
    assert.equal(model.forward({ x: arange(20).float() }).y.dataSync()[11], 10);
  });
});
