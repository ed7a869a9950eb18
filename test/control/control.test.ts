import assert from 'node:assert/strict';
import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { roundTrip, withoutCompiler } from '../export/support.js';
import { assertClose, compileNow, random } from '../support/compare.js';
import { withSentinels } from '../support/sentinels.js';
import { assertAllCases, casesOn, inputOf } from './cases.js';

const { cond, scan, whileLoop } = tf;
const [yes, no] = [tf.tensor(true), tf.tensor(false)];
const bothWays = <F extends (...args: never[]) => unknown>(fn: F): F[] => [fn, tf.compile(fn, { backend: 'eager' })];

const repeat = (rounds: number, first: Tensor, body: (x: Tensor) => Tensor) =>
  whileLoop(
    (round) => round.lt(rounds),
    (round, x) => [round.add(1), body(x)],
    [tf.zeros([]), first],
  )[1];

describe('branches and loops', () => {
  it('do in eager code what plain JavaScript does', () => {
    for (const steps of [1, 4, 5]) withSentinels(() => assertAllCases(casesOn('cpu'), steps));
  });

  it('compile once for all sizes, with no break, and replay as pure calls', () => {
    const f = compileNow(casesOn('cpu'), { fullgraph: true, dynamic: true, pure: true });
    for (const steps of [4, 4, 4, 5, 2, 31]) withSentinels(() => assertAllCases(f, steps));
    assertAllCases(f, 7);
    const { compiles, graphBreaks, compiledRuns } = f.stats();
    assert.deepEqual({ compiles, graphBreaks, compiledRuns }, { compiles: 1, graphBreaks: 0, compiledRuns: 7 });
  });

  it('go through an export, and run with no compiler', () =>
    withoutCompiler(async () => {
      const f = await roundTrip(casesOn('cpu'), [[inputOf(4)], [inputOf(7)]]);
      for (const steps of [1, 6, 33]) assertAllCases(f, steps);
    }));

  it('scan no rows', () => {
    for (const fn of bothWays((xs: Tensor) => scan((sum, x) => [sum.add(x), x.sum()], tf.ones([2]), xs))) {
      const [carry, ys] = fn(tf.zeros([0, 2]));
      assert.deepEqual([carry.toArray(), ys.shape], [[1, 1], [0]]);
    }
  });

  it('take a plain boolean as an if does', () =>
    assert.equal(
      cond(
        false,
        () => assert.fail(),
        (x) => x.neg(),
        [tf.ones([])],
      ).item(),
      -1,
    ));

  it('see a captured scalar or tensor change', () => {
    let [step, offset] = [1, tf.zeros([2])];
    const f = tf.compile((x: Tensor) => repeat(3, x, (y) => y.add(step).add(offset)), { backend: 'eager' });
    for (const expected of [3, 9, 15]) {
      assert.deepEqual(f(tf.zeros([2])).toArray(), [expected, expected]);
      [step, offset] = [step + 1, offset.add(1)];
    }
  });

  it('give a result that escapes from its call, and ignore what a body does not use', () => {
    const kept: Tensor[] = [];
    const f = tf.compile(
      (x: Tensor) => {
        kept.push(repeat(3, x, (y) => (y.exp(), y.mul(2))));
        return kept[0].sum();
      },
      { backend: 'eager' },
    );
    assert.deepEqual([f(tf.ones([2])).item(), kept[0].toArray()], [16, [8, 8]]);
  });

  it('are not cut in a long trace', () => {
    const long = (x: Tensor) => Array.from({ length: 2500 }).reduce<Tensor>((y) => y.add(1), x);
    const f = tf.compile((x: Tensor) => long(repeat(2, long(x), long)), { backend: 'eager', fullgraph: true });
    assert.equal(f(tf.zeros([])).item(), 10_000);
  });

  it('pack a weight once, prepare outside the loop, and count rounds in a profile', async () => {
    const [weight, bias] = [random(32, 32), random(32)];
    const f = compileNow((xs: Tensor) =>
      scan((h, x) => [h.linear(weight, bias.exp()).add(x).tanh(), null], tf.zerosLike(xs.select(0, 0)), xs),
    );
    const { launches } = await tf.profile(f, random(9, 2, 32));
    const products = launches.filter(({ ops }) => ops.includes('linear'));
    assert.deepEqual(
      products.map(({ rounds, flops }) => [rounds, flops]),
      [[9, 9 * 2 * 2 * 32 * 32]],
    );
    assert.ok(launches.every(({ name, ops }) => name !== 'pack' && !ops.includes('exp')));

    const report = await tf.explain(f, random(9, 2, 32));
    const [{ ops, kernels, source }] = report.graphs;
    assert.ok(['scan', 'linear', 'tanh'].every((op) => ops.includes(op)) && source.includes('tanh'));
    assert.ok(kernels.some(({ name }) => name === 'scan') && report.toHtml().includes('scan'));
  });

  it('draw anew in each round, and alike when compiled', () => {
    const inner = () => scan(() => [null, tf.rand([2])], null, tf.zeros([3]))[1];
    const [eager, compiled] = bothWays(() => [
      scan(() => [null, inner()], null, tf.zeros([4]))[1],
      repeat(3, tf.zeros([3]), (x) => tf.cat([x.slice(0, 1), tf.rand([1])])),
    ]).map((fn) => {
      tf.manualSeed(3);
      return [...fn(), ...fn()].flatMap((each) => [...each.dataSync('float32')]);
    });
    assert.equal(new Set(eager).size, 2 * (24 + 3));
    assert.deepEqual(compiled, eager);
  });
});

