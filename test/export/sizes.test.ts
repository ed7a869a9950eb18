import assert from 'node:assert/strict';
import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { storableNames } from '../../lib/ir/signature.js';
import { assertAllClose, assertClose, random } from '../support/compare.js';
import { programs } from './programs.js';
import { exported, graphIn, randoms, roundTrip, withoutCompiler } from './support.js';

const matrices = [[random(4, 6)], [random(7, 9)]];
const vectors = (...lengths: number[]) => lengths.map((length): [Tensor] => [random(length)]);

describe('an export with symbolic sizes', () => {
  const used = new Set<unknown>();

  for (const [name, program] of Object.entries(programs)) {
    it(`is right at other sizes: ${name}`, () =>
      withoutCompiler(async () => {
        const path = await exported(program, matrices as [Tensor][]);
        for (const { op } of graphIn(path).graphs[0].nodes) used.add(op);
        const f = await tf.loadCompiled<typeof program>(path);
        for (const x of randoms([
          [1, 1],
          [1, 5],
          [3, 1],
          [2, 2],
          [4, 6],
          [13, 34],
        ])) {
          const [actual, expected] = [f, program].map((each) => (tf.manualSeed(3), each(x)));
          assertAllClose(actual, expected);
        }
        for (const x of randoms([
          [0, 3],
          [3, 0],
        ])) {
          let actual: Tensor[];
          try {
            actual = (tf.manualSeed(3), f(x));
          } catch (error) {
            assert.match(String(error), /^RangeError: .*arguments\[0\]/);
            continue;
          }
          assertAllClose(actual, (tf.manualSeed(3), program(x)));
        }
      }));
  }

  it('has been tried with every op that can be stored', function () {
    if (used.size === 0) this.skip();
    assert.deepEqual(
      storableNames().filter((name) => !used.has(name)),
      [],
    );
  });

  it('takes examples that have a size of 1', () =>
    withoutCompiler(async () => {
      const fn = (x: Tensor) => x.reshape([x.size(0), x.size(1), 2, 2]).add(tf.arange(x.size(1)).reshape([-1, 1, 1]));
      const f = await roundTrip(fn, [[random(1, 8, 4)], [random(2, 1, 4)]]);
      for (const x of randoms([
        [1, 1, 4],
        [5, 3, 4],
        [2, 2, 4],
      ]))
        assertClose(f(x), fn(x));
    }));

  it('keeps a graph of its own for a size of 1 where the function takes another path', () =>
    withoutCompiler(async () => {
      const fn = (x: Tensor) => (x.size(0) === 1 ? x.neg() : x.sub(x.mean()));
      const f = await roundTrip(fn, vectors(3, 5));
      for (const [x] of vectors(1, 2, 9)) assertClose(f(x), fn(x));
    }));

  it('lets sizes differ that are equal in the examples, where the function does', () =>
    withoutCompiler(async () => {
      const fn = (a: Tensor, b: Tensor) => a.matmul(b).reshape([a.size(0), b.size(1), 1]);
      const f = await roundTrip(fn, [
        randoms([
          [3, 3],
          [3, 3],
        ]),
        randoms([
          [4, 4],
          [4, 4],
        ]),
      ] as [Tensor, Tensor][]);
      const [a, b] = randoms([
        [2, 5],
        [5, 7],
      ]);
      assertClose(f(a, b), fn(a, b));
      assert.throws(
        () => f(a, a),
        /arguments\[1\] must be float32\[(s\d), s\d\], not float32\[2, 5\], since \1 is 5 in arguments\[0\]/,
      );
    }));

  it('follows sizes that are a sum of others', () =>
    withoutCompiler(async () => {
      const fn = (past: Tensor, next: Tensor, mask: Tensor) =>
        tf
          .cat([past, next])
          .mul(mask)
          .add(tf.arange(past.size(0) + next.size(0)));
      const argsFor = (past: number, next: number) =>
        randoms([[past], [next], [past + next]]) as [Tensor, Tensor, Tensor];
      const f = await roundTrip(fn, [argsFor(2, 3), argsFor(4, 7)]);
      for (const args of [argsFor(9, 1), argsFor(1, 1), argsFor(30, 4)]) assertClose(f(...args), fn(...args));
    }));

  it('keeps the limits past which the function throws', () =>
    withoutCompiler(async () => {
      const fn = (x: Tensor) => {
        if (x.size(0) > 300 || x.size(0) < 3) throw new Error('out of range');
        return x.neg();
      };
      const f = await roundTrip(fn, vectors(4, 8));
      for (const [x] of vectors(3, 300)) assertClose(f(x), fn(x));
      for (const [x] of vectors(0, 2, 301))
        assert.throws(() => f(x), /arguments\[0\] must be float32\[s0\], not .*, since s0 must be from 3 to 300/);

      const clipped = await roundTrip((x: Tensor) => x.add(tf.arange(Math.min(x.size(0), 512))), vectors(4, 8));
      assert.equal(clipped(random(512)).size(0), 512);
      assert.throws(() => clipped(random(513)), /to 512/);
    }));

  it("names the argument where an op's shape rule refuses a size", () =>
    withoutCompiler(async () => {
      const table = random(16);
      const f = await roundTrip(
        (x: Tensor) =>
          x
            .add(table.slice(0, 0, x.size(0)))
            .reshape([x.size(0) / 2, 2])
            .chunk(3),
        vectors(6, 12),
      );
      assert.equal(f(random(16)).length, 3);
      assert.throws(
        () => f(random(18)),
        /^RangeError: .*cannot run with arguments\[0\] of \[18\]: add: cannot broadcast/,
      );
      assert.throws(() => f(random(7)), /arguments\[0\] of \[7\]: reshape: cannot make/);
      assert.throws(() => f(random(8)), /arguments\[0\] of \[8\]: chunk: a dimension of size 4 gives 2 parts, not 3/);
    }));

  it('stays quick where each op makes the sizes longer to write', () =>
    withoutCompiler(async () => {
      const fn = (x: Tensor) => {
        let turned = x;
        for (let turn = 0; turn < 40; turn++) turned = tf.cat([turned.slice(0, 1), turned.slice(0, 0, 1)]);
        return turned.add(tf.arange(x.size(0)));
      };
      const [x] = vectors(11)[0];
      assertClose((await roundTrip(fn, vectors(4, 8)))(x), fn(x));
    }));
});
