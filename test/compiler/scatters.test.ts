import assert from 'node:assert/strict';
import { explain, tensor, zerosLike } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { agreesWithEager, assertAllClose, compileNow, random } from '../support/compare.js';

const indices = (limit: number, ...shape: number[]) =>
  random(...shape)
    .abs()
    .mul(limit)
    .to('int64')
    .remainder(limit);

const step = (x: Tensor, from: Tensor, to: Tensor, weights: Tensor) =>
  zerosLike(x).indexAdd(0, to, x.indexSelect(0, from).mul(weights));

const graphOf = (nodes: number, edges: number, features: number): Parameters<typeof step> => [
  random(nodes, features),
  indices(nodes, edges),
  indices(nodes, edges),
  random(edges, 1),
];

describe('a scatter of gathered rows', () => {
  it('stores no row for each edge', async () => {
    agreesWithEager(step, graphOf(50, 700, 20), { kernels: 2 });
    const { graphs } = await explain(step, ...graphOf(50, 700, 20));
    assert.deepEqual(graphs[0].kernels[1].ops.toSorted(), ['indexAdd', 'indexSelect', 'mul']);
  });

  it('stores none for a mean or an extreme that leaves the old values out, and counts each row once', async () => {
    const [x, from, to] = graphOf(50, 70, 20);
    const reductions = (rows: Tensor, index: (spread: Tensor) => Tensor) =>
      (['mean', 'amax', 'amin'] as const).map((reduce, at) => {
        const source = rows.index([from.roll(at)]);
        return rows.scatterReduce(0, index(to.unsqueeze(1).expand([70, 20])), source, reduce, { includeSelf: false });
      });
    const byRows = (rows: Tensor) => reductions(rows, (spread) => spread);
    const [{ kernels }] = (await explain(byRows, x)).graphs;
    assert.deepEqual(
      kernels.filter(({ description }) => description.includes('[70, 20]')).map(({ ops }) => ops.toSorted()),
      Array(3).fill(['index', 'scatterReduce']),
    );
    assert.ok(kernels.every(({ description }) => !description.includes('int64[50, 20]')));

    const inputs = [x, x.mul(99).to('int64'), x.mul(99).to('int8')];
    const expected = inputs.flatMap((rows) => reductions(rows, (spread) => spread.add(0)));
    assertAllClose(inputs.flatMap(byRows), expected);
    assertAllClose(compileNow((...each: Tensor[]) => each.flatMap(byRows))(...inputs), expected);
  });

  it('has the bits of eager code, on all threads and at any size', () => {
    const compiled = compileNow(step, { dynamic: true, fullgraph: true });
    for (const graph of [graphOf(300, 20_000, 64), graphOf(7, 3000, 19), graphOf(1000, 2, 3)])
      assert.deepEqual(compiled(...graph).dataSync(), step(...graph).dataSync());
    assert.deepEqual([compiled.stats().compiles, compiled.stats().eagerRuns], [1, 0]);
  });

  it('takes batches, heads, other dtypes, replacements and chains', () => {
    const forms = (x: Tensor, from: Tensor, to: Tensor, heads: Tensor, each: Tensor) => {
      const rows = x.indexSelect(1, from);
      const [spread, first] = [each.expand(rows.shape), x.select(0, 0)];
      const once = first.indexAdd(0, to, first.indexSelect(0, from).sub(first.indexSelect(0, to)).tanh());
      return [
        x.indexAdd(1, to, rows.mul(heads)),
        x.neg().scatter(1, spread, x.gather(1, spread.flip(1))),
        x.to('int32').scatterAdd(1, spread, x.indexSelect(1, to).to('int32')),
        x.to('bfloat16').indexAdd(1, to.to('int32'), x.flip(0).to('bfloat16').indexSelect(1, from)),
        x.scatterReduce(1, to.reshape([1, -1, 1, 1]).expand(rows.shape), rows.neg(), 'amax'),
        first.indexPut([to], first.index([from.neg()]).abs(), { accumulate: true }),
        once,
        once.indexAdd(0, from, once.indexSelect(0, to)).relu(),
      ];
    };
    const args = [
      random(2, 9, 3, 5),
      indices(9, 40),
      indices(9, 40),
      random(40, 3, 1),
      indices(9, 2, 40, 1, 1),
    ] as const;
    const [actual, expected] = [compileNow(forms, { fullgraph: true }), forms].map((each) => each(...args));
    expected.forEach((wanted, at) => assert.deepEqual(actual[at].dataSync(), wanted.dataSync(), `result ${at}`));
  });

  it('reports a bad index at either end', () => {
    const shifted = compileNow((x: Tensor, from: Tensor, to: Tensor) =>
      step(x, from.add(1), to.add(1), x.select(0, 0).sum()),
    );
    const [x, good, bad] = [random(4, 8), tensor([0n, 1n]), tensor([0n, 3n])];
    assert.throws(() => shifted(x, bad, good).dataSync(), /indexSelect: index 4 is out of range/);
    assert.throws(() => shifted(x, good, bad).dataSync(), /indexAdd: index 4 is out of range/);
  });
});
