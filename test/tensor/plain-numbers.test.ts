import assert from 'node:assert/strict';
import * as tf from '../../lib/index.js';
import type { DType, Tensor } from '../../lib/index.js';
import { compileNow } from '../support/compare.js';

const of = (dtype: DType, ...values: (number | bigint)[]) => tf.tensor(values, { dtype });
const shown = (result: Tensor) => `${result.dtype} ${result.dataSync().join()}`;

describe('a plain number beside integers', () => {
  const [u8, i8, i32] = [of('uint8', 10, 200), of('int8', -100, 100), of('int32', -7, 2 ** 24 + 1)];
  const i64 = of('int64', 2n ** 60n + 1n, 2n ** 63n - 1n);
  const cases: [() => Tensor, string][] = [
    [() => u8.sub(128).div(128), 'float32 -0.921875,0.5625'],
    [() => tf.sub(0, u8), 'float32 -10,-200'],
    [() => u8.add(100), 'float32 110,300'],
    [() => i8.pow(3), 'float32 -1000000,1000000'],
    [() => tf.pow(2, of('int64', -1, 64)), `float32 0.5,${2 ** 64}`],
    [() => u8.sub(128n), 'uint8 138,72'],
    [() => tf.pow(2n, of('int32', 3)), 'int32 8'],
    [() => i32.add(1), 'int32 -6,16777218'],
    [() => i32.add(2 ** 32), 'int64 4294967289,4311744513'],
    [() => u8.lt(300), 'bool 1,1'],
    [() => u8.gt(-1), 'bool 1,1'],
    [() => tf.eq(266, u8), 'bool 0,0'],
    [() => u8.eq(10.0000001), 'bool 0,0'],
    [() => i32.gt(2 ** 24 + 0.5), 'bool 0,1'],
    [() => i32.ge(2 ** 32), 'bool 0,0'],
    [() => i64.gt(2 ** 60), 'bool 1,1'],
    [() => i64.lt(2 ** 63), 'bool 1,1'],
    [() => u8.remainder(7), 'uint8 3,4'],
    [() => u8.remainder(256), 'int32 10,200'],
    [() => u8.remainder(-3), 'int32 -2,-1'],
    [() => i32.remainder(2.5), 'float32 0.5,2'],
    [() => i64.remainder(2 ** 60), `int64 1,${2n ** 60n - 1n}`],
    [() => tf.fmod(1001, u8), 'int32 1,1'],
    [() => u8.div(-3, { roundingMode: 'floor' }), 'int32 -4,-67'],
    [() => u8.maximum(-1), 'int32 10,200'],
    [() => i8.minimum(200), 'int32 -100,100'],
    [() => u8.bitwiseAnd(15), 'uint8 10,8'],
    [() => u8.bitwiseOr(256), 'int32 266,456'],
  ];

  it('keeps its value, eager and compiled', () => {
    const all = () => cases.map(([compute]) => compute());
    const expected = cases.map(([, text]) => text);
    for (const run of [all, compileNow(all)]) assert.deepEqual(run().map(shown), expected);
  });

  it('means the same whether or not it is whole, from call to call', () => {
    const scale = compileNow((q: Tensor, by: number) => q.mul(by));
    const results = [1.5, 2, 2.5].map((by) => shown(scale(i8, by)));
    assert.deepEqual(results, ['float32 -150,150', 'float32 -200,200', 'float32 -250,250']);
  });

  it('is refused where it would be written into a dtype that cannot hold it', () => {
    const mask = tf.tensor([true, false]);
    for (const [x, value] of [
      [u8, -1],
      [i8, 128],
      [i32, 2 ** 31],
    ] as const) {
      const { dtype } = x;
      const calls = [
        () => x.clamp({ max: value }),
        () => tf.where(mask, x, value),
        () => x.maskedFill(mask, value),
        () => x.scatter(0, of('int64', 0), value),
        () => x.pad([1, 0], { value }),
        () => tf.full([1], value, { dtype }),
        () => tf.arange(value - 2, value + 1, { dtype }),
        () => tf.tensor([value], { dtype }),
      ];
      for (const call of calls) assert.throws(call, /RangeError: \w+: \S+ does not fit in/);
    }
  });
});
