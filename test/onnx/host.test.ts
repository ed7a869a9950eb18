// Constants are computed on the host, or reach an op as plain numbers. Neither may differ from the kernels.
import assert from 'node:assert/strict';
import { inspect } from 'node:util';
import fc from 'fast-check';
import { tensor } from '../../lib/index.js';
import type { DType } from '../../lib/index.js';
import { loadOnnx } from '../../lib/onnx/index.js';
import { bytesReader } from '../../lib/tensor/raw-bytes.js';
import { declared, modelOf, node, raw, tensorOf } from './write.js';

const settings = { numRuns: Number(process.env.FUZZ_RUNS ?? 2000), seed: Number(process.env.FUZZ_SEED ?? 1) };

type Element = number | bigint;
type Operand = { dtype: DType; shape: number[]; values: Element[] };
type Attributes = Record<string, number>;

const signed = (values: Element[]) => values.flatMap((value) => [value, -value]);
const anyFloat = [
  NaN,
  ...signed([0, 1, 2, 3, 0.1, 0.5, 2.5, 300, 1e-30, 1e-200, 2 ** 24 + 1, 2 ** 60, 3e38, Infinity]),
];
const edges: Record<DType, Element[]> = {
  float32: anyFloat,
  float64: anyFloat,
  float16: anyFloat,
  bfloat16: anyFloat,
  int64: [
    -(2n ** 63n),
    ...signed([0n, 1n, 2n, 3n, 2n ** 24n + 1n, 2n ** 32n, 2n ** 53n - 1n, 2n ** 53n + 1n, 2n ** 63n - 1n]),
  ],
  int32: [-(2 ** 31), ...signed([0, 1, 2, 3, 2 ** 24 + 1, 2 ** 31 - 1])],
  int8: [-128, ...signed([0, 1, 2, 3, 100, 127])],
  uint8: [0, 1, 2, 3, 128, 200, 255],
  bool: [0, 1],
};
const floats: DType[] = ['float32', 'float64', 'float16', 'bfloat16'];
const numeric: DType[] = [...floats, 'int64', 'int32', 'int8', 'uint8'];

/** The first `fed` operands are feeds, and the others constants. */
async function compute(op: string, operands: Operand[], fed: number, attributes: Attributes = {}) {
  const named = operands.map(({ values, ...type }, at) => ({ name: `x${at}`, value: tensor(values, type), ...type }));
  const constants = named
    .slice(fed)
    .map(async ({ name, dtype, shape, value }) => tensorOf(name, dtype, shape, raw(await bytesReader(value)())));
  const model = await loadOnnx(
    modelOf({
      nodes: [node(`y = ${op}(${named.map(({ name }) => name).join()})`, attributes)],
      inputs: named.slice(0, fed).map(({ name, dtype }) => declared(name, dtype)),
      constants: await Promise.all(constants),
      outputs: ['y'],
    }),
  );
  const { y } = model.forward(Object.fromEntries(named.slice(0, fed).map(({ name, value }) => [name, value])));
  return { dtype: y.dtype, shape: y.shape, values: [...y.dataSync()] };
}

const operand = (dtype: DType, shapes = [[], [1], [3]]): fc.Arbitrary<Operand> =>
  fc
    .tuple(fc.constantFrom(...shapes), fc.array(fc.constantFrom(...edges[dtype]), { minLength: 3, maxLength: 3 }))
    .map(([shape, values]) => ({ dtype, shape, values: values.slice(0, shape[0] ?? 1) }));

function calls(ops: string, dtypes: DType[], operandsOf: (dtype: DType) => fc.Arbitrary<Operand>[], all = [{}]) {
  return fc.record({
    op: fc.constantFrom(...ops.split(' ')),
    operands: fc.constantFrom(...dtypes).chain((dtype) => fc.tuple(...operandsOf(dtype))),
    attributes: fc.constantFrom<Attributes>(...all),
  });
}

