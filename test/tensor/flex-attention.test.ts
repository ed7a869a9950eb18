// The sizes cross a block of keys (256) and a tile of rows (4 or 6).
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import * as tf from '../../lib/index.js';
import type { FlexAttentionOptions, Tensor } from '../../lib/index.js';
import { packedAttention } from '../../lib/ops/packed-attention.js';
import { apply } from '../../lib/tensor/apply.js';
import { roundTrip, withoutCompiler } from '../export/support.js';
import { assertAllClose, compileNow } from '../support/compare.js';
import { dense, optionsOf, paged, ragged, reference, run, sequencesOf, variantsOn } from './attention-cases.js';
import { assertClose, noise } from './numbers.js';

const variants = variantsOn('cpu');
const allOptions = Object.values(variants).map(optionsOf);
const ints = (...values: number[]) => tf.tensor(values, { dtype: 'int32' });

const mixed = sequencesOf([
  [1, 300],
  [0, 4],
  [141, 270],
  [5, 3],
]);

describe('flexAttention', () => {
  for (const [name, variant] of Object.entries(variants)) {
    it(`equals a plain reference in every layout: ${name}`, () => {
      const expected = reference(mixed, variant);
      for (const batch of [ragged(mixed), paged(mixed), paged(mixed, 7), paged(mixed, 200)])
        assertClose(run(batch, optionsOf(variant)), expected, 1e-5);
      const even = sequencesOf([
        [19, 131],
        [19, 131],
      ]);
      assertClose(run(dense(even), optionsOf(variant)), reference(even, variant), 1e-5);
    });
  }

  it('takes any width of head, any group of heads, and sequences with no keys', () => {
    for (const [heads, keyHeads, features, valueFeatures] of [
      [1, 1, 1, 1],
      [9, 3, 64, 64],
      [5, 1, 17, 48],
      [71, 1, 8, 1024],
      [2, 2, 1024, 1024],
    ]) {
      const sequences = sequencesOf(
        [
          [1, 260],
          [2, 0],
          [heads > 9 ? 2 : 8, 9],
        ],
        { heads, keyHeads, features, valueFeatures },
      );
      assertClose(run(paged(sequences)), reference(sequences, {}), 1e-5);
    }
    const [query, none] = [noise([1, 2, 3, 4], 1), noise([1, 2, 0, 4], 1)];
    assertAllClose(tf.flexAttention(query, none, none), query.mul(0).abs());
    assert.deepEqual(tf.flexAttention(none, query, query).shape, [1, 2, 0, 4]);
  });

  it('reads keys and values of 16 bits in place', async () => {
    for (const dtype of ['float16', 'bfloat16'] as const) {
      const sequences = sequencesOf(
        [
          [1, 260],
          [30, 33],
        ],
        { features: 19, valueFeatures: 32, dtype },
      );
      assertClose(
        run(paged(sequences), { isCausal: 'lowerRight' }),
        reference(sequences, { isCausal: 'lowerRight' }),
        1e-5,
      );
      const [query, key, value] = dense(sequences.slice(1)).tensors;
      const f = compileNow((...operands: [Tensor, Tensor, Tensor]) =>
        tf.scaledDotProductAttention(...operands, { enableGqa: true }),
      );
      assertClose(f(query, key, value).transpose(1, 2), reference(sequences.slice(1), {}), 1e-5);
      assert.equal(f.stats().kernelLaunches, 1);
      assert.equal(tf.flexAttention(query.to(dtype), key, value, { enableGqa: true }).dtype, dtype);
    }
  });

  it('attends to a KVCache of 16 bits', () => {
    const cache = new tf.nn.KVCache({ layers: 1, heads: 2, features: 8, dtype: 'bfloat16' });
    const all = noise([1, 2, 9, 8], 1);
    const steps = all
      .split([6, 1, 2], 2)
      .map((part) => tf.flexAttention(part, ...cache.update(0, part, part), { isCausal: 'lowerRight' }));
    const rounded = all.to('bfloat16').float();
    assert.deepEqual(
      tf.cat(steps, 2).dataSync(),
      tf.flexAttention(all, rounded, rounded, { isCausal: true }).dataSync(),
    );
  });

  it('generates the functions into its kernel, with the same bits as eager', () => {
    const batch = ragged(mixed);
    const fn = (...tensors: Tensor[]) => allOptions.map((options) => batch.attend(tensors, options));
    const f = compileNow(fn, { fullgraph: true, dynamic: true, pure: true });
    for (const { tensors } of [
      batch,
      ragged(
        sequencesOf([
          [9, 200],
          [64, 64],
          [3, 3],
        ]),
      ),
    ])
      assert.deepEqual(
        f(...tensors).map((each) => each.dataSync()),
        fn(...tensors).map((each) => each.dataSync()),
      );
    assert.deepEqual([f.stats().compiles, f.stats().kernelLaunches], [1, 2 * allOptions.length]);
  });

  it('follows a number that a function captures', () => {
    const x = noise([1, 2, 9, 4], 1);
    const fn = (y: Tensor, cap: number) =>
      tf.flexAttention(y, y, y, { scoreMod: (score) => score.clamp({ max: cap }), window: 1 + 4 * cap });
    const f = compileNow(fn, { fullgraph: true });
    for (const cap of [0.25, 0.5, 0.75, 1]) assertAllClose(f(x, cap), fn(x, cap));
    assert.equal(f.stats().compiles, 2);
  });

  it('interprets a long function a few keys at a time', () => {
    const repeat = <T>(start: T, step: (value: T) => T) => Array.from({ length: 120 }).reduce<T>(step, start);
    const sequences = sequencesOf([[7, 40]]);
    const actual = run(ragged(sequences), { scoreMod: (score) => repeat(score, (each) => each.sin().add(score)) });
    assertClose(
      actual,
      reference(sequences, { score: (score) => repeat(score, (each) => Math.sin(each) + score) }),
      1e-5,
    );
  });

  it('is exported, and runs with no compiler', () =>
    withoutCompiler(async () => {
      const batches = [
        [
          [2, 40],
          [9, 9],
        ] as const,
        [
          [1, 20],
          [3, 70],
          [6, 8],
        ] as const,
      ].map((each) => paged(sequencesOf(each)));
      const fn = (...tensors: Tensor[]) => allOptions.map((options) => batches[0].attend(tensors, options));
      const f = await roundTrip(
        fn,
        batches.map(({ tensors }) => tensors),
      );
      const { tensors } = paged(mixed);
      assertAllClose(f(...tensors), fn(...tensors));
    }));

  it("gives the exports' packedAttention its meaning, in which the last sequence takes all that is left", () => {
    const sequences = sequencesOf(
      [
        [3, 3],
        [0, 0],
        [140, 140],
      ],
      { keyHeads: 4, valueFeatures: 5 },
    );
    const operands = ragged(sequences).tensors.slice(0, 3);
    for (const ends of [ints(3, 3, 143), ints(-1, 3, 5), ints(3, 999, 0)])
      assertClose(apply(packedAttention, [...operands, ends], undefined), reference(sequences, {}), 1e-5);
  });
});

