// Mistakes with bodies and score functions get errors that name the cause, however the code is run.
import assert from 'node:assert/strict';
import { inspect } from 'node:util';
import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { roundTrip, withoutCompiler } from '../export/support.js';
import { compileNow, random } from '../support/compare.js';

const { cond, flexAttention, scan, whileLoop } = tf;
const same = (x: Tensor) => x;
const holds = (x: Tensor) => x.sum().gt(0);

describe('a tensor that leaks', () => {
  const x = tf.ones([1, 1, 2, 3]);

  /** Each passes a tensor of its callback to `keep`. */
  const sources: Record<string, (keep: typeof same) => unknown> = {
    'cond: .* the true branch': (keep) => cond(holds(x), (y) => keep(y.neg()), same, [x]),
    'cond: .* the false branch': (keep) => cond(holds(x), same, keep, [x]),
    'whileLoop: .* the condition': (keep) =>
      whileLoop(
        (y) => holds(keep(y)),
        (y) => [y.neg()],
        [x],
      ),
    'whileLoop: .* the body': (keep) => whileLoop(holds, (y) => [keep(y.neg())], [x]),
    'scan: .* the body': (keep) => scan((carry, row) => [carry, keep(row)], x, x),
    'flexAttention: .* scoreMod': (keep) => flexAttention(x, x, x, { scoreMod: (score) => keep(score.neg()) }),
    'flexAttention: .* maskMod': (keep) => flexAttention(x, x, x, { maskMod: (batch) => keep(batch).eq(0) }),
  };

  const uses: Record<string, (leaked: Tensor) => unknown> = {
    'an op': (leaked) => leaked.add(1),
    'a view': (leaked) => leaked.flatten().unsqueeze(0),
    'a read': (leaked) => leaked.dataSync(),
    printing: (leaked) => inspect(leaked),
    'an index': (leaked) => x.index([leaked.to('int64')]),
    'a predicate': (leaked) => cond(leaked.any(), same, same, [x]),
    'a later body': (leaked) => scan((carry) => [carry, leaked.neg()], x, x),
    "a later body's result": (leaked) => scan((carry) => [carry, leaked], x, x),
    'a carry': (leaked) => scan((carry) => [carry, null], leaked, x),
    'an argument': (leaked) => tf.compile((y) => y.neg(), { backend: 'eager' })(leaked),
    'an argument of a pure call': (leaked) => tf.compile((y) => y.neg(), { backend: 'eager', pure: true })(leaked),
  };

  function leakFrom(source: (keep: typeof same) => unknown) {
    let leaked = x;
    source((y) => (leaked = y));
    return leaked;
  }

  for (const [place, source] of Object.entries(sources)) {
    const message = new RegExp(`^${place.replace('.*', 'a tensor of .* has leaked from')}`);

    it(`is refused wherever it is used, after ${place.replace(' .*', '')}`, async () => {
      const leak = () => leakFrom(source);
      const compiled = [false, true].map((pure) => tf.compile(leak, { backend: 'eager', pure }));
      for (const [name, use] of Object.entries(uses)) {
        const within = () => use(leak());
        const afterwards = compiled.map((fn) => () => use(fn()));
        const inBody = () =>
          cond(
            holds(x),
            () => (within(), x),
            () => x,
          );
        for (const work of [within, tf.compile(within, { backend: 'eager' }), inBody, ...afterwards])
          assert.throws(work, { name: 'TypeError', message }, name);
      }
      await assert.rejects(async () => leak().data(), { message });
      await assert.rejects(
        roundTrip((y: Tensor) => y.sum().add(leak()), [[x]]),
        /has leaked from/,
      );
      await assert.rejects(
        roundTrip((y: Tensor) => [y.sum(), leak()], [[x]]),
        /has leaked from/,
      );
    });
  }

  it('is refused in the other branch', () => {
    let leaked = x;
    const work = () =>
      cond(
        holds(x),
        (y) => (leaked = y.neg()),
        () => leaked,
        [x],
      );
    for (const fn of [work, tf.compile(work, { backend: 'eager' })]) assert.throws(fn, /leaked from the true branch/);
  });
});

describe('shapes that agree at some sizes only', () => {
  const cut = (x: Tensor) => x.slice(0, 0, 4);
  const cases: Record<string, [(x: Tensor) => Tensor, RegExp]> = {
    branches: [(x) => cond(holds(x), same, cut, [x]), /cond: result 0 is float32\[5\] in the true .* float32\[4\]/],
    'the rounds of whileLoop': [
      (x) => whileLoop(holds, (y) => [cut(y).neg()], [x])[0],
      /whileLoop: carried tensor 0 goes into a round as float32\[5\], and comes out as float32\[4\]/,
    ],
    'the rounds of scan': [
      (x) => scan((y) => [cut(y), null], x, x)[0],
      /scan: carried tensor 0 goes into a round as float32\[5\], and comes out as float32\[4\]/,
    ],
  };

  for (const [name, [fn, message]] of Object.entries(cases)) {
    it(`are refused at the others, between ${name}`, () =>
      withoutCompiler(async () => {
        const compiled = [false, true].map((pure) => tf.compile(fn, { backend: 'eager', dynamic: true, pure }));
        for (const f of [fn, ...compiled]) {
          for (const size of [2, 3, 3, 3]) assert.deepEqual(f(tf.ones([size])).shape, [size]);
          assert.throws(() => f(tf.ones([5])), { name: 'RangeError', message });
        }
        const exported = await roundTrip(fn, [[tf.ones([2])], [tf.ones([3])]]);
        assert.deepEqual(exported(tf.ones([4])).shape, [4]);
        assert.throws(() => exported(tf.ones([5])), { name: 'RangeError', message: /arguments\[0\]/ });
      }));
  }
});

describe('an index that is out of range in a callback', () => {
  const [table, heads] = [random(4, 8), random(1, 1, 2, 4)];
  const isFine = (at: Tensor) => at.sum().abs().lt(99);
  const cases: [string, (at: Tensor) => Tensor][] = [
    [
      'index',
      (at) =>
        cond(
          isFine(at),
          () => table.index([at]),
          () => table.slice(0, 0, 2),
        ),
    ],
    ['index', (at) => scan((sum, one) => [sum.add(table.index([one])), null], tf.zeros([8]), at)[0]],
    ['indexPut', (at) => scan((rows, one) => [rows.indexPut([one], 1), null], table, at)[0]],
    [
      'index',
      (at) => flexAttention(heads, heads, heads, { scoreMod: (_s, _b, _h, _q, k) => table.index([at.index([k]), 0]) }),
    ],
    [
      'index',
      (at) => flexAttention(heads, heads, heads, { maskMod: (_b, _h, _q, k) => table.index([at.index([k]), 0]).gt(0) }),
    ],
  ];
  const all = (at: Tensor) => cases.map(([, fn]) => fn(at));

  it('is named with its op by a read of the result, and spoils no later call', async () => {
    const good = tf.tensor([3n, -4n]);
    const exported = await withoutCompiler(() => roundTrip(all, [[good]]));
    for (const f of [all, compileNow(all, { pure: true }), exported]) {
      for (const bad of [4n, -5n, 4n]) {
        f(tf.tensor([0n, bad])).forEach((result, at) => {
          const message = new RegExp(`^${cases[at][0]}: index ${bad} is out of range for a dimension of size 4`);
          assert.throws(() => result.dataSync(), { name: 'RangeError', message });
        });
        for (const result of f(good)) assert.ok(result.isfinite().all().item());
      }
    }
  });
});
