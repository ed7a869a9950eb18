import assert from 'node:assert/strict';
import { freemem } from 'node:os';
import { arange, einsum, embeddingBag, Generator, multinomial, ones, tensor, zeros } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { native } from '../../lib/runtime/addon.js';
import { assertAllClose, compileNow, random } from '../support/compare.js';

const int64 = (...values: number[]): Tensor => tensor(values, { dtype: 'int64' });

describe('ops that order or move elements, compiled', () => {
  it('compile no further variant for other sizes and integer arguments', () => {
    const fn = (x: Tensor, ids: Tensor, n: number): Tensor[] => [
      ...Object.values(x.topk(n)),
      x.sort({ dim: 0 }).values.cumsum(1),
      x.flip([0, 1]).roll(-n, 1).add(1),
      x.tile([n]).repeatInterleave(n, 0),
      x.indexAdd(0, ids, x).scatter(1, ids.unsqueeze(1), n),
      embeddingBag(ids.unsqueeze(0), x, undefined, { paddingIdx: n }),
      ids.oneHot(x.size(0) + n),
      einsum('ij,kj->ik', [x, x]),
      x.tile([2]).glu(),
    ];
    const f = compileNow(fn, { fullgraph: true });
    for (const [rows, columns, n] of [
      [5, 7, 2],
      [6, 20, 3],
      [9, 11, 4],
      [40, 70, 5],
    ]) {
      const args = [random(rows, columns), arange(rows).mul(2).remainder(rows), n] as const;
      assertAllClose(f(...args), fn(...args));
    }
    assert.equal(f.stats().compiles, 2);
  });

  it('break the graph for a shape only if the graph computes the data that it depends on', () => {
    const fn = (x: Tensor, mask: Tensor, counts: Tensor): Tensor[] => [
      x.add(1).maskedSelect(mask),
      counts.nonzero(),
      x.repeatInterleave(counts),
      counts.oneHot(),
    ];
    const computing = (x: Tensor, counts: Tensor): Tensor[] => fn(x, x.gt(0), counts.add(1));
    const [given, computed] = [compileNow(fn, { fullgraph: true }), compileNow(computing)];
    for (const counts of [int64(2, 0, 1), int64(1, 1, 0, 5)]) {
      const x = counts.float().sub(0.5);
      assertAllClose(given(x, x.gt(0), counts), fn(x, x.gt(0), counts));
      assertAllClose(computed(x, counts), computing(x, counts));
    }
    assert.deepEqual([computed.stats().graphBreaks, computed.stats().eagerRuns], [2, 0]);
  });

  it('report a bad index or offset at the op if it is on the host, and otherwise on a read', () => {
    const table = ones([3, 2]);
    const outOfRange = (op: string): string => `${op}: index 7 is out of range for a dimension of size 3`;
    const cases: [message: string, (ids: Tensor) => Tensor][] = [
      [outOfRange('indexAdd'), (ids) => table.indexAdd(0, ids, ones([2, 2]))],
      [outOfRange('scatter'), (ids) => ones([3]).scatter(0, ids, 1)],
      [outOfRange('scatterAdd'), (ids) => ones([3]).scatterAdd(0, ids, ones([2]))],
      [outOfRange('oneHot'), (ids) => ids.oneHot(3)],
      [outOfRange('embeddingBag'), (ids) => embeddingBag(ids, table, int64(0))],
      [
        'embeddingBag: offset 7 is out of order: offsets rise from 0 to at most 2',
        (ids) => embeddingBag(int64(0, 1), table, ids),
      ],
    ];
    for (const [message, op] of cases) {
      assert.throws(() => op(int64(0, 7)), { name: 'RangeError', message });
      const result = compileNow((ids: Tensor) => op(ids.neg()), { backend: 'eager' })(int64(0, -7));
      assert.throws(() => result.dataSync(), new RegExp(`^RangeError: ${message}, at .*data-ops.test.ts:`));
    }
  });
});

