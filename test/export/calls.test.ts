import assert from 'node:assert/strict';
import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { assertAllClose, assertClose, random } from '../support/compare.js';
import { assertSameTree, exported, readParts, roundTrip, withoutCompiler } from './support.js';

const weight = random(5, 4);

describe('a loaded function', () => {
  const fn = ({ x, pair }: { x: Tensor; pair: Tensor[] }, options: { scale: number; label?: string }) => ({
    y: x.linear(weight).mul(options.scale),
    parts: [pair[0].sub(pair[1]), x, weight],
    plain: { label: options.label, count: 3n, nothing: undefined, zero: -0, ['__proto__']: NaN },
  });
  const argsFor = (rows: number): Parameters<typeof fn> => [
    { x: random(rows, 4), pair: [random(2), random(2)] },
    { scale: 0.5, label: 'a "b"' },
  ];

  it('takes and gives trees, with plain values among the tensors', () =>
    withoutCompiler(async () => {
      const f = await roundTrip(fn, [argsFor(2), argsFor(3)]);
      const args = argsFor(7);
      const result = f(...args);
      assertSameTree(result, fn(...args));
      for (const part of result.parts) part.dispose();
      assertSameTree(f(args[0], { label: 'a "b"', scale: 0.5 }, undefined), fn(...args));
      assert.deepEqual([f.stats().calls, f.stats().graphBreaks], [2, 0]);
    }));

  it('names an argument that differs from what it was exported with', () =>
    withoutCompiler(async () => {
      const f = (await roundTrip(fn, [argsFor(2), argsFor(3)])) as (...args: unknown[]) => unknown;
      const [feeds, options] = argsFor(2);
      const refuses = (message: RegExp, ...args: unknown[]) => assert.throws(() => f(...args), message);
      refuses(/^TypeError: .*arguments\[1\]\.scale must be 0.5, not 2, as when it was exported/, feeds, {
        ...options,
        scale: 2,
      });
      refuses(/arguments\[1\]\.other must be undefined, not true/, feeds, { ...options, other: true });
      refuses(/arguments\[1\] must be a plain object, not undefined/, feeds);
      refuses(/arguments\[2\] must be undefined, not null/, feeds, options, null);
      refuses(/arguments\[0\]\.pair must have 2 items, not 0/, { ...feeds, pair: [] }, options);
      refuses(/arguments\[0\]\.x must be a tensor, not 1/, { ...feeds, x: 1 }, options);
      refuses(
        /^RangeError: .*arguments\[0\]\.x must be float32\[s0, 4\], not float32\[2, 5\]/,
        { ...feeds, x: random(2, 5) },
        options,
      );
      refuses(/^RangeError: .*not float32\[4\]/, { ...feeds, x: random(4) }, options);
      refuses(/^TypeError: .*not float64\[2, 4\]/, { ...feeds, x: feeds.x.to('float64') }, options);
    }));

  it('draws anew in each call, unless the function sets a seed', () =>
    withoutCompiler(async () => {
      const noisy = (x: Tensor) => [x.add(tf.randn([3])), tf.rand([3], { generator: new tf.Generator(7) })];
      const x = random(3);
      const f = await roundTrip(noisy, [[x]]);
      const [[first, fixed], [second, again]] = [f(x), f(x)];
      assert.notDeepEqual(first.toArray(), second.toArray());
      assertAllClose([fixed, again], [noisy(x)[1], fixed]);

      const seeded = () => (tf.manualSeed(5), tf.rand([3]));
      const g = await roundTrip(seeded, [[]]);
      assertAllClose([g(), g()], [seeded(), seeded()]);
    }));

  it('throws an error in the data when its result is read', () =>
    withoutCompiler(async () => {
      const f = await roundTrip((ids: Tensor) => tf.embedding(ids, weight), [[tf.tensor([0n])]]);
      assert.throws(() => f(tf.tensor([5n])).dataSync(), /index 5 is out of range/);
      assertClose(f(tf.tensor([4n])), weight.slice(0, 4));
    }));

  it('joins the graph of a compiled function that calls it, and can be exported again', () =>
    withoutCompiler(async () => {
      const inner = (x: Tensor) => x.linear(weight).add(tf.arange(x.size(0)).unsqueeze(1));
      const examples: [Tensor][] = [[random(2, 4)], [random(3, 4)]];
      const f = await roundTrip(inner, examples);
      const outer = tf.compile((x: Tensor) => f(x.neg()).relu(), { backend: 'eager' });
      const x = random(6, 4);
      assertClose(outer(x), inner(x.neg()).relu());
      assert.deepEqual([outer.stats().graphBreaks, f.stats().eagerRuns], [0, 0]);
      assertClose((await roundTrip((y: Tensor) => f(y), examples))(x), inner(x));
    }));
});

describe("an exported file's weights", () => {
  it('are stored once where they are tied, and keep their dtypes', () =>
    withoutCompiler(async () => {
      const table = random(50, 8);
      const [turned, same, half, odd] = [
        table.transpose(0, 1),
        table.reshape([400]),
        random(8).to('bfloat16'),
        random(16).slice(0, 0, 16, 2),
      ];
      const flags = table.select(0, 0).gt(0);
      const fn = (ids: Tensor) => [
        tf.embedding(ids, table).add(half).add(odd).maskedFill(flags, 0).matmul(turned),
        same.sum(),
      ];
      const path = await exported(fn, [[tf.tensor([1n, 2n])]]);
      const stored = [...readParts(path)].filter(([name]) => name.startsWith('weights/'));
      assert.deepEqual(
        stored.map(([, { dtype, shape }]) => `${dtype} ${shape.join()}`),
        ['F32 400', 'F32 8', 'BF16 8', 'BOOL 8'],
      );
      const ids = tf.tensor([49n, 0n]);
      assertAllClose((await tf.loadCompiled<typeof fn>(path))(ids), fn(ids));
      assert.ok('weights/0' in (await tf.loadSafetensors(path)));
    }));
});
