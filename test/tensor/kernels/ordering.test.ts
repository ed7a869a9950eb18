// Sorting, running sums, masks, scatters and bags at the sizes where they share their work between threads.
import assert from 'node:assert/strict';
import { arange, embeddingBag, full, tensor, zeros } from '../../../lib/index.js';
import type { Tensor } from '../../../lib/index.js';
import { makeNode } from '../../../lib/ir/node.js';
import { inputFor, runEager } from '../../../lib/backend/eager.js';
import * as build from '../../../lib/ir/build.js';
import { makeGraph } from '../../../lib/ir/graph.js';
import { embeddingBags } from '../../../lib/ops/embedding-bag.js';
import { range } from '../../../lib/support/collections.js';
import { cpu } from '../../../lib/backend/cpu.js';
import { elementsIn } from '../../../lib/tensor/host.js';
import { assertClose, noise } from '../numbers.js';

const numbersOf = (input: Tensor): Float64Array => input.dataSync('float64');

function indicesBelow(limit: number, shape: number[], seed = 1): Tensor {
  return noise(shape, seed, 'float64')
    .abs()
    .mul(limit)
    .to('int64')
    .minimum(limit - 1);
}

/** JavaScript's sort is stable too. */
function sortedPositions(values: Float64Array, descending: boolean): number[] {
  return range(values.length).sort((a, b) => (descending ? values[b] - values[a] : values[a] - values[b]));
}

describe('sorting', () => {
  for (const dtype of ['float32', 'int64', 'int8'] as const) {
    it(`is stable on long rows of ${dtype}, whole or in part`, () => {
      for (const length of [1000, 140_001]) {
        const row = noise([length], length)
          .mul(dtype === 'int64' ? 2 ** 40 : 100)
          .to(dtype);
        for (const largest of [true, false]) {
          const expected = sortedPositions(numbersOf(row), largest);
          assertClose(row.argsort({ descending: largest }), expected, 0);
          for (const k of [1, 50, 400, 3000, 40_000].filter((each) => each < length)) {
            assertClose(row.topk(k, { largest }).indices, expected.slice(0, k), 0, `the top ${k}`);
          }
        }
      }
    });
  }

  it('takes many rows at once, and a row in which every element beats those before', () => {
    const rows = noise([37, 900], 2);
    const expected = rows.unbind().flatMap((row) => sortedPositions(numbersOf(row), true).slice(0, 7));
    assertClose(rows.topk(7).indices, expected, 0);
    assert.deepEqual(arange(100_000).topk(3).values.toArray(), [99_999, 99_998, 99_997]);
  });
});

describe('cumsum', () => {
  it('rounds each step of a long sum once', () => {
    const step = Math.fround(0.1);
    const sums = full([1_000_003], step).cumsum(0).dataSync('float32');
    assert.equal(
      sums.findIndex((sum, at) => sum !== Math.fround(step * (at + 1))),
      -1,
    );
  });

  it('carries every column from one part of a long sum to the next', () => {
    for (const columns of [2, 5]) {
      const input = indicesBelow(1000, [2, 70_001, columns]);
      const expected = numbersOf(input);
      for (let at = 0; at < expected.length; at++)
        if (at % (70_001 * columns) >= columns) expected[at] += expected[at - columns];
      assertClose(input.cumsum(1), expected, 0);
    }
  });
});

describe('nonzero', () => {
  it('keeps the order across parts', () => {
    const mask = noise([7, 301, 103], 3).gt(0.8);
    const found = [...numbersOf(mask).entries()].filter(([, value]) => value === 1);
    const expected = found.flatMap(([at]) => [Math.floor(at / 301 / 103), Math.floor(at / 103) % 301, at % 103]);
    assertClose(mask.nonzero(), expected, 0);
  });
});

