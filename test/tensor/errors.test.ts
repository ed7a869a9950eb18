import assert from 'node:assert/strict';
import fc from 'fast-check';
import * as api from '../../lib/tensor/index.js';
import { arange, cat, full, ones, rand, stack, tensor, where, zeros } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';

/** A call, the op that its error starts with, and what else the error must show. */
type Refusal = readonly [call: () => unknown, op: string, ...shown: string[]];

function assertRefused(type: typeof RangeError | typeof TypeError, refusals: readonly Refusal[]): void {
  for (const [call, op, ...shown] of refusals) {
    const fits = (error: unknown): boolean =>
      error instanceof type &&
      error.message.startsWith(`${op}: `) &&
      shown.every((text) => error.message.includes(text));
    assert.throws(call, fits, `${call.toString()} should throw a ${type.name} from ${op} with ${shown.join(' and ')}`);
  }
}

/** What a caller in plain JavaScript can pass. */
function untyped(value: unknown): never {
  return value as never;
}

const binaryOps = [
  ...(['add', 'sub', 'mul', 'div', 'pow', 'remainder', 'fmod', 'maximum', 'minimum'] as const),
  ...(['eq', 'ne', 'lt', 'le', 'gt', 'ge', 'bitwiseAnd', 'bitwiseOr', 'bitwiseXor'] as const),
  ...(['logicalAnd', 'logicalOr', 'logicalXor'] as const),
];