describe('errors in the data of a body', () => {
  const [table, bad] = [random(4, 2), tf.tensor([9n])];

  it('are not raised by a branch that is not taken, or a loop of no rounds', () => {
    const fn = (flag: Tensor, index: Tensor) => [
      cond(
        flag,
        () =>
          tf
            .embedding(bad, table)
            .add(tf.embedding(index, table))
            .add(index.remainder(index.sub(9))),
        () => table.slice(0, 0, 1),
      ),
      repeat(0, table.slice(0, 0, 1), () => tf.embedding(bad, table)),
      table.sum().add(index),
    ];
    for (const f of [fn, compileNow(fn)]) {
      for (const result of f(no, bad).slice(0, 2)) assertClose(result, table.slice(0, 0, 1));
      const [taken, ...others] = f(yes, bad);
      assert.throws(() => taken.dataSync(), /embedding: index 9 is out of range .* at .*control\.test\.ts/);
      for (const other of others) other.dataSync();
    }
  });

  it('end a loop that would go on with garbage', () => {
    const walk = (index: Tensor) =>
      whileLoop(
        (_, row) => row.sum().lt(1e9),
        (at) => [at.add(1), tf.embedding(at, table)],
        [index, table.slice(0, 0, 1)],
      )[1];
    for (const fn of bothWays(walk)) assert.throws(() => fn(tf.tensor([0n])).dataSync(), /index 4 is out of range/);
  });
});

describe('a body that breaks a rule', () => {
  const x = tf.ones([2, 3]);
  const same = (y: Tensor) => y;
  const refusals: [string, () => unknown, RegExp][] = [
    ['shapes of branches', () => cond(yes, same, (y) => y.sum(0), [x]), /float32\[2, 3\] in the true .* float32\[3\]/],
    ['dtypes of branches', () => cond(yes, same, (y) => y.gt(0), [x]), /TypeError: cond: result 0 .* bool\[2, 3\]/],
    ['nesting of branches', () => cond(yes, same, (y) => [y] as never, [x]), /returns tensor, .* \[tensor\]/],
    ['a wide predicate', () => cond(x.gt(0), same, same, [x]), /must have one element, and is bool\[2, 3\]/],
    ['a number as a result', () => cond(yes, same, () => 1 as never, [x]), /false branch returns must be tensors/],
    [
      'a carry that grows',
      () => repeat(2, x, (y) => tf.cat([y, y])),
      /tensor 1 goes .*\[2, 3\], .* as float32\[4, 3\]/,
    ],
    ['a carry of another dtype', () => scan((c) => [c.to('int32'), c], x, x), /TypeError: scan: carried tensor 0/],
    ['a carry that is lost', () => whileLoop(same, () => [], [yes]), /as it got it, \[tensor\], not \[\]/],
    ['no pair', () => scan(same as never, x, x), /must return a pair/],
    ['xs of two lengths', () => scan((c) => [c, c], x, [x, x.sum(0)]), /differ in length: \[2, 3\] and \[3\]/],
    ['a read', () => repeat(2, x, (y) => y.add(y.sum().item())), /read a tensor's value inside the body/],
    ['a shape from data', () => repeat(2, x, (y) => y.nonzero()), /shape depends on the data inside the body/],
    ['a break', () => repeat(2, x, (y) => (tf.graphBreak(), y)), /graphBreak\(\) was called inside the body/],
    ['an unknown option', () => scan((c) => [c, c], x, x, { dim: 1 } as never), /has no option "dim"/],
    [
      'a leak',
      () => {
        let leaked = x;
        repeat(2, x, (y) => (leaked = y.neg()));
        return leaked.add(1);
      },
      /whileLoop: a tensor of float32\[2, 3\] has leaked from the body/,
    ],
    [
      'endless nesting',
      function nest(): Tensor {
        return cond(yes, nest, () => x);
      },
      /nested past the limit of 16/,
    ],
  ];

  for (const [name, work, expected] of refusals) {
    it(`is refused for ${name}, and the function can go on`, () => {
      for (const fn of bothWays(() => (assert.throws(work, expected), repeat(2, x, (y) => y.add(x)))))
        assert.equal(fn().sum().item(), 18);
    });
  }

  it('may not read what its graph has yet to compute', () => {
    const f = tf.compile((y: Tensor) => {
      const total = y.sum();
      return repeat(2, y, (z) => z.add(total.item()));
    });
    assert.throws(() => f(x), /whileLoop: JavaScript read a tensor's value inside the body/);
  });
});