describe('scatters', () => {
  for (const [length, columns] of [
    [100_000, 1],
    [3000, 40],
    [500, 300],
  ]) {
    it(`meet ${length} rows of ${columns} values in their order`, () => {
      const [source, target] = [noise([length, columns], 4), zeros([11, columns])];
      const [rowIndex, index] = [indicesBelow(11, [length]), indicesBelow(11, [length, columns])];
      const [values, rowsTo, to] = [source, rowIndex, index].map(numbersOf);
      const [last, added, addedByRow] = range(3).map(() => new Float32Array(11 * columns));
      values.forEach((value, at) => {
        last[to[at] * columns + (at % columns)] = value;
        added[to[at] * columns + (at % columns)] += value;
        addedByRow[rowsTo[Math.floor(at / columns)] * columns + (at % columns)] += value;
      });
      assertClose(target.scatter(0, index, source), last, 0);
      assertClose(target.scatterAdd(0, index, source), added, 0);
      assertClose(target.indexAdd(0, rowIndex, source), addedByRow, 0);
    });
  }
});

describe('embedding bags', () => {
  it('pool long bags as a lookup and a reduction do', () => {
    for (const [bags, length] of [
      [300, 5],
      [3, 90],
    ]) {
      const [index, weight] = [indicesBelow(50, [bags, length]), noise([50, 147], 5)];
      const rows = index.embedding(weight);
      assertClose(embeddingBag(index, weight), numbersOf(rows.mean(1)), 1e-6);
      assertClose(embeddingBag(index, weight, undefined, { mode: 'max' }), numbersOf(rows.amax(1)), 0);
    }
  });

  it('pool a 16-bit or int8 table as they would its float32 values', () => {
    const [index, offsets, scales] = [
      indicesBelow(50, [60]),
      tensor([0n, 0n, 7n, 31n]),
      noise([50, 2], 3).select(1, 1),
    ];
    const bytes = arange(50 * 147)
      .mul(37)
      .remainder(256)
      .sub(128)
      .to('int8');
    for (const stored of [bytes.reshape([50, 147]), bytes.reshape([147, 50]).transpose(0, 1)]) {
      const narrow = [
        { table: stored, exact: stored.float().mul(scales.unsqueeze(1)), how: { scales } },
        ...(['float16', 'bfloat16'] as const).map((dtype) => {
          const table = stored.float().div(7).to(dtype);
          return { table, exact: table.float(), how: { dtype: 'float32' } as const };
        }),
      ];
      for (const { table, exact, how } of narrow) {
        for (const options of [
          { mode: 'mean', paddingIdx: 3 },
          { mode: 'max' },
          { mode: 'sum', perSampleWeights: arange(60).remainder(3).float() },
        ] as const) {
          const pooled = embeddingBag(index, table, offsets, { ...options, ...how });
          assert.equal(pooled.dtype, 'float32');
          assertClose(pooled, numbersOf(embeddingBag(index, exact, offsets, options)), 0);
        }
      }
    }
  });

  it('refuse scales that do not fit the table', () => {
    const [index, bytes] = [indicesBelow(4, [2, 3]), zeros([4, 5], { dtype: 'int8' })];
    assert.throws(() => embeddingBag(index, bytes), /an int8 weight needs scales/);
    assert.throws(() => embeddingBag(index, bytes, undefined, { scales: zeros([3]) }), /a scale for each row/);
    assert.throws(() => embeddingBag(index, zeros([4, 5]), undefined, { scales: zeros([4]) }), /for an int8 weight/);
    assert.throws(() => embeddingBag(index, bytes.to('float64'), undefined, { dtype: 'float32' }), /cannot pool/);
  });

  it('take tables of different sizes, each with its own padding, in one launch', () => {
    const tables = [4, 9].map((rows) => [
      indicesBelow(rows, [rows + 3]),
      noise([rows, 20], rows),
      tensor([0n, 2n, BigInt(rows)]),
    ]);
    const views = tables.flat().map((operand) => operand.materialise('eagerUse'));
    const inputs = views.map(inputFor);
    const operands = [0, 1].flatMap((at) =>
      inputs.slice(3 * at, 3 * at + 3).toSpliced(2, 0, build.scalar(at, 'float64')),
    );
    const attrs = { count: 2, mode: 'mean', hasOffsets: true, includeLastOffset: false, weighted: false } as const;
    const { outputs, launches } = runEager(makeGraph(inputs, [makeNode(embeddingBags, operands, attrs)]), views);
    const expected = tables.flatMap(([index, weight, offsets], paddingIdx) => [
      ...numbersOf(embeddingBag(index, weight, offsets, { paddingIdx })),
    ]);
    assert.deepEqual([[...elementsIn(cpu.readSync(outputs[0]), 'float32')], launches], [expected, 1]);
  });
});