describe('multinomial', () => {
  function assertShares(draws: Tensor, expected: number[]): void {
    const shares = draws.flatten().oneHot(expected.length).float().mean(0).dataSync('float32');
    expected.forEach((share, at) => assert.ok(Math.abs(shares[at] - share) <= (share === 0 ? 0 : 0.01), shares.join()));
  }

  it('draws in proportion, and never a category of probability 0', () => {
    const [probs, generator] = [tensor([0, 1, 0, 2, 5, 0]), new Generator(1)];
    const first = [0, 1 / 8, 0, 2 / 8, 5 / 8, 0];
    assertShares(multinomial(probs, 40_000, { replacement: true, generator }), first);
    assertShares(probs.to('bfloat16').expand([40_000, 6]).multinomial(1, { generator }), first);

    const orders = multinomial(probs.expand([40_000, 6]), 3, { generator });
    const second = first.map((own, at) =>
      first.reduce((sum, other, before) => (before === at ? sum : sum + (other * own) / (1 - other)), 0),
    );
    assertShares(orders.select(1, 0), first);
    assertShares(orders.select(1, 1), second);
    assert.equal(
      orders
        .sort()
        .values.eq(int64(1, 3, 4))
        .all()
        .item(),
      1,
    );
  });

  it('gives the same draws eagerly and compiled, and new ones on each call', () => {
    const sampler =
      (generator: Generator) =>
      (probs: Tensor, count: number): Tensor[] =>
        [true, false].map((replacement) => multinomial(probs, count, { replacement, generator }));
    const [eager, compiled] = [sampler(new Generator(2)), compileNow(sampler(new Generator(2)), { fullgraph: true })];
    const probs = random(3, 500).softmax(1);
    const draws = [4, 4, 9, 6].map((count) => {
      const drawn = compiled(probs, count);
      assertAllClose(drawn, eager(probs, count));
      return drawn[0].toArray();
    });
    assert.notDeepEqual(draws[0], draws[1]);
    assert.equal(compiled.stats().compiles, 2);
  });

  it('throws on a read for bad probabilities', () => {
    for (const bad of [-1, NaN, Infinity]) {
      const drawn = multinomial(tensor([1, 1, 1, 1, 5, bad], { shape: [2, 3] }), 2);
      assert.throws(() => drawn.dataSync(), /^RangeError: multinomial: row 1 has a probability that is negative/);
    }
    assert.throws(() => multinomial(zeros([3]), 1).dataSync(), /has 0 probabilities above zero, and needs at least 1/);
    assert.throws(() => multinomial(tensor([0, 1, 0]), 2).dataSync(), /has 1 probabilities .* at least 2/);
  });

  it('refuses bad arguments at once', () => {
    assert.throws(() => multinomial(ones([3]), 4), /^RangeError: multinomial: cannot draw 4 of 3 categories without/);
    assert.throws(() => multinomial(ones([3]), 0), RangeError);
    assert.throws(() => multinomial(ones([0]), 1, { replacement: true }), RangeError);
    assert.throws(() => multinomial(ones([1, 1, 3]), 1), RangeError);
    assert.throws(() => multinomial(int64(1, 2), 1), TypeError);
  });
});

describe('a tensor of over 2^31 elements', () => {
  it('is written and read at 64-bit positions, eagerly and compiled', function () {
    // It takes 2 GB for a moment.
    if (freemem() < 6 * 2 ** 30 || native().addon.sanitizers) this.skip();
    const far = 2 ** 31 + 5;
    const mask = tensor(false)
      .expand([far + 9])
      .scatter(0, int64(3, far), true);
    assert.deepEqual(mask.nonzero().toArray(), [[3], [far]]);
    const fn = (input: Tensor, at: Tensor): Tensor[] => [
      input.indexSelect(0, at),
      input.slice(0, far - 1, far + 1).logicalNot(),
    ];
    for (const run of [fn, compileNow(fn)]) {
      assertAllClose(run(mask, int64(far, far + 1)), [tensor([true, false]), tensor([true, false])]);
    }
    mask.dispose();
  });
});