describe("a query's result", () => {
  const [long, ...others] = sequencesOf(
    [
      [290, 290],
      [1, 77],
      [40, 200],
    ],
    { features: 24, valueFeatures: 16 },
  );

  for (const name of ['causal', 'a causal window', 'ALiBi', 'a table of distances, and a mask for each head']) {
    it(`has the same bits in any batch, layout and cut of its prompt: ${name}`, () => {
      const options = optionsOf(variants[name]);
      const whole = run(dense([long]), options);
      for (const [start, end] of [
        [0, 1],
        [1, 127],
        [127, 129],
        [129, 289],
        [256, 257],
        [289, 290],
      ]) {
        const part = {
          query: long.query.slice(0, start, end),
          key: long.key.slice(0, 0, end),
          value: long.value.slice(0, 0, end),
        };
        for (const batch of [dense([part]), ragged([part, ...others]), paged([part, ...others], 5)])
          assert.deepEqual(
            run(batch, options)
              .slice(0, 0, end - start)
              .dataSync(),
            whole.slice(0, start, end).dataSync(),
          );
      }
    });
  }

  it('has the same bits on any number of threads', () => {
    const script = `
      import { paged, run, sequencesOf } from ${JSON.stringify(new URL('attention-cases.ts', import.meta.url).href)};
      for (const lengths of [[[1, 2000]], [[1, 900], [2, 1100]], [[200, 300], [1, 7]]]) {
        const batch = paged(sequencesOf(lengths, { heads: 9, keyHeads: 3, features: 32, valueFeatures: 32 }));
        process.stdout.write(new Uint8Array(run(batch, { isCausal: 'lowerRight', window: 1000 }).dataSync().buffer));
      }`;
    const [alone, shared] = ['1', '5'].map((TRACEFUSE_THREADS) =>
      execFileSync(process.execPath, ['--import=tsx', '--input-type=module', '-e', script], {
        env: { ...process.env, TRACEFUSE_THREADS },
      }),
    );
    assert.equal(alone.length, 205 * 9 * 32 * 4);
    assert.ok(alone.equals(shared));
  });
});