describe('errors', () => {
  let matrix: Tensor, ids: Tensor, mask: Tensor;
  before(() => ([matrix, ids, mask] = [ones([2, 3]), arange(4), ones([2, 3], { dtype: 'bool' })]));

  it('name the op that was called, and its shapes in order, when they do not broadcast', () => {
    assertRefused(RangeError, [
      ...binaryOps.map((op): Refusal => [() => arange(3)[op](ids), op, '[3] with [4]']),
      [() => matrix.div(ids, { roundingMode: 'floor' }), 'div', '[2, 3] with [4]'],
      [() => matrix.clamp({ max: ids }), 'clamp', '[2, 3] with [4]'],
      [() => matrix.maskedFill(ids.gt(0), 0), 'maskedFill', '[2, 3] with [4]'],
      [() => where(mask, ids, 0), 'where', '[2, 3]', '[4]'],
    ]);
  });

  it('are RangeErrors for shapes, dimensions and sizes', () => {
    assertRefused(RangeError, [
      [() => matrix.matmul(matrix), 'matmul', '[2, 3] by [2, 3]'],
      [() => matrix.linear(ones([5, 4])), 'linear', '[2, 3]', '[5, 4]'],
      [() => matrix.linear(matrix, ones([7])), 'linear', '[7]', '[2, 2]'],
      [() => matrix.reshape([4, -1]), 'reshape', '[4, -1]', '[2, 3]'],
      [() => matrix.expand([4, 3]), 'expand', '[2, 3]', '[4, 3]'],
      [() => matrix.layerNorm(2), 'layerNorm', '[2, 3]', '[2]'],
      [() => matrix.rmsNorm(3, { weight: ones([4]) }), 'rmsNorm', '[4]', '[3]'],
      [() => matrix.gather(0, ids), 'gather', '[4]', '[2, 3]'],
      [() => api.scaledDotProductAttention(matrix, ones([5, 4]), matrix), 'scaledDotProductAttention', '[5, 4]'],
      [() => cat([matrix, ones([2, 4])]), 'cat', '[2, 3]', '[2, 4]'],
      [() => stack([matrix, ids]), 'stack', '[2, 3]', '[4]'],
      [() => matrix.sum(2), 'sum', 'dimension 2', '-2 to 1'],
      [() => matrix.mean([1, -1]), 'mean', '[1, -1]'],
      [() => ones([3]).normalize(), 'normalize', 'dimension 1'],
      [() => ones([0]).normalize({ p: Infinity, dim: 0 }), 'normalize', '[0]'],
      [() => zeros([2, 0]).amax(1), 'amax', '[2, 0]'],
      [() => matrix.select(1, -4), 'select', '-4', '3'],
      [() => matrix.split([1, 1], 1), 'split', '[1, 1]', '3'],
      [() => matrix.size(2), 'size', 'dimension 2'],
      [() => matrix.item(), 'item', '[2, 3]'],
      [() => zeros([2, -1]), 'zeros', '[2, -1]'],
      [() => arange(0, 5, -1), 'arange', '0 to 5', '-1'],
      [() => tensor([[1, 2], [3]]), 'tensor', 'uneven'],
      [() => tensor([1, [2]]), 'tensor', 'uneven'],
      [() => tensor([1, 2, 3], { shape: [2, 2] }), 'tensor', '[3]', '[2, 2]'],
    ]);
  });

  it('are RangeErrors for a value that its dtype cannot hold', () => {
    assertRefused(RangeError, [
      [() => tensor([128], { dtype: 'int8' }), 'tensor', '128', 'int8'],
      [() => tensor(Float32Array.of(NaN), { dtype: 'int64' }), 'tensor', 'NaN'],
      [() => tensor(2n ** 63n), 'tensor', '9223372036854775808'],
      [() => ids.add(2n ** 63n), 'add', '9223372036854775808'],
      [() => ids.gt(2n ** 63n), 'gt', '9223372036854775808'],
      [() => full([1], -1, { dtype: 'uint8' }), 'full', '-1', 'uint8'],
      [() => matrix.to('float16').maskedFill(mask, -1e9), 'maskedFill', '-1000000000', 'float16'],
      [() => matrix.clamp({ min: -Number.MAX_VALUE }), 'clamp', 'float32'],
      [() => ids.pow(-1), 'pow', '-1'],
      [() => ids.pow(-1n), 'pow', '-1'],
    ]);
  });

  it('are TypeErrors for dtypes', () => {
    assertRefused(TypeError, [
      [() => matrix.matmul(ones([3], { dtype: 'float64' })), 'matmul', 'float32[2, 3]', 'float64[3]'],
      [() => ids.mean(), 'mean', 'int64'],
      [() => ids.softmax(0), 'softmax', 'int64'],
      [() => mask.neg(), 'neg', 'bool'],
      [() => api.sub(1, mask), 'sub', 'logicalNot'],
      [() => mask.div(mask, { roundingMode: 'floor' }), 'div', 'bool'],
      [() => matrix.bitwiseAnd(1), 'bitwiseAnd', 'float32'],
      [() => matrix.embedding(matrix), 'embedding', 'float32'],
      [() => where(matrix, 1, 0), 'where', 'float32'],
      [() => rand([1], { dtype: 'int32' }), 'rand', 'int32'],
      [() => arange(0.5, 3, { dtype: 'int32' }), 'arange', '0.5', 'int32'],
      [() => matrix.to(untyped('float')), 'to', '"float"', '"float32"'],
    ]);
  });

  it('are TypeErrors for arguments', () => {
    assertRefused(TypeError, [
      [() => tensor(untyped(['1'])), 'tensor', '"1"'],
      [() => tensor(untyped(null)), 'tensor', 'null'],
      [() => zeros(untyped(3)), 'zeros', 'array', '3'],
      [() => zeros([1.5]), 'zeros', '1.5'],
      [() => matrix.add(untyped([1, 2, 3])), 'add', 'an array'],
      [() => matrix.sum(0.5), 'sum', '0.5'],
      [() => matrix.sum(0, untyped(true)), 'sum', '{ keepdim }'],
      [() => matrix.sum(0, untyped({ keepDim: true })), 'sum', '"keepDim"', 'keepdim'],
      [() => matrix.layerNorm([3], untyped(matrix)), 'layerNorm', 'weight', 'not a tensor'],
      [() => matrix.gelu({ approximate: untyped('fast') }), 'gelu', '"fast"', '"tanh"'],
      [() => matrix.softmax(untyped(undefined)), 'softmax', 'undefined'],
      [() => cat(untyped(matrix)), 'cat', 'array'],
      [() => rand([1], { generator: untyped(1) }), 'rand', 'Generator'],
      [() => api.manualSeed(0.5), 'manualSeed', '0.5'],
    ]);
  });

  it('come before anything over a limit is allocated', () => {
    const [column, row] = [ones([40_000, 1]), ones([1, 40_000])];
    const circular: unknown[] = [];
    circular.push(circular);
    assertRefused(RangeError, [
      [() => zeros([2 ** 30]), 'zeros', 'float32[1073741824]', '4 GiB'],
      [() => rand([2 ** 30]), 'rand', '4 GiB'],
      [() => arange(2 ** 29), 'arange', '4 GiB'],
      [() => column.add(row), 'add', '[40000, 40000]', '4 GiB'],
      [() => column.matmul(row), 'matmul', '[40000, 40000]', '4 GiB'],
      [() => zeros([0, 2 ** 30, 2 ** 30]), 'zeros', 'too many elements'],
      [() => zeros(Array.from({ length: 17 }, () => 1)), 'zeros', '17', '16'],
      [() => zeros(Array.from({ length: 16 }, () => 1)).unsqueeze(0), 'unsqueeze', '17', '16'],
      [() => tensor(untyped(circular)), 'tensor', '16'],
      [
        () =>
          ones([1])
            .expand([2 ** 40])
            .unbind(),
        'unbind',
        '1099511627776',
      ],
      [
        () =>
          ones([1])
            .expand([2 ** 40])
            .split(1),
        'split',
        '1099511627776',
      ],
      [() => ones([0]).chunk(2 ** 40), 'chunk', '1099511627776'],
    ]);
    assert.throws(() => column.expand([-1, 40_000]).dataSync(), { name: 'RangeError', message: /over the limit/ });
  });

  it('are not raised at the limit of 16 dimensions', () => {
    const deep = ones([...Array.from({ length: 14 }, () => 1), 2, 3], { dtype: 'float64' });
    assert.equal(api.scaledDotProductAttention(deep, deep, deep).sum().item(), 6);
    assert.equal(deep.to('int32').matmul(deep.to('int32').transpose(-1, -2)).sum().item(), 12);
  });

  it('are always deliberate and name the op, whatever the arguments', () => {
    const tensors = [
      matrix,
      ids,
      mask,
      tensor(1),
      zeros([0]),
      zeros([2, 0], { dtype: 'int32' }),
      ones([3, 3], { dtype: 'float16' }),
    ];
    const others = [
      0,
      1,
      -1,
      2,
      0.5,
      NaN,
      2 ** 53,
      1n,
      true,
      null,
      undefined,
      'x',
      {},
      [],
      [0],
      [2, 3],
      [null],
      [matrix],
    ];
    const argument = fc.oneof(fc.constantFrom(...tensors), fc.constantFrom<unknown>(...others));
    const { Tensor: _, Generator: __, manualSeed: ___, ...ops } = api;
    for (const [name, op] of Object.entries(ops)) {
      const isDeliberate = fc.property(fc.array(argument, { maxLength: 4 }), (args) => {
        try {
          JSON.stringify(Reflect.apply(op, undefined, args));
          return true;
        } catch (error) {
          if (new RegExp(`^(Range|Type)Error: (${name}: |integer division|no number holds)`).test(String(error)))
            return true;
          throw error;
        }
      });
      fc.assert(isDeliberate, { seed: 1, numRuns: 300 });
    }
  });
});