const times = (count: number) => (dtype: DType) => Array.from({ length: count }, () => operand(dtype));
const anyOperand = fc.constantFrom(...numeric).chain((dtype) => operand(dtype));
const call = fc.oneof(
  calls('Add Sub Mul Div', numeric, times(2)),
  calls('Equal Less LessOrEqual Greater GreaterOrEqual', numeric, times(2)),
  calls('Max Min Sum', numeric, times(3)),
  calls('Mod', numeric, times(2), [{ fmod: 0 }, { fmod: 1 }]),
  calls('Pow', [...floats, 'int32', 'int64'], (dtype) => [operand(dtype), anyOperand]),
  calls('Abs Neg', numeric, times(1)),
  calls('Ceil Floor Reciprocal Sqrt', floats, times(1)),
  calls('And Or Xor', ['bool'], times(2)),
  calls('Where', [...numeric, 'bool'], (dtype) => [operand('bool'), operand(dtype), operand(dtype)]),
  calls('Clip', numeric, (dtype) => [operand(dtype), operand(dtype, [[]]), operand(dtype, [[]])]),
  calls(
    'Cast',
    [...numeric, 'bool'],
    times(1),
    [1, 2, 3, 6, 7, 9, 10, 11, 16].map((to) => ({ to })),
  ),
  calls('ReduceSum ReduceProd ReduceMax ReduceMin', ['int64', 'int32'], (dtype) => [operand(dtype, [[3]])]),
);

const int64s = (shape: number[], ...values: bigint[]): Operand => ({ dtype: 'int64', shape, values });

describe('ONNX values on the host', () => {
  it('follow their dtype as the kernels do, at its edges', async () => {
    let compared = 0;
    const property = fc.asyncProperty(fc.noBias(call), async ({ op, operands, attributes }) => {
      const attempt = (fed: number) => compute(op, operands, fed, attributes).catch(() => undefined);
      const expected = await attempt(Infinity);
      for (const fed of operands.length > 1 ? [0, 1] : [0]) {
        const actual = await attempt(fed);
        // No two libraries round every power alike.
        const isNear = (value: Element, at: number) =>
          op === 'Pow' && Math.abs(Number(value) / Number(expected?.values[at]) - 1) < 1e-6;
        const values = actual?.values.map((value, at) =>
          typeof value === 'number' && isNear(value, at) ? expected?.values[at] : value,
        );
        assert.deepEqual(actual && { ...actual, values }, expected, inspect({ fed, actual, expected }));
      }
      if (expected !== undefined) compared++;
    });
    await fc.assert(property, settings);
    assert.ok(compared > 0.9 * settings.numRuns);
  });

  it('are exact where JavaScript is not', async () => {
    const [safe, least] = [2n ** 53n - 1n, -(2n ** 63n)];
    const float = (value: number): Operand => ({ dtype: 'float32', shape: [], values: [value] });
    const byte = (value: number): Operand => ({ dtype: 'uint8', shape: [], values: [value] });
    const cases: [string, Operand[], Element[]][] = [
      ['ReduceSum', [int64s([3], safe, 2n, -5n)], [safe - 3n]],
      ['Range', [safe + 2n, safe + 5n, 2n].map((each) => int64s([], each)), [safe + 2n, safe + 4n]],
      [
        'Range',
        [2n ** 62n, least, -(2n ** 62n) - 1n].map((each) => int64s([], each)),
        [2n ** 62n, -1n, -(2n ** 62n) - 2n],
      ],
      ['Pow', [float(-1), float(Infinity)], [1]],
      ['Pow', [float(-1), int64s([], 2n ** 24n + 1n)], [-1]],
      ['Pow', [float(-0), float(-0.5)], [Infinity]],
      ['Add', [byte(200), byte(100)], [44]],
    ];
    for (const [op, operands, expected] of cases)
      for (const fed of [0, 1, Infinity]) assert.deepEqual((await compute(op, operands, fed)).values, expected, op);
  });
});