describe('flexAttention with bad input', () => {
  const [x, tokens, pool] = [noise([1, 2, 6, 4], 1), noise([6, 2, 4], 1), noise([3, 4, 2, 4], 2)];
  const cached = { queryEnds: ints(2, 6), keyLengths: ints(5, 4), blockTable: ints(0, 1, 2, -1).reshape([2, 2]) };
  const fromPool = (options: FlexAttentionOptions) => tf.flexAttention(tokens, pool, pool, { ...cached, ...options });
  const withinTokens = (options: FlexAttentionOptions) => tf.flexAttention(tokens, tokens, tokens, options);
  const padded = (options: object) => tf.flexAttention(x, x, x, options);

  it('reports ends, lengths, blocks and indices that are out of range', () => {
    const table = (...blocks: number[]) => ints(...blocks).reshape([2, 2]);
    for (const [result, message] of [
      [withinTokens({ queryEnds: ints(4, 2, 6) }), /queryEnds has 2 out of order/],
      [withinTokens({ queryEnds: ints(2, 4) }), /queryEnds has 4 .* the last is 6/],
      [withinTokens({ queryEnds: ints() }), /queryEnds has 0/],
      [withinTokens({ queryEnds: tf.tensor([2 ** 32 + 6], { dtype: 'int64' }) }), /queryEnds has 4294967302/],
      [withinTokens({ queryEnds: ints(2, 6), keyEnds: ints(-1, 6) }), /keyEnds has -1/],
      [fromPool({ keyLengths: ints(9, 4) }), /keyLengths has 9, .* 8 keys/],
      [fromPool({ keyLengths: ints(-1, 4) }), /keyLengths has -1/],
      [fromPool({ keyLengths: ints(5, 5) }), /blockTable has block -1/],
      [fromPool({ blockTable: table(0, 3, 2, 2) }), /block 3, which is out of range for 3 blocks/],
      [
        tf.flexAttention(x, x, x, { scoreMod: (_, __, ___, ____, key) => noise([5], 1).indexSelect(0, key) }),
        /index 5 is out of range/,
      ],
    ] as const)
      assert.throws(() => result.dataSync(), message);
  });

  it('does not look at the blocks before a window', () => {
    const options = { queryEnds: ints(6), keyLengths: ints(12), isCausal: 'lowerRight', window: 3 } as const;
    const [kept, freed] = [0, -1].map((first) => fromPool({ ...options, blockTable: ints(first, 1, 2).unsqueeze(0) }));
    assert.deepEqual(freed.dataSync(), kept.dataSync());
  });

  it('names what is wrong with a call', () => {
    for (const [call, message] of [
      [() => padded({ blockMask: x }), /TypeError.*no option "blockMask"/],
      [() => padded({ window: 0 }), /RangeError.*window must be at least 1/],
      [() => padded({ window: [1] }), /TypeError.*\[before, after\]/],
      [() => padded({ window: [1, 0.5] }), /TypeError.*must be an integer/],
      [() => padded({ scoreMod: x }), /scoreMod must be a function/],
      [() => padded({ scoreMod: () => 1 }), /scoreMod must return a tensor of one number, not 1/],
      [() => padded({ scoreMod: (score: Tensor) => score.add(x) }), /one number, not float32\[1, 2, 6, 4\]/],
      [() => padded({ maskMod: (batch: Tensor) => batch }), /maskMod must return a tensor of one bool, not int32/],
      [() => padded({ scoreMod: (score: Tensor) => score.add(x).sum() }), /only apply pointwise ops .* needs sum/],
      [() => padded({ scoreMod: (score: Tensor) => score.add(score.item()) }), /read a tensor's value inside scoreMod/],
      [() => padded({ keyEnds: ints(1) }), /keyEnds needs queryEnds/],
      [() => padded({ queryEnds: ints(1) }), /query must be \[tokens, heads, features\]/],
      [() => withinTokens({}), /query must be \[batch, heads, queries, features\]/],
      [() => withinTokens({ queryEnds: tf.tensor([6.5]) }), /queryEnds must be int32 or int64/],
      [
        () => fromPool({ keyLengths: ints(1) }),
        /keyLengths must be \[sequences\], but is \[1\], and queryEnds is \[2\]/,
      ],
      [() => fromPool({ keyLengths: undefined }), /blockTable needs keyLengths/],
      [() => fromPool({ isCausal: true }), /pass isCausal: 'lowerRight'/],
      [() => tf.flexAttention(tf.cat([x, x], 1), x, x), /do not fit/],
      [() => tf.flexAttention(x.to('float16'), x, x), /are float16, float32 and float32/],
      [
        () => tf.flexAttention(...([x, x, x].map((each) => each.to('float64')) as [Tensor, Tensor, Tensor])),
        /not float64/,
      ],
    ] as const)
      assert.throws(call, message);
  });
});
